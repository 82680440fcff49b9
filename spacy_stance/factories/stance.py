"""Registers the stance detector, and its architecture, objective and scorer."""

from collections.abc import Callable
from typing import Literal

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.util import registry
from thinc.api import Model

from spacy_stance.factories.pipes import LOADING_DEFAULTS, make_pipe
from spacy_stance.records import (
    Device,
    GraphBackend,
    GraphType,
    Precision,
    Preprocessing,
    StanceModel,
    TuningMode,
)


@Language.factory(
    "stance_detector",
    assigns=["doc._.stances"],
    default_config={
        "targets": [],
        "early_exit": True,
        "graph_backend": "auto",
        "pretrained": "auto",
        "language": None,
        **LOADING_DEFAULTS,
        "model": {"@architectures": "spacy_stance.JointCL.v1"},
        "objective": {"@losses": "spacy_stance.JointCLObjective.v1"},
        "scorer": {"@scorers": "spacy_stance.stance_scorer.v1"},
    },
    default_score_weights={
        "stance_macro_f": 1.0,
        "stance_accuracy": 0.0,
        "stance_f_per_label": None,
    },
)
def make_stance_detector(
    nlp: Language,
    name: str,
    targets: list[str],
    early_exit: bool,
    graph_backend: GraphBackend,
    pretrained: StanceModel | None,
    language: str | None,
    backbone: str | None,
    precision: Precision,
    device: Device | None,
    model: Model,
    objective: Callable,
    scorer: Callable | None,
) -> TrainablePipe:
    """Create a `StanceDetector`.

    Args:
        nlp: The pipeline.
        name: The component's name in the pipeline.
        targets: The targets to predict for every Doc.
        early_exit: Whether unrelated and confident pairs skip the encoder's upper layers.
        graph_backend: The implementation of the prototype graph in training.
        pretrained: The name of the pretrained model, or None for an untrained model.
        language: The BCP 47 tag of every text, or None to detect each text's language.
        backbone: A local directory with the pretrained model's backbone, or None to download it.
        precision: The number format for inference.
        device: The torch device, or None to follow `spacy.require_gpu`.
        model: The thinc model. A non-default architecture replaces the pretrained model.
        objective: The loss function.
        scorer: The function that scores a list of examples, or None.
    """
    from spacy_stance.pipeline.stance.detector import StanceDetector

    return make_pipe(
        StanceDetector,
        nlp,
        name,
        model,
        make_jointcl(),
        pretrained,
        targets=targets,
        early_exit=early_exit,
        graph_backend=graph_backend,
        language=language,
        backbone=backbone,
        precision=precision,
        device=device,
        objective=objective,
        scorer=scorer,
    )


@registry.architectures("spacy_stance.JointCL.v1")
def make_jointcl(
    encoder: str | None = None,
    layers: int | None = None,
    frozen_layers: int = 0,
    tune: TuningMode = "adapter",
    rank: int = 16,
    train_embeddings: bool = False,
    encoding: Literal["read-once", "pair"] = "read-once",
    cue: str = "I support",
    template: str = "{}",
    prototypes: int = 100,
    graph_width: int = 128,
    graph: GraphType = "paper",
    graph_heads: int = 1,
    label_prototypes: bool = False,
    head_rate: float = 4.0,
    preprocessing: Preprocessing = 1,
) -> Model:
    """Create the JointCL model.

    Args:
        encoder: The backbone's Hub name or directory, or None for the default.
        layers: The number of lowest encoder layers to keep, or None for all.
        frozen_layers: The number of lowest encoder layers that are not trained.
        tune: "adapter" trains LoRA matrices, biases and layer norms. "all" trains every layer, and
            "none" trains only the head.
        rank: The LoRA rank.
        train_embeddings: Whether the embedding tables are trained.
        encoding: "read-once" encodes a text once for all targets. "pair" is the paper's encoding.
        cue: The words that are inserted once after the text.
        template: The words around each target, with "{}" for the target.
        prototypes: The number of prototypes, k in the paper. 0 disables the graph.
        graph_width: The size of the graph representation z.
        graph: The attention function: "paper" (graph attention, GAT), "dot" or "cosine".
        graph_heads: The number of attention heads for "dot" and "cosine".
        label_prototypes: Whether prototypes are fitted separately for each predicted label.
        head_rate: The head's learning rate, as a multiple of the encoder's.
        preprocessing: The version of the text preprocessing, or 0 for none.
    """
    from spacy_stance.models.shim import build_thinc_model
    from spacy_stance.models.stance.network import StanceNetwork

    settings = {
        "encoder": encoder,
        "layers": layers,
        "frozen_layers": frozen_layers,
        "tune": tune,
        "rank": rank,
        "train_embeddings": train_embeddings,
        "encoding": encoding,
        "cue": cue,
        "template": template,
        "prototypes": prototypes,
        "graph_width": graph_width,
        "graph": graph,
        "graph_heads": graph_heads,
        "label_prototypes": label_prototypes,
        "preprocessing": preprocessing,
        "normalised": True,
        "relevance": False,  # Set by `initialize` if the training data has relevance labels.
    }
    return build_thinc_model("jointcl", StanceNetwork, settings, head_rate=head_rate)


@registry.losses("spacy_stance.JointCLObjective.v1")
def make_jointcl_objective(
    class_weight: float = 0.8,
    stance_weight: float = 0.1,
    graph_weight: float = 0.1,
    l2: float = 1e-5,
    stance_temperature: float = 0.2,
    graph_temperature: float = 0.07,
    contrast: Literal["attention", "instance-attention", "graph", "hidden"] = "attention",
) -> Callable:
    """Create JointCL's objective. The defaults follow the paper, except where noted.

    Args:
        class_weight: γc, the weight of the cross-entropy loss.
        stance_weight: γs, the weight of the stance contrastive loss. The paper uses 1.
        graph_weight: γg, the weight of the graph contrastive loss.
        l2: λ, the weight of the L2 penalty on the trained parameters.
        stance_temperature: τs, the stance contrastive loss's temperature. The paper uses 0.07.
        graph_temperature: τg, the graph contrastive loss's temperature.
        contrast: The output that the graph contrastive loss compares.
    """
    from spacy_stance.models.stance.objective import JointCLObjective

    return JointCLObjective(
        class_weight=class_weight,
        stance_weight=stance_weight,
        graph_weight=graph_weight,
        l2=l2,
        stance_temperature=stance_temperature,
        graph_temperature=graph_temperature,
        contrast=contrast,
    )


@registry.scorers("spacy_stance.stance_scorer.v1")
def make_stance_scorer() -> Callable:
    """Create the stance scorer."""
    from spacy_stance.pipeline.stance.scorer import score_stances

    return score_stances
