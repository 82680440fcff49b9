"""The members of the two pipes that a `Predictor` depends on."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from spacy_stance.records import Humor, Stance


class StancePipe(Protocol):
    """The prediction interface of `StanceDetector`, which documents each member."""

    early_exit: bool
    language: str | None

    @property
    def labels(self) -> tuple[str, ...]:
        """The stance labels, in column order."""

    @property
    def no_stance_label(self) -> str:
        """The label of a text that takes no stance on the target."""

    @property
    def model_id(self) -> str:
        """An identifier that changes whenever the weights change."""

    @property
    def encoder_name(self) -> str | None:
        """The backbone's repository ID or directory."""

    @property
    def has_relevance(self) -> bool:
        """Whether predictions have a `relevance`."""

    @property
    def is_english_only(self) -> bool:
        """Whether English is the only supported language."""

    @property
    def is_adapted(self) -> bool:
        """Whether the model has a correction from `adapt`."""

    def check_target(self, target: str, /) -> None:
        """Raise an `InputError` if `target` is empty or too long."""

    def check_context(self, context: str, /) -> None:
        """Raise an `InputError` if `context` is too long."""

    def predict_pairs(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        about: Sequence[str | None],
        language: str | None,
    ) -> list[Stance]:
        """Return one stance for each (text, target) pair, in order."""


class HumorPipe(Protocol):
    """The prediction interface of `HumorRater`, which documents each member."""

    language: str | None

    @property
    def model_id(self) -> str:
        """An identifier that changes whenever the weights change."""

    @property
    def has_categories(self) -> bool:
        """Whether ratings have `categories`."""

    def predict_texts(
        self,
        texts: Iterable[str],
        *,
        evidence: bool,
        language: str | None,
        default_language: str,
        warn: bool,
    ) -> list[Humor]:
        """Return one rating for each text, in order."""
