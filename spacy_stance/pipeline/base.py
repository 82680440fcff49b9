"""The base class of both pipes: weight selection, the training step and serialization."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self
from uuid import uuid4

import srsly
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.training import Example, validate_examples
from spacy.util import load_model
from thinc.api import Model, Optimizer

from spacy_stance.encoder.engines.process_settings import limit_threads_after_fork
from spacy_stance.errors import InputError
from spacy_stance.models import serialization
from spacy_stance.models.network import Network
from spacy_stance.models.objectives import Objective, TensorDict, compute_loss_and_gradients
from spacy_stance.models.pretrained import PretrainedReader
from spacy_stance.models.shim import NetworkShim
from spacy_stance.pipeline import multilingual, registry
from spacy_stance.records import Device, Precision
from spacy_stance.text.language import normalize_language_tag

type Scorer = Callable[..., dict[str, Any]]

_MAX_MULTILINGUAL_FRACTION = 0.1


class NetworkPipe[N: Network](TrainablePipe):
    """A pipe that wraps a `NetworkShim`. A subclass converts examples to inputs and gold tensors.

    Args:
        nlp: The pipeline that the pipe belongs to.
        model: A thinc model from one of this package's architectures.
        name: The pipe's name in the pipeline.
        pretrained: A pretrained model's name, "auto" to select by language, or None for an
            untrained model.
        language: The BCP 47 tag of every text, or None to detect each text's language.
        backbone: A local directory with the pretrained model's backbone, or None to download it.
        precision: The numeric precision of inference.
        device: The compute device. With None, `spacy.require_gpu` selects it.
        objective: The training objective.
        scorer: The function that scores a list of examples.
    """

    factory: ClassVar[str]
    task: ClassVar[str]
    """The subdirectory of `pretrained/` that holds this pipe's pretrained models."""
    min_multilingual_format: ClassVar[int]
    """The first serialization format in which this pipe saves a secondary model."""

    def __init__(
        self,
        nlp: Language,
        model: Model,
        name: str,
        *,
        pretrained: str | None,
        language: str | None,
        backbone: str | None,
        precision: Precision,
        device: Device | None,
        objective: Objective,
        scorer: Scorer | None,
    ) -> None:
        self.register_extensions()
        self.vocab = nlp.vocab
        self.model = model
        self.name = name
        self.cfg: dict[str, Any] = {}
        self.pretrained = self._select_primary_model() if pretrained == "auto" else pretrained
        self.language = None if language is None else normalize_language_tag(language)
        self.objective = objective
        self.scorer = scorer
        self.config_error: str | None = None
        """The error message for conflicting settings, deferred so that saved weights can load."""
        self.shim.precision = precision
        self.shim.device = device
        self.shim.backbone_directory = backbone
        if self.pretrained is not None:
            self.shim.set_adapter(PretrainedReader(self.task, self.pretrained))
        self.multilingual_shim: NetworkShim[N] | None = None
        """The shim of the secondary model of `pretrained = "auto"`, or None."""
        if pretrained == "auto" and self.pretrained != multilingual.MULTILINGUAL_MODEL:
            reader = PretrainedReader(self.task, multilingual.MULTILINGUAL_MODEL)
            self.multilingual_shim = multilingual.create_multilingual_shim(self.shim, reader)
        self.key = uuid4().hex
        registry.register_pipeline(nlp)
        registry.register_pipe(self)

    def __setstate__(self, state: object) -> None:
        super().__setstate__(state)
        self.register_extensions()
        registry.register_pipe(self)

    @property
    def shim(self) -> NetworkShim[N]:
        """The thinc shim that holds the network."""
        if self.config_error:
            raise InputError(self.config_error)
        [shim] = self.model.shims
        assert isinstance(shim, NetworkShim)
        return shim

    @property
    def shims(self) -> list[NetworkShim[N]]:
        """`shim`, followed by `multilingual_shim` if there is one."""
        return list(filter(None, [self.shim, self.multilingual_shim]))

    @property
    def labels(self) -> tuple[str, ...]:
        """The model's class labels."""
        spec = None if self.config_error else self.shim.spec
        return tuple(spec.labels) if spec else ()

    @property
    def encoder_name(self) -> str | None:
        """The name or the path of the pretrained encoder that the network was built on."""
        return (self.shim.spec or self.shim.network.spec).settings.get("encoder")

    @property
    def model_id(self) -> str:
        """An identifier that changes whenever the weights change."""
        return "+".join((shim.spec or shim.network.spec).id for shim in self.shims)

    def resolve_language(self, language: str | None) -> str | None:
        """Return the language code for a call, or None if languages must be detected.

        Args:
            language: The call's BCP 47 tag, or None for the pipe's `language` setting.
        """
        return self.language if language is None else normalize_language_tag(language)

    def register_extensions(self) -> None:
        """Register this pipe's Doc and Span extensions."""
        raise NotImplementedError

    def get_training_inputs(self, examples: Sequence[Example]) -> Sequence[object]:
        """Return the network's inputs for the examples that have gold annotations.

        Args:
            examples: The training examples.
        """
        raise NotImplementedError

    def build_gold_tensors(self, examples: Sequence[Example], outputs: TensorDict) -> TensorDict:
        """Return the gold tensors of the objective, aligned with the network's outputs.

        Args:
            examples: The examples of a batch.
            outputs: The network's outputs for that batch.
        """
        raise NotImplementedError

    def calibrate(self, examples: Sequence[Example]) -> None:
        """Calibrate the model's probabilities.

        Args:
            examples: Held-out examples with gold annotations.
        """
        raise NotImplementedError

    def select_model_to_train(self, texts: Sequence[str]) -> None:
        """Select which model of `pretrained = "auto"` to train.

        Only the multilingual model is kept if more than 10% of `texts` need it. Otherwise both are
        kept, and the primary model is trained.

        Args:
            texts: The training texts.
        """
        if self.multilingual_shim:
            multilingual_count = sum(map(self._needs_multilingual_model, texts))
            if multilingual_count > _MAX_MULTILINGUAL_FRACTION * len(texts):
                self._set_single_network(self.multilingual_shim.network)

    def load_saved_network(self, path: Path) -> N:
        """Load the first network of this pipe's class from a saved pipeline.

        Args:
            path: The pipeline's directory.
        """
        if not Path(path, "config.cfg").is_file():
            raise InputError(f"'{path}' is not a saved pipeline: it has no 'config.cfg'.")
        for _, pipe in load_model(path).pipeline:
            if isinstance(pipe, NetworkPipe) and pipe.shim.network_class is self.shim.network_class:
                return pipe.shim.network
        raise InputError(
            f"The pipeline '{path}' has no {self.factory} with a "
            f"{self.shim.network_class.__name__}."
        )

    @limit_threads_after_fork()
    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Compute the gradients for a batch, and take an optimizer step.

        Args:
            examples: Examples whose reference Docs have gold annotations.
            drop: The encoder's dropout rate.
            sgd: The optimizer. With None, gradients accumulate and no step is taken.
            losses: Updated with the total under the pipe's name, and each term under `name/term`.
        """
        examples = list(examples)
        losses = {} if losses is None else losses
        validate_examples(examples, f"{type(self).__name__}.update")
        losses.setdefault(self.name, 0.0)
        if not (inputs := self.get_training_inputs(examples)):
            return losses
        self.prepare_training_step()
        self.shim.network.set_dropout(drop)
        outputs, backprop = self.model.begin_update(inputs)
        loss, gradients = self.get_loss(examples, outputs, losses)
        backprop(gradients)
        losses[self.name] += loss
        if sgd:
            self.finish_update(sgd)
        return losses

    def prepare_training_step(self) -> None:
        """Update the network's state before a training step. The default does nothing."""

    def get_loss(
        self,
        examples: Iterable[Example],
        scores: TensorDict,
        losses: dict[str, float] | None = None,
    ) -> tuple[float, TensorDict]:
        """Return the loss and its gradients with respect to the network's outputs.

        Args:
            examples: The examples of a batch.
            scores: The network's outputs for that batch.
            losses: Updated with each term of the loss, under `name/term`.
        """
        gold = self.build_gold_tensors(list(examples), scores)
        terms, gradients = compute_loss_and_gradients(self.objective, scores, gold)
        if losses is not None:
            for term, value in terms.items():
                losses[f"{self.name}/{term}"] = losses.get(f"{self.name}/{term}", 0.0) + value
        return sum(terms.values()), gradients

    def to_files(self) -> serialization.ModelFiles:
        """Return the name and content of each file of the serialized pipe."""
        secondary_files = multilingual.serialize_multilingual_shim(self.multilingual_shim)
        return self.shim.to_files() | secondary_files

    def load_files(self, read_file: serialization.FileReader) -> None:
        """Load the pipe from the files that `to_files` returns.

        Args:
            read_file: Returns a file's content, given its name.
        """
        self.config_error = None
        self.shim.load_files(read_file)
        self.multilingual_shim = None
        if serialization.read_format_version(read_file) >= self.min_multilingual_format:
            self.multilingual_shim = multilingual.load_multilingual_shim(self.shim, read_file)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Save the whole model, including the backbone.

        Args:
            path: The output directory.
            exclude: Ignored. It is part of spaCy's interface.
        """
        serialization.write_model_files(Path(path), self.to_files())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Load a saved model into this pipe.

        Args:
            path: A directory that `to_disk` wrote.
            exclude: Ignored. It is part of spaCy's interface.
        """
        self.load_files(serialization.make_directory_reader(Path(path)))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Serialize the whole model, including the backbone.

        Args:
            exclude: Ignored. It is part of spaCy's interface.
        """
        return srsly.msgpack_dumps(self.to_files())

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Load a serialized model into this pipe.

        Args:
            bytes_data: A result of `to_bytes`.
            exclude: Ignored. It is part of spaCy's interface.
        """
        self.load_files(srsly.msgpack_loads(bytes_data).__getitem__)
        return self

    def _select_primary_model(self) -> str:
        """Return the name of the primary pretrained model for `pretrained = "auto"`."""
        return "base"

    def _needs_multilingual_model(self, text: str) -> bool:
        """Return whether the detected language of `text` is routed to `multilingual_shim`."""
        raise NotImplementedError

    def _set_single_network(self, network: N) -> None:
        self.shim.set_network(network)
        self.multilingual_shim = None
