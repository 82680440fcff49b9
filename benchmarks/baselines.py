"""The zero-shot NLI model that users would otherwise run, in PyTorch and in ONNX int8.

Both baselines score three hypotheses for each pair, in batches that are sorted by length.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched, product
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from scipy.special import softmax
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from benchmarks.speed.timing import measure_seconds
from benchmarks.workloads import Pairs
from spacy_stance.encoder.engines.hardware import has_bf16
from spacy_stance.encoder.engines.onnx_layers import NO_TELEMETRY
from spacy_stance.environment import set_environment_defaults
from spacy_stance.files import write_atomically
from spacy_stance.records import Stance

with set_environment_defaults(**NO_TELEMETRY):
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic

MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
TEMPLATE = "The author of this text {}."
VERBS = {"favor": "supports", "against": "opposes", "neutral": "does not express an opinion about"}
INPUT_NAMES = ["input_ids", "attention_mask"]
DEFAULT_BATCH_SIZE = 24
"""Batch sizes count hypotheses, not pairs."""


class PipelineBaseline:
    """Hugging Face's `zero-shot-classification` pipeline.

    Args:
        dtype: The dtype of the weights. By default it is bfloat16 if `device` supports that.
        device: A torch device name.
    """

    def __init__(self, dtype: torch.dtype | None = None, device: str = "cpu") -> None:
        self.dtype = dtype or list_supported_dtypes(device)[-1]
        self.batch_size = DEFAULT_BATCH_SIZE
        self._classify = pipeline(
            "zero-shot-classification", MODEL, dtype=self.dtype, device=device
        )

    def predict_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[Stance]:
        """Return one prediction for each (text, target) of `pairs`, in order."""
        pairs = list(pairs)
        texts_by_target = defaultdict(list)
        for text, target in dict.fromkeys(pairs):
            texts_by_target[target].append(text)
        stances = {}
        for target, texts in texts_by_target.items():
            labels = {f"{verb} {target}": label for label, verb in VERBS.items()}
            texts.sort(key=lambda text: len(self._classify.tokenizer.tokenize(text)))
            outputs = self._classify(
                texts, list(labels), hypothesis_template=TEMPLATE, batch_size=self.batch_size
            )
            for text, output in zip(texts, outputs, strict=True):
                ranking = zip(output["labels"], output["scores"], strict=True)
                scores = {labels[hypothesis]: score for hypothesis, score in ranking}
                stances[text, target] = Stance.from_scores(target, scores)
        return [stances[pair] for pair in pairs]


class OnnxBaseline:
    """The same model with dynamic int8 quantization on ONNX Runtime. The export is cached."""

    def __init__(self) -> None:
        self.batch_size = DEFAULT_BATCH_SIZE
        self._tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self._entailment_index = AutoConfig.from_pretrained(MODEL).label2id["entailment"]
        path = cached_assets_path("spacy-stance", "benchmarks") / "baseline-int8.onnx"
        if not path.exists():
            self._export_onnx_model(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def predict_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[Stance]:
        """Return one prediction for each (text, target) of `pairs`, in order."""
        pairs = list(pairs)
        sequences = [
            self._tokenizer(text, TEMPLATE.format(f"{verb} {target}"), truncation="only_first")
            for text, target in pairs
            for verb in VERBS.values()
        ]
        order = np.argsort([len(sequence["input_ids"]) for sequence in sequences], stable=True)
        logits = np.empty(len(sequences))
        for indices in map(list, batched(order, self.batch_size, strict=False)):
            batch = self._tokenizer.pad([sequences[i] for i in indices], return_tensors="np")
            [outputs] = self._session.run(None, {name: batch[name] for name in INPUT_NAMES})
            logits[indices] = outputs[:, self._entailment_index]
        probabilities = softmax(logits.reshape(-1, len(VERBS)), axis=1).tolist()
        return [
            Stance.from_scores(target, dict(zip(VERBS, scores, strict=True)))
            for (_, target), scores in zip(pairs, probabilities, strict=True)
        ]

    def _export_onnx_model(self, path: Path) -> None:
        model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32)
        example = self._tokenizer(["Coal is dirty.", "No."], padding=True, return_tensors="pt")
        with tempfile.TemporaryDirectory() as directory, write_atomically(path) as temporary_path:
            fp32_path = Path(directory, "fp32.onnx")
            torch.onnx.export(
                model.eval(),
                tuple(example[name] for name in INPUT_NAMES),
                fp32_path,
                input_names=INPUT_NAMES,
                dynamic_axes={name: {0: "batch", 1: "tokens"} for name in INPUT_NAMES},
                dynamo=False,  # The TorchDynamo exporter takes minutes.
            )
            # Seven bits keep AVX2's integer product from saturating.
            quantize_dynamic(
                fp32_path,
                temporary_path,
                op_types_to_quantize=["MatMul"],
                per_channel=True,
                reduce_range=True,
                weight_type=QuantType.QInt8,
            )


def list_supported_dtypes(device: str = "cpu") -> list[torch.dtype]:
    """Return float32, followed by bfloat16 if `device` supports it natively."""
    return [torch.float32, torch.bfloat16] if has_bf16(torch.device(device)) else [torch.float32]


def select_fastest_baseline[B: (PipelineBaseline, OnnxBaseline)](
    baselines: Sequence[B], batch_sizes: Sequence[int], pairs: Pairs
) -> B:
    """Return the fastest baseline, with `batch_size` set to its fastest value.

    Args:
        baselines: The candidates.
        batch_sizes: The batch sizes to try with each candidate.
        pairs: The pairs to time.
    """
    seconds = {}
    for baseline, batch_size in product(baselines, batch_sizes):
        baseline.batch_size = batch_size
        baseline.predict_pairs(pairs[:2])
        seconds[baseline, batch_size] = measure_seconds(baseline.predict_pairs, pairs)
    fastest, batch_size = min(seconds, key=seconds.__getitem__)
    fastest.batch_size = batch_size
    return fastest
