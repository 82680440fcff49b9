"""Shared fixtures: tiny random encoders, and pipelines trained on synthetic sentences."""

import gc
import json
import os
import string
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pytest
import spacy
import tokenizers
import torch
from hypothesis import settings
from safetensors.torch import save_file
from spacy.lang.en import English
from spacy.training import Example
from spacy.util import load_config
from thinc.api import Adam, fix_random_seed

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.encoder.engines.hardware import select_precision
from spacy_stance.records import StanceRow
from spacy_stance.training.corpus import (
    group_gold_stances,
    make_humor_docs,
    make_stance_docs,
    write_rows,
)

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that tests start
# The rules for contractions take three quarters of the time to create or load an English pipeline.
# Models read a Doc's text and not its tokens, and the rules that affect sentence splitting remain.
English.Defaults.tokenizer_exceptions = {
    text: tokens
    for text, tokens in English.Defaults.tokenizer_exceptions.items()
    if len(tokens) == 1 or "." in text
}

HEAD_CONFIG = {"@misc": "spacy_stance.AMTLHead.v1", "projection": 8, "hidden": 4, "features": 16}
TOPICS = ["coal", "wind", "tea", "rain"]
WORDS = [*TOPICS, "love", "hate", "support", "we", "the", "is", "here", "today", "lol"]
SLOW_TEST_PATHS = (
    "tests/workflows/",
    "tests/analysis/test_training.py",
    "tests/jobs/test_processes.py",
    "tests/training/test_trainer.py",
)


def pytest_collection_modifyitems(items):
    """Run the slowest files first, so that no xdist worker is idle for long at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_TEST_PATHS))


def pytest_collection_finish():
    gc.freeze()  # otherwise each garbage collection traverses every imported object


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="module")
def no_export():
    """Make the "auto" precision select fp32 in place of int8.

    Outputs that the docs print then do not depend on quantization, and the tests write no ONNX
    export of a pretrained model to the user's cache.
    """

    def select_float_precision(device, can_export):
        return select_precision(device, can_export=False)

    with patch("spacy_stance.models.engine_selection.select_precision", select_float_precision):
        yield


@pytest.fixture(scope="session")
def make_backbone(tmp_path_factory):
    """A factory that saves a random `transformers` model, and returns its directory and itself."""

    def save_backbone(model_type, **sizes):
        from transformers import AutoConfig, AutoModel

        directory = tmp_path_factory.mktemp(model_type)
        tokenizer = make_tokenizer()
        tokenizer.save(str(directory / "tokenizer.json"))
        config = AutoConfig.for_model(model_type, **get_tiny_sizes(tokenizer) | sizes)
        torch.manual_seed(0)
        model = AutoModel.from_config(config).eval()
        model.save_pretrained(directory)
        return directory, model

    return save_backbone


@pytest.fixture(scope="session")
def deberta_sizes():
    """The DeBERTa-v3 settings, with so few buckets that distant positions share one."""
    return {
        "relative_attention": True,
        "share_att_key": True,
        "position_biased_input": False,
        "norm_rel_ebd": "layer_norm",
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 16,
        "type_vocab_size": 0,
    }


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """The directory of a random BERT with a maximum length of 128 tokens."""
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def rows():
    """Rows where "love" is favor and "hate" is against, and the target "rain" is neutral."""
    verbs = {"love": "favor", "hate": "against"}
    return [
        StanceRow(f"we {verb} {topic}{ending}", target, "neutral" if target == "rain" else label)
        for (verb, label), topic, ending in product(verbs.items(), TOPICS[:3], ["", " today."])
        for target in (topic, "rain")
    ]


@pytest.fixture(scope="session")
def new_pipeline(backbone, rows):
    """A factory that returns an initialized stance pipeline and its training examples."""

    def create_pipeline(rows=rows, config=(), **model):
        fix_random_seed(0)
        nlp = spacy.blank("en")
        model = {"encoder": str(backbone), "rank": 4, "prototypes": 4, "graph_width": 8} | model
        nlp.add_pipe(
            "stance_detector", config={"model": model, "precision": "fp32", **dict(config)}
        )
        examples = [
            Example(nlp.make_doc(doc.text), doc)
            for doc in make_stance_docs(group_gold_stances(rows))
        ]
        nlp.initialize(lambda: examples)
        return nlp, examples

    return create_pipeline


@pytest.fixture(scope="session")
def stance_model(new_pipeline, tmp_path_factory):
    """The directory of a pipeline that was trained on `rows`."""
    nlp, examples = new_pipeline()
    optimizer = Adam(0.01)
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    directory = tmp_path_factory.mktemp("stance_model")
    nlp.to_disk(directory)
    return directory


@pytest.fixture(scope="session")
def humor_rows():
    """Rows where a text with "tea" is humorous, and a text with "hate" is offensive."""
    joke = {"is_humor": 1.0, "rating": 3.0, "controversy": 1.0}
    return [
        HumorRow(
            f"we {verb} {topic}{ending}",
            (joke if topic == "tea" else {"is_humor": 0.0}) | {"offense": 4.0 * (verb == "hate")},
        )
        for verb, topic, ending in product(["love", "hate"], ["tea", "coal"], ["", ".", " today."])
    ]


@pytest.fixture(scope="session")
def humor_examples(humor_rows):
    """A factory that converts humor rows to examples for a pipeline."""
    return lambda nlp, rows=humor_rows: [
        Example(nlp.make_doc(doc.text), doc) for doc in make_humor_docs(rows)
    ]


@pytest.fixture(scope="session")
def new_rater(backbone, humor_examples):
    """A factory that returns a humor pipeline, trained for `steps` steps."""

    def create_rater(steps=0, head=(), **model):
        fix_random_seed(0)
        nlp = spacy.blank("en")
        model = {"encoder": str(backbone), "rank": 4, "head": HEAD_CONFIG | dict(head)} | model
        nlp.add_pipe("humor_rater", config={"model": model, "precision": "fp32"})
        examples, optimizer = humor_examples(nlp), Adam(0.01)
        nlp.initialize(lambda: examples)
        for _ in range(steps):
            nlp.update(examples, sgd=optimizer)
        return nlp

    return create_rater


@pytest.fixture(scope="session")
def humor_nlp(new_rater):
    """A pipeline that was trained on `humor_rows`. Tests must not modify it."""
    return new_rater(steps=60)


@pytest.fixture
def tiny_config(root, backbone, rows, tmp_path):
    """A factory that loads one of the project's configs, with a tiny encoder and corpus."""
    write_rows(rows, corpus := tmp_path / "rows.spacy")

    def load_tiny_config(name="vast", **overrides):
        tiny_overrides = {
            "paths.train": str(corpus),
            "paths.dev": str(corpus),
            "components.stance_detector.model.encoder": str(backbone),
            "components.stance_detector.model.prototypes": 4,
            "components.stance_detector.model.frozen_layers": int(name == "vast"),
            "components.stance_detector.precision": "fp32",
            "training.eval_frequency": 5,
        }
        return load_config(root / f"configs/{name}.cfg", overrides=tiny_overrides | overrides)

    return load_tiny_config


