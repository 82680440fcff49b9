"""The result types of `discover`. Personal data is masked in each example."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Topic(NamedTuple):
    """One row of the topic list. Duplicate texts are counted once.

    Attributes:
        target: A noun phrase from the texts.
        wordings: The paraphrases of `target`, separated by `|`.
        favor: The number of texts in favor of `target`.
        against: The number of texts against `target`.
        divided: The polarization, from 0 (`favor` or `against` is 0) to 1 (`favor` equals
            `against`).
        mentions: The number of texts that mention `target`, a paraphrase or a short form.
        example_favor: A text in favor of `target`, or the empty string.
        example_against: A text against `target`, or the empty string.
    """

    target: str
    wordings: str
    favor: int
    against: int
    divided: float
    mentions: int
    example_favor: str
    example_against: str


class Claim(NamedTuple):
    """One row of the claim list. Duplicate texts are counted once.

    Only texts that share terms with `target` are counted, and `against` has the stricter test. So
    the ratio of `favor` to `against` does not estimate agreement. `predict` scores every text.

    Attributes:
        target: A short sentence from the texts.
        favor: The number of texts that are predicted in favor of `target` with high probability.
        against: The number of texts that directly contradict `target`.
        example_favor: A text that paraphrases `target`, or else a text that contains `target`.
        example_against: A text that contradicts `target`, or the empty string.
        merged_claims: The sentences that were merged into `target`, separated by `|`.
    """

    target: str
    favor: int
    against: int
    example_favor: str
    example_against: str
    merged_claims: str


@dataclass(frozen=True)
class Discovery:
    """The result of `discover` for a file.

    Attributes:
        targets: The rows of the result, in rank order.
        texts: The number of distinct texts that were analyzed.
        notes: Warnings about skipped rows, assumptions and sampling.
        sums: The sums of `sum_columns` over the texts of each stance, with one value per row of
            `targets`. Keys have the form `<column>_<stance>`, such as `"agrees_favor"`.
    """

    targets: list[Topic | Claim]
    texts: int
    notes: list[str]
    sums: dict[str, list[float]] = field(default_factory=dict)
