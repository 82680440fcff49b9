import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.models.pooling import StanceOutput, WindowBatch, pool_stance_windows

UNRELATED, OPINION = [0.15, 0.05, 0.8], [0.02, 0.9, 0.08]
FRACTIONS = st.floats(0.01, 1)
WINDOW_SAMPLES = st.tuples(FRACTIONS, FRACTIONS, FRACTIONS, FRACTIONS, st.integers(1, 256))


def pool_one_pair(*windows, relevance=None, lengths=None, no_stance_index=2):
    outputs = StanceOutput(
        torch.tensor(windows).double(), relevance and torch.tensor(relevance).double()
    )
    segment_ids = torch.zeros(len(windows), dtype=torch.long)
    lengths = torch.tensor(lengths or [9] * len(windows))
    pooled = pool_stance_windows(outputs, segment_ids, lengths, no_stance_index)
    return pooled.probabilities[0].tolist(), relevance and pooled.relevance.item()


def test_pool_stance_windows_returns_a_single_window_unchanged():
    assert pool_one_pair(OPINION)[0] == pytest.approx(OPINION)


def test_pool_stance_windows_does_not_accumulate_stance_over_unrelated_windows():
    assert pool_one_pair(*[UNRELATED] * 50)[0] == pytest.approx(UNRELATED)


def test_pool_stance_windows_preserves_single_stance_among_unrelated_windows():
    assert pool_one_pair(*[UNRELATED] * 20, OPINION)[0] == pytest.approx(OPINION, abs=0.04)


def test_pool_stance_windows_returns_the_mean_without_a_no_stance_label():
    probabilities, _ = pool_one_pair(UNRELATED, OPINION, no_stance_index=None)
    assert probabilities == pytest.approx([0.085, 0.475, 0.44])


@pytest.mark.parametrize(
    ("window", "relevance", "expected_index"), [([0.6, 0.05, 0.35], 0.7, 2), (OPINION, 0.99, 1)]
)
def test_pool_stance_windows_keeps_only_a_confident_stance_among_unrelated_windows(
    window, relevance, expected_index
):
    unrelated_windows = [[0.001, 0.001, 0.998]] * 20
    scores, _ = pool_one_pair(*unrelated_windows, window, relevance=[0.01] * 20 + [relevance])
    assert scores.index(max(scores)) == expected_index


def test_pool_stance_windows_weights_votes_by_window_length():
    [favor, against, _], _ = pool_one_pair(
        OPINION, [0.99, 0, 0.01], relevance=[1, 1], lengths=[250, 40]
    )
    assert against > 3 * favor


@given(st.lists(WINDOW_SAMPLES, min_size=1, max_size=6))
def test_pool_stance_windows_equals_naive_implementation(samples):
    windows = [[value / sum(sample[:3]) for value in sample[:3]] for sample in samples]
    relevance = [1 - window[2] * sample[3] for window, sample in zip(windows, samples, strict=True)]
    lengths = [sample[4] for sample in samples]
    odds_divisor = (1 + sum(1 - value for value in sorted(relevance)[:-1])) ** 0.5

    def divide_odds(probability):
        odds = probability / (1 - probability) / odds_divisor
        return odds / (1 + odds)

    confidence = divide_odds(max(1 - window[2] for window in windows))
    votes = [
        sum(w[label] * (1 - w[2]) ** 3 * length for w, length in zip(windows, lengths, strict=True))
        for label in (0, 1)
    ]
    expected = [*(confidence * vote / sum(votes) for vote in votes), 1 - confidence]
    scores, pooled_relevance = pool_one_pair(*windows, relevance=relevance, lengths=lengths)
    assert scores == pytest.approx(expected, abs=1e-4)
    assert pooled_relevance == pytest.approx(divide_odds(max(relevance)), abs=1e-4)
    assert pooled_relevance >= 1 - scores[2] - 1e-4


def test_pool_stance_windows_weights_hidden_states_by_votes():
    probabilities = torch.tensor([UNRELATED, OPINION, UNRELATED]).double()
    windows = StanceOutput(probabilities, None, torch.eye(3))
    pooled = pool_stance_windows(windows, torch.tensor([0, 0, 1]), torch.tensor([9] * 3), 2)
    unrelated_weight = 0.2**4 / (0.2**4 + 0.92**4)
    expected = [unrelated_weight, 1 - unrelated_weight, 0, 0, 0, 1]
    assert pooled.hidden.flatten().tolist() == pytest.approx(expected, abs=1e-6)


def test_pool_outputs_returns_max_offense_and_length_weighted_means():
    windows = WindowBatch([["abc", "d"], ["ef"]], torch.device("cpu"))
    outputs = torch.tensor([[4.0, 0, 8, 1], [0, 4, 0, 3], [1, 2, 3, 4]])
    assert windows.pool_outputs(outputs).tolist() == [[3, 1, 6, 3], [1, 2, 3, 4]]