def write_backbone(directory, layer_count=2):
    tokenizer = make_tokenizer()
    tokenizer.save(str(directory / "tokenizer.json"))
    config = get_tiny_sizes(tokenizer) | {"model_type": "bert", "num_hidden_layers": layer_count}
    (directory / "config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    embedding_sizes = {"word": config["vocab_size"], "position": 128, "token_type": 2}
    weights = {
        f"embeddings.{name}_embeddings.weight": torch.randn(size, 32)
        for name, size in embedding_sizes.items()
    }
    weights["embeddings.word_embeddings.weight"] *= 3
    norms = ["embeddings.LayerNorm"]
    for layer in (f"encoder.layer.{index}" for index in range(layer_count)):
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
        linears = {f"attention.self.{name}": (32, 32) for name in ("query", "key", "value")}
        linears |= {"attention.output.dense": (32, 32)}
        linears |= {"intermediate.dense": (64, 32), "output.dense": (32, 64)}
        for name, size in linears.items():
            weights[f"{layer}.{name}.weight"] = torch.randn(size) * 0.1
            weights[f"{layer}.{name}.bias"] = torch.zeros(size[0])
    for name in norms:
        weights |= {f"{name}.weight": torch.ones(32), f"{name}.bias": torch.zeros(32)}
    save_file(weights, directory / "model.safetensors")
    return directory


def make_tokenizer():
    special = ["[UNK]", "[PAD]", "[CLS]", "[SEP]"]
    characters = string.ascii_lowercase + string.digits
    pieces = [*special, *WORDS, *characters, *string.punctuation, *(f"##{c}" for c in characters)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.add_special_tokens(special)
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def get_tiny_sizes(tokenizer):
    return {
        "vocab_size": tokenizer.get_vocab_size(),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "max_position_embeddings": 128,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-7,
        "hidden_act": "gelu",
        "initializer_range": 0.2,
    }
