"""Request and response schemas, and request size limits. No error message echoes a text."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError

from spacy_stance.records import CATEGORIES, MAX_RATING, MAX_TEXT_CHARS, Humor
from spacy_stance.text.queries import Query
from spacy_stance.text.tokenizer import SURROGATE_REPLACEMENT
from spacy_stance.unicode_forms import replace_lone_surrogates

MAX_BODY_BYTES = 16_000_000
MAX_TEXTS = 10_000
MAX_TARGETS = 1_000
MAX_NAME_CHARS = 2_000
"""The maximum length of a target or context. The model's token limit is usually lower."""
MAX_PAIRS = 100_000
PASSAGE_CHARS = 1_000
"""The approximate length of a window. Each window of a long text is paired with each target."""
_FIELD_NAME = re.compile(r"[\w-]{1,30}", re.ASCII)


def _sanitize_text(value: object) -> object:
    """Replace lone surrogates, which Pydantic rejects and the pipes accept."""
    return (
        replace_lone_surrogates(value, SURROGATE_REPLACEMENT) if isinstance(value, str) else value
    )


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), BeforeValidator(_sanitize_text)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARS)]
_CATEGORIES_SCHEMA = {
    "type": "object",
    "description": "The probability of each abuse category. Absent if the rater has none.",
    "properties": {name: {"type": "number", "minimum": 0, "maximum": 1} for name in CATEGORIES},
    "required": list(CATEGORIES),
}


class TextsRequest(BaseModel, extra="forbid"):
    """The fields that `/stance` and `/humor` requests share."""

    texts: list[Text] = Field(max_length=MAX_TEXTS, examples=[["Coal is killing us."]])

    @model_validator(mode="before")
    @classmethod
    def _check_fields(cls, body: object) -> object:
        """Reject unknown fields in `body`.

        The error quotes a key only if it is an identifier, because a key may contain user text.
        """
        hint = f"Send a JSON object with only: {', '.join(cls.model_fields)}"
        if not isinstance(body, dict):
            raise PydanticCustomError("fields", hint)
        for key in body:
            if key not in cls.model_fields:
                name = f"The field '{key}'" if _FIELD_NAME.fullmatch(key) else "A field"
                raise PydanticCustomError("fields", f"{name} is unknown. {hint}")
        return body


class HumorRequest(TextsRequest):
    """Texts to rate."""

    evidence: bool = Field(
        False, strict=True, description="Also return each text's most offensive sentence."
    )
    threshold: float | None = Field(
        None,
        ge=0,
        le=MAX_RATING,
        strict=True,
        description="Also return `flagged`: whether `offense` is at least this.",
        examples=[None],
    )

    def to_queries(self) -> list[Query]:
        """Return a query for each text."""
        return [Query(text, ()) for text in self.texts]


class StanceRequest(TextsRequest):
    """Texts, and the targets to predict their stances on."""

    targets: list[Name] = Field(min_length=1, max_length=MAX_TARGETS, examples=[["coal"]])
    about: Name | None = Field(
        None, description="The context that every text replies to.", examples=[None]
    )

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        pair_count = len(self.targets) * sum(map(estimate_window_count, self.texts))
        if pair_count > MAX_PAIRS:
            raise PydanticCustomError(
                "pairs",
                f"texts and targets make {pair_count:,} pairs of a target and up to "
                f"{PASSAGE_CHARS:,} characters, over the limit of {MAX_PAIRS:,}. "
                "Split them into several requests",
            )
        return self

    def to_queries(self) -> list[Query]:
        """Return a query for each text."""
        targets = list(dict.fromkeys(self.targets))
        return [Query(text, targets, self.about) for text in self.texts]


class StancePrediction(BaseModel):
    """The stance of one text on one target."""

    label: str = Field(description="The most probable label.", examples=["against"])
    score: float = Field(description="The probability of that label.")
    scores: dict[str, float] = Field(description="The probability of each label.")
    relevance: float | None = Field(description="The probability that the text is on the target.")


class _Results(BaseModel):
    skip_reasons: list[str | None] | None = Field(
        None, description="For each text, why its result is null. Absent if no result is."
    )


class StanceResults(_Results):
    """For each text in order, its predictions by target, or null if it was skipped."""

    results: list[dict[str, StancePrediction] | None]


@dataclass(frozen=True)
class HumorResult(Humor):
    """The ratings of one text. `evidence` and `flagged` are present only on request."""

    categories: Annotated[dict[str, float] | None, WithJsonSchema(_CATEGORIES_SCHEMA)] = None
    flagged: bool | None = None


class HumorResults(_Results):
    """For each text in order, its ratings, or null if it was skipped."""

    results: list[HumorResult | None]


class ErrorResponse(BaseModel):
    """The cause of an error, and how to correct the request."""

    detail: str


def estimate_window_count(text: str) -> int:
    """Return the approximate number of windows in `text`."""
    return 1 + max(len(text) - 1, 0) // PASSAGE_CHARS
