"""A value with its confidence interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """A score with its 95% confidence interval.

    Attributes:
        value: The point estimate.
        low: The lower bound, or None if the sampling design supports no interval.
        high: The upper bound, or None if `low` is None.
    """

    value: float
    low: float | None = None
    high: float | None = None
