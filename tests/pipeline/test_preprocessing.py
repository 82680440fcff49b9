"""Preprocessing as a stored setting of a model."""

import json

import pytest
import spacy

from spacy_stance.models import pretrained
from spacy_stance.text.queries import Query
from spacy_stance.workflows import release

PLAIN = "we hate coal"
MARKUP = "<p>we hate <b>coal</b></p>"


@pytest.mark.parametrize("version", [0, 1])
def test_saved_detector_keeps_preprocessing_setting(new_pipeline, tmp_path, version):
    new_pipeline(preprocessing=version)[0].to_disk(tmp_path)
    network = spacy.load(tmp_path).get_pipe("stance_detector").shim.network
    plain, markup = (network.prepare_batch([Query(text, ["coal"])]) for text in (PLAIN, MARKUP))
    assert (plain == markup) == bool(version)


@pytest.mark.parametrize("model", ["base", "fast"])
def test_pretrained_detector_ignores_letter_case_of_name(no_export, model):
    detector = spacy.blank("en").add_pipe("stance_detector", config={"pretrained": model})
    pairs = [
        ("I love Biden.", "biden"),
        ("I love biden.", "Biden"),
        ("I LOVE NAFTA", "NAFTA"),
        ("I love coal.", "COAL"),
    ]
    assert [stance.label for stance in detector.predict_pairs(pairs)] == ["favor"] * len(pairs)


@pytest.mark.parametrize("version", [0, 1])
def test_saved_rater_keeps_preprocessing_setting(new_rater, tmp_path, version):
    new_rater(preprocessing=version).to_disk(tmp_path)
    plain, markup = spacy.load(tmp_path).get_pipe("humor_rater").predict_texts([PLAIN, MARKUP])
    assert (plain.offense == pytest.approx(markup.offense, abs=1e-6)) == bool(version)


def test_evidence_offsets_index_original_text(stance_model, humor_nlp):
    text = "<b>WE LOVE TEA</b> &amp; rain.\n<i>WE HATE COAL</i>."
    doc = spacy.load(stance_model)(text)
    [humor] = humor_nlp.get_pipe("humor_rater").predict_texts([text], evidence=True)
    evidence = [*doc._.stance("coal", evidence=True).evidence, *humor.evidence]
    assert humor.evidence[0].text == "<i>WE HATE COAL</i>."
    assert all(text[item.start_char : item.end_char] == item.text for item in evidence)


def test_markup_without_words_is_neutral(stance_model):
    assert spacy.load(stance_model)("<p><br></p>")._.stance("tea").scores["neutral"] == 1


def test_configure_changes_id_once_and_keeps_checksums(tmp_path, monkeypatch):
    path = tmp_path / "humor/base/model.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"spec": {"id": "old", "settings": {}}, "sha256": {"a": "b"}}))
    monkeypatch.setattr(pretrained, "PRETRAINED_DIRECTORY", tmp_path)
    release.configure()
    index = json.loads(path.read_bytes())
    release.configure()
    assert json.loads(path.read_bytes()) == index
    assert index["spec"]["id"] != "old" and index["sha256"] == {"a": "b"}
    assert index["spec"]["settings"]["preprocessing"] == 1


def test_pretrained_models_have_settings_of_export_recipe():
    indexes = {
        path: json.loads(path.read_bytes())
        for path in pretrained.PRETRAINED_DIRECTORY.glob("*/*/*.json")
    }
    settings = {path.parts[-3:-1]: index["spec"]["settings"] for path, index in indexes.items()}
    assert {model["preprocessing"] for model in settings.values()} == {1}
    for name, languages in release.RATER_LANGUAGES.items():
        assert settings["humor", name]["languages"] == languages
