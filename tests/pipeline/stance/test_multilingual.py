"""Model selection by language, with `pretrained = "auto"`."""

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_stance import Stance, StanceRow
from spacy_stance.jobs.model import load_model
from spacy_stance.jobs.predictor import average_stances
from spacy_stance.models.stance import languages
from spacy_stance.training.corpus import group_gold_stances, make_stance_docs

ENGLISH, SPANISH = "we love tea", "No me fío de estas vacunas. Nada."


def predict_approx_scores(nlp, text):
    return pytest.approx(nlp(text)._.stance("tea").scores, abs=1e-4)


def is_multilingual_loaded(nlp):
    return nlp.get_pipe("stance_detector").multilingual_shim.is_loaded


def test_predict_pairs_selects_model_by_language(new_pretrained):
    auto, base, other = (
        new_pretrained(pretrained=name) for name in ("auto", "base", "multilingual")
    )
    stances = auto.get_pipe("stance_detector").predict_pairs([(SPANISH, "tea"), (ENGLISH, "tea")])
    assert [stance.scores for stance in stances] == [
        predict_approx_scores(other, SPANISH),
        predict_approx_scores(base, ENGLISH),
    ]
    assert stances[0].scores != predict_approx_scores(base, SPANISH)


def test_english_texts_do_not_load_multilingual_model(new_pretrained, tmp_path):
    nlp = new_pretrained(pretrained="auto", targets=["tea"])
    list(nlp.pipe([ENGLISH, "lol", "nah bruh", "🎉", ""]))
    nlp.to_disk(tmp_path / "saved")
    assert not is_multilingual_loaded(nlp) and not is_multilingual_loaded(
        spacy.load(tmp_path / "saved")
    )


def test_non_english_pipeline_always_uses_multilingual_model(new_pretrained):
    expected = predict_approx_scores(new_pretrained(pretrained="multilingual"), ENGLISH)
    assert new_pretrained("de", pretrained="auto")(ENGLISH)._.stance("tea").scores == expected


def test_evidence_uses_model_selected_for_whole_text(new_pretrained):
    nlp = new_pretrained(pretrained="auto")
    nlp(SPANISH)._.stance(["tea", "coal", "wind", "rain"], evidence=True)
    assert not nlp.get_pipe("stance_detector").shim.is_loaded


@pytest.mark.parametrize("is_used", [False, True])
def test_saved_pipeline_includes_english_and_multilingual_models(
    new_pretrained, tmp_path, monkeypatch, is_used
):
    nlp = new_pretrained(pretrained="auto")
    if is_used:
        predict_approx_scores(nlp, SPANISH)
    nlp.to_disk(tmp_path / "saved")
    copies = [spacy.load(tmp_path / "saved"), new_pretrained().from_bytes(nlp.to_bytes())]
    (tmp_path / "pretrained").rename(tmp_path / "replaced by a later release")
    for copy in copies:
        assert is_multilingual_loaded(copy) == is_used
        assert copy(SPANISH)._.stance("tea").scores != predict_approx_scores(copy, ENGLISH)
        assert copy.get_pipe("stance_detector").model_id == nlp.get_pipe("stance_detector").model_id


@pytest.mark.parametrize(("text", "model_name"), [(ENGLISH, "base"), (SPANISH, "multilingual")])
def test_initialize_selects_model_by_language_of_training_texts(new_pretrained, text, model_name):
    nlp = new_pretrained(pretrained="auto")
    [doc] = make_stance_docs(group_gold_stances([StanceRow(text, "tea", "favor")]))
    nlp.initialize(lambda: [Example(nlp.make_doc(text), doc)])
    expected = predict_approx_scores(new_pretrained(pretrained=model_name), ENGLISH)
    assert nlp(ENGLISH)._.stance("tea").scores == expected


@pytest.mark.parametrize("tag", ["en", "en-US", "EN_gb"])
def test_predict_pairs_with_english_tag_uses_english_model(new_pretrained, tag):
    nlp = new_pretrained(pretrained="auto")
    nlp.get_pipe("stance_detector").predict_pairs([(SPANISH, "tea")], language=tag)
    assert not is_multilingual_loaded(nlp)


def test_language_setting_skips_detection(new_pretrained):
    nlp = new_pretrained(pretrained="auto", language="es-MX")
    nlp(ENGLISH)._.stance("tea", evidence=True)
    assert is_multilingual_loaded(nlp) and not nlp.get_pipe("stance_detector").shim.is_loaded


@pytest.fixture
def english_only_nlp(new_pretrained, monkeypatch):
    monkeypatch.setattr(languages, "is_english_only", lambda spec: True)
    return new_pretrained(targets=["tea"])


def test_english_only_model_returns_unknown_for_other_language(english_only_nlp):
    doc = english_only_nlp(SPANISH)
    restored = Doc(english_only_nlp.vocab).from_bytes(doc.to_bytes())
    stance = restored._.stance("tea")
    assert (stance.label, stance.relevance) == ("unknown", None)
    assert list(stance.scores.values()) == [stance.score] * 3 == [1 / 3] * 3
    assert stance.skip_reason == "The text's language is 'es', and the model reads only 'en'."
    assert doc._.stance("tea", evidence=True).evidence == ()
    assert english_only_nlp(ENGLISH)._.stance("tea").skip_reason is None


def test_english_only_model_predicts_for_text_tagged_as_english(english_only_nlp):
    detector = english_only_nlp.get_pipe("stance_detector")
    [stance] = detector.predict_pairs([(SPANISH, "tea")], language="en-US")
    assert stance.label in detector.labels


def test_load_model_uses_saved_language_setting(new_pretrained, tmp_path):
    new_pretrained(language="pt-BR").to_disk(tmp_path / "saved")
    assert load_model(tmp_path / "saved").language == "pt"


def test_average_stances_keeps_skip_reason():
    skipped = Stance.from_skip_reason("tea", ["favor", "against"], "reason")
    assert average_stances("tea", [skipped, skipped]) == skipped
