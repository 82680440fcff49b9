"""Splits rows by target into cross-validation folds, each tested on an unseen target."""

import re
from collections.abc import Collection, Sequence
from random import Random
from typing import NamedTuple

from spacy_stance.records import StanceRow

DEV_FRACTION = 0.15
MAX_DEV_TEXTS = 1000
_IGNORED_IN_KEY = re.compile(r"^rt\b|https?://\S+|@\w+|\W")


class Fold(NamedTuple):
    """The train, dev and test splits of one fold.

    `dev` has only training targets, so model selection is independent of the test target.
    """

    train: Sequence[StanceRow]
    dev: Sequence[StanceRow]
    test: Sequence[StanceRow]


def build_fold(rows: Sequence[StanceRow], train_targets: Collection[str], test_target: str) -> Fold:
    """Split rows by target. No text or near-duplicate of it occurs in two splits.

    Args:
        rows: The rows of all targets.
        train_targets: The targets of the train and dev splits.
        test_target: The target of the test split.
    """
    test = [row for row in rows if row.target == test_target]
    test_keys = {_compute_split_key(row) for row in test}
    keyed_rows = [(_compute_split_key(row), row) for row in rows if row.target in train_targets]
    keys = sorted({key for key, _ in keyed_rows} - test_keys)
    dev_size = min(round(len(keys) * DEV_FRACTION), MAX_DEV_TEXTS)
    dev_keys = set(Random(0).sample(keys, dev_size))
    train = [row for key, row in keyed_rows if key not in dev_keys and key not in test_keys]
    return Fold(train, [row for key, row in keyed_rows if key in dev_keys], test)


def build_leave_one_out_folds(rows: Sequence[StanceRow]) -> dict[str, Fold]:
    """Return, for each target in `rows`, a fold that trains on all the other targets."""
    targets = sorted({row.target for row in rows})
    return {target: build_fold(rows, set(targets) - {target}, target) for target in targets}


def _compute_split_key(row: StanceRow) -> str:
    """Return `row.text` without the URLs, mentions and punctuation in which retweets differ.

    Unlike `compute_dedup_key`, this keeps hashtags and does not truncate the text. The benchmark
    splits depend on this key.
    """
    return _IGNORED_IN_KEY.sub("", row.text.lower())
