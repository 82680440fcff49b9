"""AMTL-Humor's head on the token vectors of a spacy-transformers listener."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, override

import torch
from thinc.api import Model, torch2xp, xp2torch
from torch import Tensor

from spacy_stance.errors import ModelError
from spacy_stance.models.humor.heads import HeadEnsemble
from spacy_stance.models.humor.network import WINDOW_TOKENS
from spacy_stance.models.network import Network
from spacy_stance.models.objectives import TensorDict
from spacy_stance.models.pooling import WindowBatch
from spacy_stance.models.shim import Backprop, NetworkShim
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.text.sequences import batch_indices_by_length

if TYPE_CHECKING:
    from spacy.tokens import Doc

_BATCH_TOKENS = 4096


class ListenerNetwork(Network):
    """A head without a tokenizer or encoder. Its settings are `heads` and the input `width`."""

    def __init__(self, spec: NetworkSpec, tokenizer_files: dict[str, bytes]) -> None:
        super().__init__(spec, tokenizer_files)
        self.members = HeadEnsemble.from_settings(spec.settings["width"], spec.settings["heads"])

    @override
    def prepare_batch(self, inputs: Sequence[Tensor]) -> WindowBatch[Tensor]:
        """Move token vectors to the head's device, and split them into windows.

        Args:
            inputs: The (tokens, hidden size) vectors of each text.
        """
        zero_vector = torch.zeros(1, self.spec.settings["width"], device=self.device)
        texts = [vectors.to(self.device) if len(vectors) else zero_vector for vectors in inputs]
        return WindowBatch([vectors.split(WINDOW_TOKENS) for vectors in texts], self.device)

    def forward(self, windows: WindowBatch[Tensor]) -> TensorDict:
        """Return the head's outputs for training.

        Args:
            windows: The result of `prepare_batch`.
        """
        return self.members(windows, windows.items, self.precision)

    def predict_uncalibrated_outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return (1, texts, 4) uncalibrated outputs.

        Args:
            inputs: The (tokens, hidden size) vectors of each text.
        """
        windows = self.prepare_batch(inputs)
        groups = batch_indices_by_length(windows.lengths.tolist(), _BATCH_TOKENS)
        batches = ((indices, [windows.items[index] for index in indices]) for indices in groups)
        return self.members.predict_uncalibrated_outputs(windows, batches, self.precision)


def build_listener_model(tok2vec: Model, settings: dict[str, Any], *, head_rate: float) -> Model:
    """Return a thinc model that applies a head to `tok2vec`, and backpropagates through both.

    Args:
        tok2vec: The listener layer, which maps Docs to token vectors.
        settings: The architecture's settings for a new network.
        head_rate: The head's learning rate, as a multiple of the optimizer's.
    """
    shim = NetworkShim(ListenerNetwork, settings, head_rate)
    return Model("amtl_listener", _forward, layers=[tok2vec], shims=[shim])


def get_transformer_vectors(model: Model, docs: Sequence[Doc]) -> list[Tensor]:
    """Return the (tokens, hidden size) vectors of each Doc.

    Args:
        model: The result of `build_listener_model`.
        docs: Docs that a `transformer` component has processed.
    """
    # For a Doc without `trf_data`, the listener layer silently returns zeros.
    if not all(getattr(doc._, "trf_data", None) is not None for doc in docs):
        raise ModelError(
            "This humor_rater listens to a transformer, and a Doc has no `trf_data`. Put "
            "a `transformer` component before the rater, and keep it enabled."
        )
    return [xp2torch(array) for array in model.layers[0].predict(docs)]


def _forward(model: Model, docs: Sequence[Doc], is_train: bool) -> tuple[TensorDict, Backprop]:
    arrays, backprop_vectors = model.layers[0](docs, is_train)
    vectors = [xp2torch(array, requires_grad=is_train) for array in arrays]
    outputs, backprop_head = model.shims[0](vectors, is_train)

    def backprop(gradients: TensorDict) -> None:
        backprop_head(gradients)
        backprop_vectors(
            [torch2xp(torch.zeros_like(x) if x.grad is None else x.grad) for x in vectors]
        )

    return outputs, backprop
