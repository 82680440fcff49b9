"""`Predictor`: a loaded pipeline that converts prediction requests to output cells."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PureWindowsPath
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple, cast

from spacy_stance.jobs.columns import (
    CATEGORY_COLUMNS,
    EVIDENCE_COLUMNS,
    HUMOR_COLUMNS,
    Cells,
    ColumnTypes,
    build_evidence_cells,
    build_humor_cells,
    build_stance_cells,
    get_stance_columns,
    has_column_types,
)
from spacy_stance.jobs.protocols import HumorPipe, StancePipe
from spacy_stance.records import Humor, Stance
from spacy_stance.text.language import ENGLISH, resolve_language
from spacy_stance.text.obfuscated_language import resolve_obfuscated_language

if TYPE_CHECKING:
    from spacy.language import Language

    from spacy_stance.pipeline.humor.rater import HumorRater
    from spacy_stance.pipeline.stance.detector import StanceDetector

type Paraphrases = Mapping[str, Sequence[str]]
"""Maps a target to its paraphrases, of which the first is the target itself."""

REPOSITORY_ID = re.compile(r"(\w[\w.-]*/)?[\w.-]+")
TRAINING_HASHES_KEY = "tuned_on"
"""The key of the fine-tuning texts' hashes, in a pipeline's meta and in a metadata file."""
NO_TARGET = "*"
"""The placeholder target of every text in a rating-only job. It has no stance cells."""


class PredictionRequest(NamedTuple):
    """One distinct (text, context), and all the targets to predict for it."""

    id: int
    text: str
    targets: list[str]
    context: str | None = None


class PredictionResult(NamedTuple):
    """The output cells for the request with the same `id`. `stance_cells` is keyed by target."""

    id: int
    stance_cells: dict[str, Cells]
    humor_cells: Cells
    language: str


@dataclass(frozen=True)
class Predictor:
    """A spaCy pipeline with a stance pipe, a humor pipe or both, and the prediction settings.

    Attributes:
        name: The `model` argument with which `load_model` reloads the predictor.
        nlp: The spaCy pipeline.
        stance_pipe: The stance detector, or None.
        humor_pipe: The humor rater, or None.
        paraphrases: The paraphrases to average, keyed by target.
        evidence: Whether to output each text's most offensive sentence.
        early_exit: Whether low-relevance pairs may skip the upper layers.
        is_adapted: Whether the detector was loaded with a correction from `adapt`.
        language: The language code of every text, or None to detect it per text.
        default_language: The language code of a text that is too short for detection.
    """

    name: str
    nlp: Language
    stance_pipe: StancePipe | None
    humor_pipe: HumorPipe | None = None
    paraphrases: Paraphrases = field(default_factory=dict)
    evidence: bool = False
    early_exit: bool = True
    is_adapted: bool = False
    language: str | None = None
    default_language: str = ENGLISH

    @property
    def detector(self) -> StanceDetector:
        """`stance_pipe` as a `StanceDetector`, for access to members outside `StancePipe`."""
        return cast("StanceDetector", self._require_stance_pipe())

    @property
    def rater(self) -> HumorRater:
        """`humor_pipe` as a `HumorRater`, for access to members outside `HumorPipe`."""
        return cast("HumorRater", self._require_humor_pipe())

    @property
    def model_ids(self) -> dict[str, str]:
        """The `model_id` of each loaded pipe, keyed by "stance" or "humor"."""
        pipes = {"stance": self.stance_pipe, "humor": self.humor_pipe}
        return {task: pipe.model_id for task, pipe in pipes.items() if pipe is not None}

    @property
    def backbone(self) -> str | None:
        """The detector's backbone: its repository ID, or the last component of its path."""
        name = None if self.stance_pipe is None else self.stance_pipe.encoder_name
        return name if name is None or REPOSITORY_ID.fullmatch(name) else PureWindowsPath(name).name

    @property
    def training_text_hashes(self) -> list[str]:
        """The hashes of the texts that the model was fine-tuned on."""
        return self.nlp.meta.get(TRAINING_HASHES_KEY, [])

    @property
    def labels(self) -> list[str]:
        """The stance labels. Empty without a detector."""
        return [] if self.stance_pipe is None else list(self.stance_pipe.labels)

    @property
    def stance_columns(self) -> ColumnTypes:
        """The detector's output columns. Empty without a detector."""
        if self.stance_pipe is None:
            return {}
        return get_stance_columns(self.labels, self.stance_pipe.has_relevance)

    @property
    def rating_columns(self) -> ColumnTypes:
        """The rater's score columns. Empty without a rater."""
        if self.humor_pipe is None:
            return {}
        return HUMOR_COLUMNS | CATEGORY_COLUMNS if self.humor_pipe.has_categories else HUMOR_COLUMNS

    @property
    def humor_columns(self) -> ColumnTypes:
        """`rating_columns`, followed by the evidence columns if the rater outputs evidence."""
        columns = self.rating_columns
        return columns | EVIDENCE_COLUMNS if columns and self.evidence else columns

    @property
    def columns(self) -> ColumnTypes:
        """The output columns of both pipes, in order."""
        return self.stance_columns | self.humor_columns

    def predict(self, requests: Sequence[PredictionRequest]) -> list[PredictionResult]:
        """Return one result for each of `requests`, in any order.

        A pipe's cells are None for a text in a language that it does not support.
        """
        ratings = [] if self.humor_pipe is None else self._predict_ratings(requests)
        if self.stance_pipe is None:
            return ratings
        humor_cells = {rating.id: rating.humor_cells for rating in ratings}
        by_language = defaultdict(list)
        for request in requests:
            by_language[self.detect_language(request.text, request.context)].append(request)
        results = []
        for language, group in by_language.items():
            stance_cells = iter(self._predict_stance_cells(group, language))
            for request in group:
                by_target = {target: next(stance_cells) for target in request.targets}
                results.append(
                    PredictionResult(
                        request.id, by_target, humor_cells.get(request.id, []), language
                    )
                )
        return results

    def predict_stances(
        self, pairs: Sequence[tuple[str, str]], contexts: Sequence[str | None], language: str | None
    ) -> list[Stance]:
        """Return each pair's stance, averaged over its target's paraphrases.

        Each distinct text is encoded once, regardless of the number of paraphrases.

        Args:
            pairs: (text, target) tuples.
            contexts: The context of each pair, or None.
            language: The language code of the texts. None uses the predictor's setting.
        """
        pipe = self._require_stance_pipe()
        pipe.early_exit = self.early_exit
        expanded_pairs = []
        expanded_contexts = []
        for (text, target), context in zip(pairs, contexts, strict=True):
            for paraphrase in self.get_paraphrases(target):
                expanded_pairs.append((text, paraphrase))
                expanded_contexts.append(context)
        language = language or self.language
        stances = iter(
            pipe.predict_pairs(expanded_pairs, about=expanded_contexts, language=language)
        )
        return [
            average_stances(target, [next(stances) for _ in self.get_paraphrases(target)])
            for _, target in pairs
        ]

    def rate_texts(self, texts: Sequence[str]) -> list[Humor]:
        """Return a rating for each of `texts`.

        The rating of a text in an unsupported language has a `skip_reason`.
        """
        return self._require_humor_pipe().predict_texts(
            texts,
            evidence=self.evidence,
            language=self.language,
            default_language=self.default_language,
            warn=False,
        )

    def get_paraphrases(self, target: str) -> Sequence[str]:
        """Return the paraphrases of `target`, starting with `target`."""
        return self.paraphrases.get(target, [target])

    def check_target(self, target: str) -> None:
        """Raise an `InputError` if the detector rejects `target` or one of its paraphrases."""
        for paraphrase in self.get_paraphrases(target):
            self._require_stance_pipe().check_target(paraphrase)

    def check_context(self, context: str | None) -> None:
        """Raise an `InputError` if the detector rejects `context`."""
        if context:
            self._require_stance_pipe().check_context(context)

    def detect_language(self, text: str, context: str | None = None) -> str:
        """Return the language code that selects the detector's model.

        Args:
            text: The text to classify.
            context: The context that `text` replies to, or None.
        """
        return self.language or resolve_language(text, context, self.default_language)

    def detect_rater_language(self, text: str) -> str:
        """Detect the language code for the rater from deobfuscated `text`, without context."""
        return self.language or resolve_obfuscated_language(text, self.default_language)

    def supports_language(self, language: str) -> bool:
        """Return whether the detector supports `language`. True if there is no detector."""
        pipe = self.stance_pipe
        return language == ENGLISH or pipe is None or not pipe.is_english_only

    def is_valid_prediction(self, value: object) -> bool:
        """Return whether `value` is a list of cells for `columns`, followed by a language code."""
        if not isinstance(value, list) or len(value) != len(self.columns) + 1:
            return False
        if not isinstance(value[-1], str):
            return False
        if self.stance_pipe is not None and value[0] not in (None, *self.labels):
            return False
        cells = iter(value[:-1])
        groups = (self.stance_columns, self.rating_columns, EVIDENCE_COLUMNS)
        return all(has_column_types(list(islice(cells, len(group))), group) for group in groups)

    def _require_stance_pipe(self) -> StancePipe:
        assert self.stance_pipe is not None, "The predictor was loaded with `stance=False`."
        return self.stance_pipe

    def _require_humor_pipe(self) -> HumorPipe:
        assert self.humor_pipe is not None, "The predictor was loaded with `humor=False`."
        return self.humor_pipe

    def _predict_stance_cells(
        self, requests: Sequence[PredictionRequest], language: str
    ) -> list[Cells]:
        pairs = [(request.text, target) for request in requests for target in request.targets]
        empty_cells = [None] * len(self.stance_columns)
        if not self.supports_language(language):
            return [empty_cells] * len(pairs)
        contexts = [request.context for request in requests for _ in request.targets]
        stances = self.predict_stances(pairs, contexts, language)
        labels = self.labels
        return [build_stance_cells(stance, labels) or empty_cells for stance in stances]

    def _predict_ratings(self, requests: Sequence[PredictionRequest]) -> list[PredictionResult]:
        languages = {request.text: self.detect_rater_language(request.text) for request in requests}
        cells = {}
        for text, humor in zip(languages, self.rate_texts(list(languages)), strict=True):
            if humor.skip_reason is None:
                cells[text] = build_humor_cells(humor)
                if self.evidence:
                    cells[text] += build_evidence_cells(humor)
        empty_cells = [None] * len(self.humor_columns)
        return [
            PredictionResult(
                request_id, {NO_TARGET: []}, cells.get(text, empty_cells), languages[text]
            )
            for request_id, text, _, _ in requests
        ]


def average_stances(target: str, stances: Sequence[Stance]) -> Stance:
    """Return the mean of `stances`, labelled with the label of highest mean probability.

    Both the label probabilities and the relevance are averaged.

    Args:
        target: The target of the returned stance.
        stances: One text's predictions, one for each paraphrase of `target`.
    """
    first = stances[0]
    if len(stances) == 1 or first.skip_reason:
        return first
    scores = {label: fmean(stance.scores[label] for stance in stances) for label in first.scores}
    relevances = [stance.relevance for stance in stances if stance.relevance is not None]
    return Stance.from_scores(target, scores, fmean(relevances) if relevances else None)
