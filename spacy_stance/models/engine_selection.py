"""Selects a network's inference engine. int8 and fp16 are used only if they agree with fp32."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from spacy_stance.encoder.delayed_message import print_message_after_delay
from spacy_stance.encoder.engines import int8
from spacy_stance.encoder.engines.calibration import ActivationPeaks, CalibrationEngine
from spacy_stance.encoder.engines.engine import Engine
from spacy_stance.encoder.engines.floating_point import build_float_engine
from spacy_stance.encoder.engines.hardware import select_precision
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.encoder.interface import Encoder
from spacy_stance.files import write_atomically
from spacy_stance.models.pretrained import find_int8_calibration
from spacy_stance.records import Precision

ProbeFunction = Callable[[Engine, Sequence[str]], np.ndarray]
"""Maps an engine and the probe texts to (predictions, classes) probabilities."""

MIN_AGREEMENT = 0.98
"""The minimum probability overlap with fp32 for a lower precision to be used."""
_PROBE_TEXTS_PATH = Path(__file__).with_name("probe.txt")


class _Int8RejectedError(Exception):
    """Raised when the agreement between int8 and fp32 is below `MIN_AGREEMENT`."""


def select_engine(
    encoder: Encoder,
    precision: Precision,
    *,
    model_id: str,
    probe: ProbeFunction,
    is_training: bool,
) -> Engine:
    """Return an engine in `precision`, or in fp32 with a warning if `precision` is unusable.

    Args:
        encoder: The encoder to run.
        precision: The number format. "auto" selects the fastest format for the encoder's device.
        model_id: The id of the weights, which is the cache key of the int8 export.
        probe: The function that predicts with the encoder's network.
        is_training: Whether the weights are still changing. "auto" then excludes int8.
    """
    if precision == "auto":
        can_export = isinstance(encoder, FastEncoder) and not is_training
        precision = select_precision(encoder.device, can_export=can_export)
    if precision == "fp16":
        return _create_verified_fp16_engine(encoder, probe)
    if precision != "int8":
        return build_float_engine(encoder, precision)
    try:
        if isinstance(encoder, FastEncoder) and encoder.device.type == "cpu":
            return int8.build_int8_engine(encoder, _ensure_int8_export(encoder, model_id, probe))
        reason = "only BERT, RoBERTa and DeBERTa-v3 run in int8, and only on a CPU"
    except _Int8RejectedError:
        reason = "int8 would change this model's predictions"
    except OSError as error:
        reason = f"int8 cannot be cached ({error}). Set HF_ASSETS_CACHE to a writable directory"
    except Exception as error:  # ONNX Runtime's errors have no common base class.
        reason = f"the export to int8 failed ({type(error).__name__})"
    return _fall_back_to_fp32(encoder, reason)


def compute_probability_overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean overlap of two sets of distributions: 1 − total variation distance.

    Args:
        first: (N, classes) probabilities.
        second: (N, classes) probabilities for the same inputs.
    """
    return float(np.minimum(first, second).sum(1).mean())


def calibrate_and_export_encoder(
    encoder: FastEncoder, probe: ProbeFunction, directory: Path
) -> ActivationPeaks | None:
    """Calibrate int8 on the probe texts, export it, and compare its predictions with fp32's.

    Args:
        encoder: The encoder to export.
        probe: The function that predicts with the encoder's network.
        directory: The directory to create for the export.

    Returns:
        The calibration, or None if the agreement is below `MIN_AGREEMENT`.
    """
    from spacy_stance.encoder.engines.onnx_export import export_layers

    engine = CalibrationEngine(encoder)
    expected = probe(engine, _read_probe_texts())
    peaks = engine.get_activation_absmax()
    export_layers(encoder, peaks, directory)
    predicted = probe(int8.build_int8_engine(encoder, directory), _read_probe_texts())
    return peaks if compute_probability_overlap(predicted, expected) >= MIN_AGREEMENT else None


def _fall_back_to_fp32(encoder: Encoder, reason: str) -> Engine:
    warnings.warn(f"Running in fp32, which is slower, since {reason}.", stacklevel=3)
    return build_float_engine(encoder, "fp32")


def _read_probe_texts() -> list[str]:
    return _PROBE_TEXTS_PATH.read_text("utf-8").splitlines()


def _create_verified_fp16_engine(encoder: Encoder, probe: ProbeFunction) -> Engine:
    """Return an fp16 engine if its predictions agree with fp32's, or else an fp32 engine.

    fp16 overflows above 65,504. The predictions are then NaN, which also fails the comparison.
    """
    expected = probe(build_float_engine(encoder, "fp32"), _read_probe_texts())
    engine = build_float_engine(encoder, "fp16")
    if compute_probability_overlap(probe(engine, _read_probe_texts()), expected) >= MIN_AGREEMENT:
        return engine
    return _fall_back_to_fp32(encoder, "fp16 would change this model's predictions")


def _ensure_int8_export(encoder: FastEncoder, model_id: str, probe: ProbeFunction) -> Path:
    """Return the int8 export's directory, after writing the export if it is missing or corrupt."""
    directory = int8.get_export_directory(model_id)
    rejection_marker = directory.with_suffix(".rejected")

    def needs_export() -> bool:
        return not rejection_marker.exists() and not int8.is_export_intact(directory)

    if needs_export():
        with print_message_after_delay("Waiting for another process to convert the model to int8."):
            lock = FileLock(directory.with_suffix(".lock")).acquire()
        with lock, print_message_after_delay("Converting the model to int8. This happens once."):
            if (
                needs_export()
            ):  # Another process may have written the export during the wait for the lock.
                _export_int8(encoder, model_id, probe, directory)
    if rejection_marker.exists():
        raise _Int8RejectedError
    int8.mark_export_used(directory)
    return directory


def _export_int8(
    encoder: FastEncoder, model_id: str, probe: ProbeFunction, directory: Path
) -> None:
    from spacy_stance.encoder.engines.onnx_export import export_layers

    with write_atomically(directory) as temporary_path:
        if (peaks := find_int8_calibration(model_id)) is not None:
            export_layers(encoder, peaks, temporary_path)
        elif calibrate_and_export_encoder(encoder, probe, temporary_path) is None:
            directory.with_suffix(".rejected").touch()
            raise _Int8RejectedError
        int8.write_export_checksum(temporary_path)
