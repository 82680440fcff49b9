import json
import shutil

import pytest
import spacy
from spacy.training import Example

from spacy_stance.errors import ModelError
from spacy_stance.models import serialization
from spacy_stance.training.corpus import make_stance_docs


def predict_scores(nlp):
    return nlp("we love the wind")._.stance("wind").scores


def test_from_bytes_and_sourcing_preserve_scores(stance_model):
    nlp, sourced = spacy.load(stance_model), spacy.blank("en")
    sourced.add_pipe("sentencizer")
    sourced.add_pipe("stance_detector", source=nlp)
    copy = spacy.blank("en").from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert [predict_scores(copy), predict_scores(sourced)] == [
        pytest.approx(predict_scores(nlp), abs=1e-6)
    ] * 2


def test_to_disk_includes_backbone_of_pretrained_model(
    new_pretrained, stance_model, backbone, tmp_path
):
    copy = shutil.copytree(backbone, tmp_path / "copy")
    nlp = new_pretrained(backbone=str(copy))
    nlp.to_disk(tmp_path / "saved")
    shutil.rmtree(copy)
    assert predict_scores(spacy.load(tmp_path / "saved")) == predict_scores(nlp)
    assert predict_scores(nlp) == pytest.approx(predict_scores(spacy.load(stance_model)), abs=0.01)


def test_backbone_is_not_loaded_before_first_prediction(new_pretrained):
    nlp = new_pretrained(backbone="./no such directory")
    nlp.initialize()
    assert nlp.meta["labels"]["stance_detector"] == ["favor", "against", "neutral"]
    doc = nlp("we love tea")
    with pytest.raises(ModelError, match="No directory or public model"):
        doc._.stance("tea")


def test_prediction_rejects_backbone_with_different_checksum(new_pretrained, backbone, tmp_path):
    copy = shutil.copytree(backbone, tmp_path / "copy")
    (copy / "tokenizer.json").write_bytes((copy / "tokenizer.json").read_bytes() + b" ")
    with pytest.raises(ModelError, match="not those that this model was trained on"):
        predict_scores(new_pretrained(backbone=str(copy)))


def test_initialize_replaces_pretrained_labels_with_training_labels(new_pretrained):
    nlp, labels = new_pretrained(), ["comment", "refute", "support", "unrelated"]
    [doc] = make_stance_docs({"we love tea": {label: {"label": label} for label in labels}})
    nlp.initialize(lambda: [Example(nlp.make_doc(doc.text), doc)])
    assert list(predict_scores(nlp)) == labels
    assert nlp("")._.stance("tea").label == "unrelated"


@pytest.mark.parametrize(
    "name", [serialization.INDEX_FILE, serialization.WEIGHTS_FILE, "tokenizer.json"]
)
@pytest.mark.parametrize("damage", ["missing", "truncated"])
def test_load_error_names_missing_or_truncated_file(stance_model, tmp_path, name, damage):
    path = shutil.copytree(stance_model, tmp_path / "model") / "stance_detector" / name
    path.unlink() if damage == "missing" else path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ModelError, match=f"'{name}' is missing or damaged"):
        spacy.load(tmp_path / "model")


def test_load_rejects_newer_format_version(stance_model, tmp_path):
    directory = shutil.copytree(stance_model, tmp_path / "model")
    (directory / "stance_detector" / serialization.INDEX_FILE).write_text(
        json.dumps({"format": 99})
    )
    with pytest.raises(ModelError, match="Upgrade spacy-stance"):
        spacy.load(directory)
