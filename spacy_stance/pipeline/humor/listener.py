"""The `humor_rater` pipe that listens to a shared spacy-transformers `transformer`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import override

from spacy.tokens import Doc, Span
from spacy.training import Example
from torch import Tensor

from spacy_stance.errors import ModelError
from spacy_stance.models.humor.listener import ListenerNetwork, get_transformer_vectors
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.nn.amtl import TASKS
from spacy_stance.pipeline.humor.base import BaseRater
from spacy_stance.records import Humor


class ListenerRater(BaseRater[ListenerNetwork]):
    """Rates a Doc from the shared transformer's token vectors, without text normalization."""

    _vector_cache: tuple[object, Tensor] | None = None
    """The last Doc's `trf_data` and token vectors, cached for rating each of its sentences."""

    def predict_texts(self, texts: Iterable[str], **options: object) -> list[Humor]:
        """Raise a `ModelError`, because `texts` are strings, which have no transformer vectors."""
        raise ModelError(
            "This humor_rater listens to a transformer, so it cannot rate strings. Use "
            "`[doc._.humor for doc in nlp.pipe(texts)]`."
        )

    @override
    def get_training_inputs(self, examples: Sequence[Example]) -> list[Doc]:
        """Return an input for each of `examples`, including unlabelled examples.

        The shared transformer requires a gradient for every Doc in the batch.
        """
        docs = [example.predicted for example in examples]
        return docs if any(len(doc) for doc in docs) else []

    def _rate_spans(self, spans: list[Span]) -> list[Humor]:
        return [self._rate_span(span) for span in spans]

    def _rate_span(self, span: Span) -> Humor:
        """Rate `span` from its contextual token vectors in `span.doc`."""
        if not self._is_readable(span.text):
            return self._create_blank_rating()
        vectors = self._get_token_vectors(span.doc)[span.start : span.end]
        network = self.shim.network
        outputs = network.predict_uncalibrated_outputs([vectors])
        return self._aggregate_predictions(network, outputs)[0]

    def _get_token_vectors(self, doc: Doc) -> Tensor:
        cache = self._vector_cache
        if cache is None or cache[0] is not doc._.trf_data:
            [vectors] = get_transformer_vectors(self.model, [doc])
            cache = self._vector_cache = doc._.trf_data, vectors
        return cache[1]

    def _rate_docs(self, docs: list[Doc]) -> list[Humor]:
        mask = [self._is_readable(doc.text) for doc in docs]
        inputs = list(compress(docs, mask))
        ratings: Iterator[Humor] = iter(())
        if inputs:
            outputs = self._predict_members(inputs)
            ratings = iter(self._aggregate_predictions(self.shim.network, outputs))
        return [
            next(ratings) if is_readable else self._create_blank_rating() for is_readable in mask
        ]

    def _filter_examples(self, examples: Sequence[Example]) -> Sequence[Example]:
        return examples

    def _create_network(self) -> ListenerNetwork:
        [tok2vec] = self.model.layers
        listener = tok2vec.get_ref("listener") if tok2vec.has_ref("listener") else None
        if listener is None or not listener.has_dim("nO"):
            raise ModelError(
                "This humor_rater has no transformer to listen to. Make its `tok2vec` a "
                "`TransformerListener`, and put a `transformer` component before it."
            )
        settings = self.shim.settings | {"width": listener.get_dim("nO")}
        return ListenerNetwork(NetworkSpec(settings=settings, labels=list(TASKS)), {})

    def _predict_members(self, inputs: Sequence[Doc]) -> Tensor:
        return self.shim.network.predict_uncalibrated_outputs(
            get_transformer_vectors(self.model, inputs)
        )
