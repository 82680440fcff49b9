"""The plugin does not change its host program's global state, and releases its memory."""

import gc
import pickle
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import spacy
import torch
from spacy.tokens import Doc

import spacy_stance
from spacy_stance import InputError, ModelError
from spacy_stance.encoder.backbone import Backbone
from spacy_stance.models import network, serialization, shim

HOST_PROGRAM = """
import os, sys
import spacy, torch
from spacy.tokens import Doc, Span

Doc.set_extension("humor", default="dry")
doc = spacy.blank("en")("tea")
assert {name: doc._.get(name) for name in ("humor",)} == {"humor": "dry"}
assert not any(cls.has_extension(name) for cls in (Doc, Span) for name in ("stance", "stances"))
assert not Doc.has_extension("humor_scores")
assert "spacy_stance.models" not in sys.modules

Doc.remove_extension("humor")
torch.set_num_threads(2)
before = dict(os.environ)
for precision in ("auto", "int8"):
    nlp = spacy.load(sys.argv[1], config={"components.stance_detector.precision": precision})
    assert nlp("we love tea")._.stance("tea").label == "favor"
prefixes = ("ONEDNN", "LRU", "ORT_")
assert not [name for name in os.environ.keys() - before.keys() if name.startswith(prefixes)]
if hasattr(os, "fork"):
    if not (child := os.fork()):
        is_unchanged = torch.get_num_threads() == 2
        nlp("we hate tea")._.stance("tea")
        os._exit(0 if is_unchanged and torch.get_num_threads() == 2 else 1)
    assert os.waitpid(child, 0)[1] == 0
"""


def test_plugin_preserves_host_extensions_environment_and_thread_count(stance_model):
    process = subprocess.run(
        [sys.executable, "-c", HOST_PROGRAM, stance_model], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def test_add_pipe_reports_extension_conflict_and_keeps_existing_extension():
    spacy_stance.register_extensions()
    Doc.set_extension("humor", default="dry", force=True)
    try:
        with pytest.raises(InputError, match=r"`Doc\._\.humor`"):
            spacy.blank("en").add_pipe("humor_rater")
        assert spacy.blank("en")("tea")._.humor == "dry"
    finally:
        Doc.remove_extension("humor")
        spacy_stance.register_extensions()


def test_remove_pipe_unbinds_docs_frees_weights_and_allows_replacement(stance_model):
    nlp = spacy.load(stance_model)
    doc = nlp("we love tea")
    _, removed = nlp.remove_pipe("stance_detector")
    with pytest.raises(ModelError, match="add_pipe"):
        doc._.stance("tea")
    network_reference = weakref.ref(removed.shim.network)
    del removed
    gc.collect()
    assert network_reference() is None
    nlp.add_pipe("stance_detector", config={"pretrained": None}).from_disk(
        stance_model / "stance_detector"
    )
    assert nlp.make_doc("we love tea")._.stance("tea").label == "favor"


def test_pipeline_is_garbage_collected_with_its_last_doc(stance_model):
    nlp = spacy.blank("en")
    nlp.add_pipe("stance_detector", source=spacy.load(stance_model))
    network_reference = weakref.ref(nlp.get_pipe("stance_detector").shim.network)
    doc = nlp("we love tea")
    del nlp
    gc.collect()
    assert doc._.stance("tea").label == "favor"
    del doc
    gc.collect()
    assert network_reference() is None


def test_concurrent_first_predictions_load_model_once(new_pretrained, monkeypatch):
    monkeypatch.setattr(
        serialization, "load_adapter", load_adapter := Mock(wraps=serialization.load_adapter)
    )
    monkeypatch.setattr(
        network, "select_engine", select_engine := Mock(wraps=network.select_engine)
    )
    nlp = new_pretrained()
    with ThreadPoolExecutor(8) as pool:
        labels = set(pool.map(lambda text: nlp(text)._.stance("tea").label, ["we love tea"] * 8))
    assert (labels, load_adapter.call_count, select_engine.call_count) == ({"favor"}, 1, 1)


def test_worker_thread_uses_default_device_of_main_thread(new_pretrained, monkeypatch):
    with monkeypatch.context() as main_thread:
        main_thread.setattr(shim, "get_torch_default_device", lambda: torch.device("meta"))
        model_shim = new_pretrained().get_pipe("stance_detector").shim
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: model_shim.network.device.type).result() == "meta"


def test_unloaded_pipeline_is_pickled_without_absolute_path(new_pretrained, tmp_path, monkeypatch):
    pickled = pickle.dumps(new_pretrained(pretrained="auto"))
    new_directory = (tmp_path / "pretrained").rename(tmp_path / "elsewhere")
    monkeypatch.setattr("spacy_stance.models.pretrained.PRETRAINED_DIRECTORY", new_directory)
    assert pickle.loads(pickled)("we love tea")._.stance("tea").label == "favor"


def test_cached_backbone_loads_offline(backbone, tmp_path, monkeypatch):
    repository, revision = tmp_path / "models--some--encoder", "0" * 40
    shutil.copytree(backbone, repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("online"))
    for requested_revision in (revision, None):
        assert (
            Backbone("some/encoder", requested_revision).compute_checksum()
            == Backbone(str(backbone)).compute_checksum()
        )


@pytest.mark.parametrize("pipe", ["stance_detector", "humor_rater"])
def test_pipe_rejects_pretrained_name_with_custom_model_block(pipe):
    nlp = spacy.blank("en")
    nlp.add_pipe(pipe, config={"pretrained": "fast", "model": {"frozen_layers": 6}})
    for call in (lambda: nlp("tea"), nlp.initialize):
        with pytest.raises(InputError, match=r"`model\.frozen_layers` describes a new one"):
            call()
