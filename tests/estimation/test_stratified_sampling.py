import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.estimation.stratified_sampling import (
    compute_draw_order,
    compute_draw_prefix_mask,
    extend_sample,
    find_seed,
    generate_keys,
)


@given(st.integers(-(10**12), 10**12))
def test_generate_keys_equals_the_standard_library(seed):
    generator = random.Random(seed)
    assert generate_keys(seed, 700).tolist() == [generator.random() for _ in range(700)]


@given(st.integers(0, 20), st.integers(20, 40))
def test_compute_draw_prefix_mask_and_find_seed_recover_a_sample(seed, size):
    strata = np.arange(200) % 7 % 3
    indices = compute_draw_order(strata, seed)[:size]
    assert np.ptp(np.bincount(strata[indices])) <= 1
    assert set(np.flatnonzero(compute_draw_prefix_mask(strata, seed, indices[5:]))) == set(indices)
    assert find_seed(strata, indices) == seed


def test_extend_sample_prefers_the_stratum_whose_labels_vary():
    indices = np.arange(2000)
    strata, domains = indices % 2, np.zeros(2000, int)
    is_sampled = np.isin(indices, compute_draw_order(domains, 3)[:200])
    labels = np.eye(2)[(indices % 4 == 1).astype(int)] * is_sampled[:, None]
    added = extend_sample(strata, domains, labels, is_sampled, 3, 200)
    assert not is_sampled[added].any()
    assert np.count_nonzero(strata[added]) > 170
    is_sampled[added] = True
    assert np.array_equal(
        compute_draw_prefix_mask(strata, 3, np.flatnonzero(is_sampled)), is_sampled
    )
    assert len(extend_sample(strata, domains, labels, is_sampled, 3, 5000)) == 1600
