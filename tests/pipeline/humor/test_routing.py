"""Rater selection by language, with `pretrained = "auto"`."""

import math
import pickle

import pytest
import spacy

from spacy_stance.datasets.hahackathon import HumorRow

ENGLISH = "I will see you at the station tomorrow. "
SPANISH = "No me fío de estas vacunas, y no pienso cambiar de opinión. "
POLISH = "Nie ufam tym szczepionkom i nie zamierzam zmienić zdania. "
CHINESE = "我完全不相信这些疫苗。"
ARABIC = "لا أثق في هذه اللقاحات على الإطلاق"


def predict_approx_offense(nlp, text):
    [humor] = nlp.get_pipe("humor_rater").predict_texts([text], language="en")
    return pytest.approx(humor.offense, abs=1e-4)


def get_loaded_flags(nlp):
    return [shim.is_loaded for shim in nlp.get_pipe("humor_rater").shims]


@pytest.mark.parametrize(
    ("text", "model_name"),
    [(ENGLISH, "base"), (SPANISH, "base"), (POLISH, "multilingual"), (CHINESE, "multilingual")],
    ids=["en", "es", "pl", "zh"],
)
def test_default_rater_loads_only_the_model_for_the_language(
    new_pretrained_rater, text, model_name
):
    nlp = new_pretrained_rater()
    expected = predict_approx_offense(new_pretrained_rater(pretrained=model_name), text)
    assert nlp(text)._.humor.offense == expected
    assert get_loaded_flags(nlp) == [model_name == "base", model_name == "multilingual"]


def test_auto_rates_each_segment_of_a_mixed_text_with_its_own_model(new_pretrained_rater):
    abuse = "we hate coal today. "
    expected = predict_approx_offense(new_pretrained_rater(pretrained="base"), abuse)
    nlp = new_pretrained_rater()
    assert nlp(abuse + POLISH)._.humor.offense == expected
    assert get_loaded_flags(nlp) == [True, True]


def test_auto_skips_a_language_that_neither_model_supports(new_pretrained_rater):
    nlp = new_pretrained_rater()
    with pytest.warns(UserWarning, match="'ar', and the model reads only 'en', 'es', 'pl', 'zh'"):
        assert math.isnan(nlp(ARABIC)._.humor.offense)
    assert get_loaded_flags(nlp) == [False, False]


def test_short_sentence_uses_the_model_of_its_text(new_pretrained_rater):
    nlp = new_pretrained_rater(evidence=True)
    doc = nlp(f"{POLISH}Hmmmmm.")
    [humor] = nlp.get_pipe("humor_rater").predict_texts([doc.text], evidence=True)
    assert humor.evidence[0].text == doc._.humor.evidence[0].text
    assert doc[-2:]._.humor.skip_reason is None
    assert get_loaded_flags(nlp) == [False, True]


@pytest.mark.parametrize(("code", "expected"), [("pl", [False, True]), ("xx", [True, False])])
def test_short_text_uses_the_model_of_the_pipeline_language(new_pretrained_rater, code, expected):
    nlp = new_pretrained_rater(code)
    nlp("lol")
    assert get_loaded_flags(nlp) == expected


@pytest.mark.parametrize("is_used", [False, True])
def test_saved_pipeline_includes_both_raters(new_pretrained_rater, tmp_path, is_used):
    nlp = new_pretrained_rater()
    expected = predict_approx_offense(new_pretrained_rater(pretrained="multilingual"), POLISH)
    if is_used:
        nlp(POLISH)
    nlp.to_disk(tmp_path / "saved")
    assert pickle.loads(pickle.dumps(nlp))(POLISH)._.humor.offense == expected
    copies = [spacy.load(tmp_path / "saved"), new_pretrained_rater().from_bytes(nlp.to_bytes())]
    (tmp_path / "pretrained").rename(tmp_path / "replaced by a later release")
    for copy in copies:
        assert get_loaded_flags(copy) == [True, is_used]
        assert copy(POLISH)._.humor.offense == expected
        assert copy.get_pipe("humor_rater").model_id == nlp.get_pipe("humor_rater").model_id


def test_model_id_of_auto_has_the_id_of_each_model(new_pretrained_rater):
    auto, base, multilingual = (
        new_pretrained_rater(pretrained=name).get_pipe("humor_rater").model_id
        for name in ("auto", "base", "multilingual")
    )
    assert auto == f"{base}+{multilingual}"


@pytest.mark.parametrize(
    ("texts", "model_name", "model_count"),
    [([SPANISH] * 12 + [POLISH], "base", 2), ([ENGLISH, POLISH], "multilingual", 1)],
    ids=["base", "multilingual"],
)
def test_initialize_selects_model_by_language_of_training_texts(
    new_pretrained_rater, humor_examples, texts, model_name, model_count
):
    nlp = new_pretrained_rater()
    nlp.initialize(lambda: humor_examples(nlp, [HumorRow(t, {"offense": 0.0}) for t in texts]))
    expected = predict_approx_offense(new_pretrained_rater(pretrained=model_name), ENGLISH)
    assert nlp(ENGLISH)._.humor.offense == expected
    rater = nlp.get_pipe("humor_rater")
    assert len(rater.shims) == model_count
    assert ("pl" in rater.multilingual_languages) == (model_count == 2)
