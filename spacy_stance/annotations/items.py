"""An annotated item, its sampling design, and the valid annotation labels."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from spacy_stance.records import NEUTRAL
from spacy_stance.tables.cells import normalize_whitespace

MAX_LABELLED_ROWS = 1_000_000
STRATUM_COLUMN = "result_stratum"
STRATUM_SIZE_COLUMN = "result_stratum_rows"
"""The columns that store each sampled row's stratum code and stratum size in the results.

Both values are stored in every row, so sorting or re-saving the sample preserves the weights.
"""
PROVENANCE_COLUMN = "result_draw"
"""The column in which a sample records each row's origin: a `SampleProvenance`, as JSON."""
UNRELATED = "unrelated"
UNSURE = "unsure"


class Stratum(NamedTuple):
    """A stratum's code, and its row count in the results."""

    code: str
    size: int


@dataclass(frozen=True)
class SampleProvenance:
    """The sampling metadata of one row of a sample.

    Attributes:
        index: The row's index in the draw order, which is invariant to sorting the sample.
        seed: The sample's seed.
        stratify: The columns that define the sample's strata.
        input_row: The row's `input_row` value in the results, if that column exists.
        results_path: The path of the results, relative to the sample. None for a DataFrame.
    """

    index: int
    seed: int
    stratify: tuple[str, ...] = ()
    input_row: int | None = None
    results_path: str | None = None

    def to_json(self) -> str:
        """Serialize to a `result_draw` cell. The JSON is ASCII, so re-encoding preserves it."""
        values = {name: value for name, value in asdict(self).items() if value not in (None, ())}
        return json.dumps(values)


PROVENANCE_ADAPTER = TypeAdapter(SampleProvenance)
"""The Pydantic adapter that parses a `result_draw` cell into a `SampleProvenance`."""


@dataclass
class AnnotatedItem:
    """A text and target, with all of its annotations.

    Attributes:
        text: The text.
        target: The target.
        context: The context that the text replies to, if any.
        path: The table in which the item first occurs.
        row_number: The item's row number in `path`.
        result_row: The item's position in the results, if the item is from a sample.
        stratum: The item's stratum, if the sample is stratified.
        answers: Each annotator's label, by name.
        adjudicated_label: The adjudicated label, if any.
        provenance: The sampling metadata, if the sample records it.
    """

    text: str
    target: str
    context: str | None
    path: Path
    row_number: int
    result_row: str | None = None
    stratum: Stratum | None = None
    answers: dict[str, str] = field(default_factory=dict)
    adjudicated_label: str | None = None
    provenance: SampleProvenance | None = None

    @property
    def is_labelled(self) -> bool:
        """True if `answers` is non-empty or `adjudicated_label` is set."""
        return bool(self.answers or self.adjudicated_label)

    @property
    def is_disputed(self) -> bool:
        """True if `answers` contains more than one distinct label."""
        return len(set(self.answers.values())) > 1

    @property
    def consensus_labels(self) -> list[str]:
        """`adjudicated_label`, or else the most frequent labels. A tied `unsure` is excluded."""
        if self.adjudicated_label:
            return [self.adjudicated_label]
        votes = Counter(self.answers.values())
        max_votes = max(votes.values(), default=0)
        winners = [annotation for annotation, count in votes.items() if count == max_votes]
        return [annotation for annotation in winners if annotation != UNSURE] or winners


def list_label_choices(labels: Sequence[str]) -> list[str]:
    """Return `labels`, plus `unrelated` if `labels` has a neutral label, plus `unsure`."""
    unrelated = [UNRELATED] if NEUTRAL in labels else []
    return list(dict.fromkeys([*labels, *unrelated, UNSURE]))


def to_model_label(annotation: str, labels: Sequence[str]) -> str:
    """Map `annotation` to one of `labels`.

    `unrelated` maps to `NEUTRAL`, unless `labels` includes `unrelated`.
    """
    return NEUTRAL if annotation == UNRELATED and UNRELATED not in labels else annotation


def make_ascii_key(text: str) -> str:
    """Return the ASCII letters and digits of `text`, which are invariant to re-encoding."""
    return re.sub("[^a-zA-Z0-9]", "", normalize_whitespace(text)).lower()
