"""Load a model by name onto a device, and predict with the settings of an earlier job."""

import gc
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args
from weakref import WeakSet

from spacy_stance.errors import InputError, ModelError
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.records import DEFAULT_RATER, Device, HumorModel, Stance, StanceModel
from spacy_stance.text.language import normalize_language_tag

if TYPE_CHECKING:
    from spacy.language import Language

    from spacy_stance.jobs.metadata import Metadata
    from spacy_stance.pipeline.humor.rater import HumorRater
    from spacy_stance.pipeline.stance.detector import StanceDetector


PRETRAINED_DETECTORS = get_args(StanceModel)
PRETRAINED_RATERS = get_args(HumorModel)
DETECTOR_FACTORY = "stance_detector"
RATER_FACTORY = "humor_rater"
PRETRAINED_NAMES = {DETECTOR_FACTORY: PRETRAINED_DETECTORS, RATER_FACTORY: PRETRAINED_RATERS}
DEVICES = get_args(Device)
DEFAULT_DEVICE: Device = "auto"
DEFAULT_MODEL = "auto"
MULTILINGUAL_HINT = "For other languages, use `model='auto'`."
FIRST_CHUNK_SIZE = 32
"""The number of texts that are predicted before the first progress update."""
_LOADED_PIPELINES: WeakSet[Language] = WeakSet()
"""The pipelines from `load_pipeline` that have not been garbage-collected."""


def load_model(
    model: str | Path = DEFAULT_MODEL,
    humor: bool = False,
    stance: bool = True,
    device: str = DEFAULT_DEVICE,
    language: str | None = None,
) -> Predictor:
    """Load the pipes that a command needs.

    Args:
        model: A pretrained model's name, a pipeline directory, or an installed pipeline's name.
        humor: Also load a rater: the pipeline's rater, or else a pretrained rater.
        stance: Load a stance detector. If False, `model` names a rater.
        device: `auto`, `cpu`, `cuda` or `mps`.
        language: The language code of every text. By default it is detected per text.
    """
    factory = DETECTOR_FACTORY if stance else RATER_FACTORY
    language = None if language is None else normalize_language_tag(language)
    name = resolve_model_name(model, factory)
    nlp = load_pipeline(name, factory, device=device)
    pipe = find_pipe(nlp, factory)
    if pipe is None:
        names = ", ".join(PRETRAINED_NAMES[factory])
        raise ModelError(
            f"The pipeline {name} has no {factory} component. "
            f"Use a pipeline that has one, or one of: {names}."
        )
    if not stance:
        rater = cast("HumorRater", pipe)
        return Predictor(name, nlp, None, rater, language=language or rater.language)
    detector = cast("StanceDetector", pipe)
    predictor = Predictor(
        name,
        nlp,
        detector,
        early_exit=detector.early_exit,
        is_adapted=detector.is_adapted,
        language=language or detector.language,
    )
    return add_rater(predictor, device) if humor else predictor


def add_rater(predictor: Predictor, device: str) -> Predictor:
    """Return a copy of `predictor` with its pipeline's rater, or else with a pretrained rater.

    Args:
        predictor: A predictor that has a stance detector.
        device: The device for a pretrained rater.
    """
    rater = find_pipe(predictor.nlp, RATER_FACTORY)
    if rater is None:
        pretrained = "fast" if predictor.name == "fast" else DEFAULT_RATER
        config = {"pretrained": pretrained, "device": device}
        rater = predictor.nlp.add_pipe(RATER_FACTORY, config=config)
    return replace(predictor, humor_pipe=cast("HumorRater", rater))


def resolve_model_name(model: str | Path, factory: str = DETECTOR_FACTORY) -> str:
    """Return the name that loads `model` from any working directory.

    Args:
        model: A string is tried as a pretrained name, a directory, then an installed pipeline.
        factory: The pipe factory whose pretrained names apply.
    """
    if model in PRETRAINED_NAMES[factory]:
        return str(model)
    if not (Path(model) / "config.cfg").is_file() and isinstance(model, str):
        package = model.replace("-", "_")
        if package in entry_points(group="spacy_models").names:
            return package
    return str(Path(model).resolve())


def check_model_name(
    model: str | Path, factory: str = DETECTOR_FACTORY, parameter: str = "model"
) -> None:
    """Raise a `ModelError` if `model` does not exist. Nothing is loaded.

    Args:
        model: A pretrained model's name, a pipeline directory, or an installed pipeline's name.
        factory: The pipe factory whose pretrained names apply.
        parameter: The name of the caller's parameter, for the error message.
    """
    path = Path(resolve_model_name(model, factory))
    if path.is_absolute() and not (path / "config.cfg").is_file():
        raise ModelError(
            f"There is no saved pipeline at {path}. Give `{parameter}` as "
            f"{', '.join(PRETRAINED_NAMES[factory])}, a directory that has a config.cfg, "
            "or the name of an installed pipeline."
        )


def find_pipe(nlp: Language, factory: str) -> object | None:
    """Return the first enabled pipe in `nlp` that `factory` created, or None.

    Args:
        nlp: The pipeline to search.
        factory: The registered name of the factory.
    """
    names = (name for name in nlp.pipe_names if nlp.pipe_factories[name] == factory)
    return next(map(nlp.get_pipe, names), None)


