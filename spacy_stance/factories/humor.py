"""Registers the humor rater, and its architectures, objective and scorer."""

from collections.abc import Callable
from typing import Any, Literal

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.util import registry
from thinc.api import Model

from spacy_stance.factories.pipes import LOADING_DEFAULTS, make_pipe
from spacy_stance.records import (
    DEFAULT_RATER,
    Device,
    HumorModel,
    Precision,
    Preprocessing,
    TuningMode,
)


@Language.factory(
    "humor_rater",
    assigns=["doc._.humor", "doc._.humor_scores"],
    default_config={
        "pretrained": DEFAULT_RATER,
        "evidence": False,
        "language": None,
        **LOADING_DEFAULTS,
        "model": {"@architectures": "spacy_stance.AMTLHumor.v1"},
        "objective": {"@losses": "spacy_stance.AMTLObjective.v1"},
        "scorer": {"@scorers": "spacy_stance.humor_scorer.v1"},
    },
    default_score_weights={
        "humor_f": 1.0,
        "humor_accuracy": 0.0,
        "humor_rating_rmse": 0.0,
        "humor_controversy_auc": 0.0,
        "humor_offense_rmse": 0.0,
    },
)
def make_humor_rater(
    nlp: Language,
    name: str,
    pretrained: HumorModel | None,
    evidence: bool,
    language: str | None,
    backbone: str | None,
    precision: Precision,
    device: Device | None,
    model: Model,
    objective: Callable,
    scorer: Callable | None,
) -> TrainablePipe:
    """Create a `HumorRater`, or a `ListeningRater` if `model` has a listener layer.

    Args:
        nlp: The pipeline.
        name: The component's name in the pipeline.
        pretrained: The name of the pretrained model, or None for an untrained model.
        evidence: Whether each result includes the text spans that are evidence for its scores.
        language: The BCP 47 tag of every text, or None to detect each text's language.
        backbone: A local directory with the pretrained model's backbone, or None to download it.
        precision: The number format for inference.
        device: The torch device, or None to follow `spacy.require_gpu`.
        model: The thinc model. A non-default architecture replaces the pretrained model.
        objective: The loss function.
        scorer: The function that scores a list of examples, or None.
    """
    from spacy_stance.pipeline.humor.listener import ListenerRater
    from spacy_stance.pipeline.humor.rater import HumorRater

    rater = make_pipe(
        ListenerRater if model.layers else HumorRater,
        nlp,
        name,
        model,
        make_amtl_humor(),
        pretrained,
        language=language,
        backbone=backbone,
        precision=precision,
        device=device,
        objective=objective,
        scorer=scorer,
    )
    rater.evidence = evidence
    return rater


@registry.architectures("spacy_stance.AMTLHumor.v1")
def make_amtl_humor(
    encoder: str | None = None,
    layers: int | None = None,
    rank: int = 16,
    head: dict[str, Any] | None = None,
    head_rate: float = 2.0,
    frozen_layers: int = 0,
    tune: TuningMode = "adapter",
    preprocessing: Preprocessing = 1,
) -> Model:
    """Create the AMTL-Humor model.

    Args:
        encoder: The backbone's Hub name or directory, or None for the default.
        layers: The number of lowest encoder layers to keep, or None for all.
        rank: The LoRA rank.
        head: The settings from `spacy_stance.AMTLHead.v1`, or None for its defaults.
        head_rate: The head's learning rate, as a multiple of the encoder's.
        frozen_layers: The number of lowest encoder layers that are not trained.
        tune: "adapter" trains LoRA matrices, biases and layer norms. "all" trains every layer, and
            "none" trains only the head.
        preprocessing: The version of the text preprocessing, or 0 for none.
    """
    from spacy_stance.models.humor.network import HumorNetwork
    from spacy_stance.models.shim import build_thinc_model

    settings = {
        "encoder": encoder,
        "layers": layers,
        "frozen_layers": frozen_layers,
        "tune": tune,
        "rank": rank,
        "train_embeddings": False,
        "preprocessing": preprocessing,
        "heads": [head or make_amtl_head()],
    }
    return build_thinc_model("amtl_humor", HumorNetwork, settings, head_rate=head_rate)


