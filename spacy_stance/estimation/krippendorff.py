"""Inter-annotator agreement."""

from collections import Counter
from collections.abc import Collection, Iterable


def compute_krippendorff_alpha(units: Iterable[Collection[str]]) -> float | None:
    """Return 1 − observed / expected disagreement, or None if fewer than two values occur.

    Args:
        units: Each unit's nominal annotations. A unit with only one is ignored.
    """
    totals = Counter[str]()
    observed = 0.0
    for annotations in units:
        if len(annotations) > 1:
            counts = Counter(annotations)
            totals += counts
            observed += _count_differing_pairs(counts) / (len(annotations) - 1)
    if len(totals) < 2:
        return None
    return 1 - observed / (_count_differing_pairs(totals) / (totals.total() - 1))


def _count_differing_pairs(counts: Counter[str]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