def ask_as_recorded(
    model: Predictor,
    record: Metadata | dict[str, Any],
    pairs: Iterable[tuple[str, str]],
    abouts: Sequence[str | None] | None = None,
    language: str | None = None,
) -> list[Stance]:
    """Predict with an earlier job's paraphrases, context, language and early-exit setting.

    The stance of a text in an unsupported language has a `skip_reason`.

    Args:
        model: The predictor.
        record: The job's metadata, or the parsed metadata file. If empty, the defaults apply.
        pairs: (text, target) tuples. Targets are matched to the job's targets, ignoring case and
            whitespace.
        abouts: The context of each pair. The default is the job's `about`.
        language: The language code of the texts. By default it is detected per text.
    """
    from spacy_stance.jobs.metadata import parse_metadata  # Too slow to import for `--help`.

    metadata = parse_metadata(record, "`record`")
    pairs = list(pairs)
    if abouts is None:
        abouts = [metadata.about] * len(pairs)
    paraphrases = {target: metadata.get_paraphrases(target) for target in {t for _, t in pairs}}
    early_exit = model.early_exit if metadata.early_exit is None else metadata.early_exit
    predictor = replace(
        model,
        paraphrases=paraphrases,
        early_exit=early_exit,
        language=language or model.language or metadata.language,
        default_language=metadata.default_language,
    )
    indices_by_language = defaultdict(list)
    for index, ((text, _), context) in enumerate(zip(pairs, abouts, strict=True)):
        indices_by_language[predictor.detect_language(text, context)].append(index)
    stances: dict[int, Stance] = {}
    for code, indices in indices_by_language.items():
        group = [pairs[i] for i in indices], [abouts[i] for i in indices]
        stances.update(zip(indices, predictor.predict_stances(*group, code), strict=True))
    return [stances[index] for index in range(len(pairs))]


def load_pipeline(
    name: str, pipe: str = DETECTOR_FACTORY, *, device: str | None = None, **config: object
) -> Language:
    """Return the spaCy pipeline that `load_model` wraps.

    Args:
        name: A pretrained model's name, a pipeline directory, or an installed pipeline's name.
        pipe: The factory of the pipe that is needed.
        device: Overrides the device of all of this package's pipes. It is not saved with the
            pipeline.
        **config: Settings for `pipe`.
    """
    check_model_name(name, pipe)
    name = resolve_model_name(name, pipe)
    import spacy

    if _LOADED_PIPELINES:
        # A pipeline and its vocab refer to each other, so an unused pipeline holds a gigabyte
        # until the cyclic garbage collector runs, which may be many calls later.
        gc.collect()
    settings: dict[str, dict[str, object]] = {factory: {} for factory in PRETRAINED_NAMES}
    if device is not None:
        check_device(device)
        settings = {factory: {"device": device} for factory in PRETRAINED_NAMES}
    settings[pipe] |= config
    if name in PRETRAINED_NAMES[pipe]:
        nlp = spacy.blank("en")
        nlp.add_pipe(pipe, config={"pretrained": name} | settings[pipe])
    else:
        nlp = _load_saved_pipeline(name, settings)
    if device is not None:
        _clear_device_setting(nlp)
    _LOADED_PIPELINES.add(nlp)
    return nlp


def check_device_name(name: str) -> Device:
    """Return `name`, or raise an `InputError` if it is not in `DEVICES`."""
    if name not in DEVICES:
        raise InputError(f"`device` cannot be {name!r}. Use one of: {', '.join(DEVICES)}.")
    return cast(Device, name)


def check_device(name: str) -> None:
    """Raise an `InputError` if the device `name` is not available on this machine."""
    from spacy_stance.encoder.engines.hardware import resolve_device

    resolve_device(check_device_name(name))


def _load_saved_pipeline(name: str, settings: Mapping[str, Mapping[str, object]]) -> Language:
    """Load a directory or a package, overriding each pipe's config with `settings[factory]`."""
    import spacy

    try:
        directory = Path(name) if Path(name).is_absolute() else _get_package_directory(name)
        pipes = spacy.util.load_config(directory / "config.cfg").get("components", {})
        overrides = {
            f"components.{pipe_name}.{key}": value
            for pipe_name, pipe_config in pipes.items()
            for key, value in settings.get(pipe_config.get("factory"), {}).items()
        }
        return spacy.load(directory, config=overrides)
    except (OSError, ValueError, ImportError) as error:
        raise ModelError(f"The pipeline {name} cannot be loaded: {error}") from error


def _get_package_directory(package: str) -> Path:
    """Import a pipeline package, which registers its custom code, and return its data directory."""
    from spacy.util import get_model_meta, get_package_path

    package_path = get_package_path(package)
    meta = get_model_meta(package_path)
    return package_path / f"{meta['lang']}_{meta['name']}-{meta['version']}"


def _clear_device_setting(nlp: Language) -> None:
    """Unset `device` in the config only, so that a saved copy loads without that device."""
    for name in nlp.component_names:
        if nlp.get_pipe_meta(name).factory in PRETRAINED_NAMES:
            nlp.get_pipe_config(name)["device"] = None