@registry.architectures("spacy_stance.AMTLEnsemble.v1")
def make_amtl_ensemble() -> Model:
    """Create an empty ensemble. `initialize` loads its encoder and heads from `members`."""
    from spacy_stance.models.humor.network import HumorNetwork
    from spacy_stance.models.shim import build_thinc_model

    return build_thinc_model("amtl_ensemble", HumorNetwork, {"heads": []}, head_rate=0.0)


@registry.architectures("spacy_stance.AMTLListener.v1")
def make_amtl_listener(
    tok2vec: Model, head: dict[str, Any] | None = None, head_rate: float = 20.0
) -> Model:
    """Create AMTL-Humor's head on a shared transformer.

    Args:
        tok2vec: A `TransformerListener` from spacy-transformers.
        head: The settings from `spacy_stance.AMTLHead.v1`, or None for its defaults.
        head_rate: The head's learning rate, as a multiple of the optimizer's.
    """
    from spacy_stance.models.humor.listener import build_listener_model

    return build_listener_model(tok2vec, {"heads": [head or make_amtl_head()]}, head_rate=head_rate)


@registry.misc("spacy_stance.AMTLHead.v1")
def make_amtl_head(
    projection: int = 128,
    hidden: int = 32,
    capsules: bool = True,
    primary_filters: int = 4,
    primary_kernel: int = 3,
    conv_filters: int = 4,
    conv_kernel: int = 3,
    dense_capsules: int = 4,
    capsule_size: int = 8,
    routing: int = 3,
    features: int = 64,
    skip: bool = True,
    bounded: bool = True,
    humor_twice: bool = False,
    dropout: float = 0.0,
) -> dict[str, Any]:
    """Return the settings of a head. The defaults match the pretrained models.

    Args:
        projection: The size to which token vectors are projected, or 0 for no projection.
        hidden: The hidden size of each BiLSTM direction.
        capsules: Whether each branch has capsule layers.
        primary_filters: The number of primary capsule filters.
        primary_kernel: The kernel size of the primary capsules.
        conv_filters: The number of convolutional capsule filters.
        conv_kernel: The kernel size of the convolutional capsules.
        dense_capsules: The number of dense capsules.
        capsule_size: The dimension of a capsule.
        routing: The number of dynamic routing iterations.
        features: The size of each branch's feature vector.
        skip: Whether the mean token vector is also an input of each dense layer.
        bounded: Whether a sigmoid bounds the ratings to the range 0 to 5.
        humor_twice: Whether the controversy branch is a second humor classifier.
        dropout: The head's dropout rate.
    """
    return dict(locals())


@registry.losses("spacy_stance.AMTLObjective.v1")
def make_amtl_objective(
    humor_weight: float = 1.0,
    rating_weight: float = 1.0,
    controversy_weight: float = 0.2,
    offense_weight: float = 1.0,
    adversarial_weight: float = 0.05,
    orthogonality_weight: float = 0.01,
    fill_missing: bool = False,
    offense_loss: Literal["squared", "divergence"] = "squared",
    category_weight: float = 0.5,
) -> Callable:
    """Create AMTL-Humor's objective.

    Args:
        humor_weight: The weight of the humor classification loss.
        rating_weight: The weight of the rating loss.
        controversy_weight: The weight of the controversy loss.
        offense_weight: The weight of the offense loss.
        adversarial_weight: λ, the weight of the adversarial loss.
        orthogonality_weight: γ, the weight of the orthogonality loss.
        fill_missing: Whether a non-humorous text's missing labels count as 0. If False, they are
            excluded from the loss.
        offense_loss: "squared" for the paper's squared error, or "divergence", which requires a
            head with `bounded=True`.
        category_weight: The weight of each abuse category's loss, if the model has categories.
    """
    from spacy_stance.models.humor.objective import AMTLObjective

    return AMTLObjective(
        task_weights=(humor_weight, rating_weight, controversy_weight, offense_weight),
        adversarial_weight=adversarial_weight,
        orthogonality_weight=orthogonality_weight,
        fill_missing=fill_missing,
        offense_loss=offense_loss,
        category_weight=category_weight,
    )


@registry.scorers("spacy_stance.humor_scorer.v1")
def make_humor_scorer() -> Callable:
    """Create the humor scorer."""
    from spacy_stance.pipeline.humor.scorer import score_humor

    return score_humor
