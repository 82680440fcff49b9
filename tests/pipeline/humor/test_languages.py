"""Rating texts in supported, unsupported and mixed languages."""

import math

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.pipeline.humor.languages import RaterInput, plan_rating
from spacy_stance.records import Humor

ENGLISH = "I will see you at the station tomorrow. "
SPANISH = "No me fío de estas vacunas, y no pienso cambiar de opinión. "
ARABIC = "لا أثق في هذه اللقاحات على الإطلاق"


def rate_text_with_stub_offenses(text, offenses):
    plan = plan_rating(text, {"en", "es"}, None, "en")
    ratings = {
        part: Humor(False, 0.1, 1.0, 0.5, offenses.get(part.text, 0.1)) for part in plan.inputs
    }
    return plan.combine_ratings(ratings)


@pytest.mark.parametrize("suffix", [SPANISH, ARABIC])
@pytest.mark.parametrize("abuse", [ENGLISH, "Die. "])
def test_combine_ratings_returns_maximum_segment_offense(abuse, suffix):
    humor = rate_text_with_stub_offenses(abuse + suffix, {abuse: 3.0})
    assert (humor.offense, humor.skip_reason) == (3.0, None)


@pytest.mark.parametrize("text", [ARABIC, ENGLISH + ARABIC])
def test_combine_ratings_never_returns_low_offense_for_unsupported_language(text):
    humor = rate_text_with_stub_offenses(text, {})
    assert math.isnan(humor.offense)
    assert humor.skip_reason == "The text's language is 'ar', and the model reads only 'en', 'es'."


def test_combine_ratings_returns_maximum_of_each_category():
    plan = plan_rating(ENGLISH + SPANISH, {"en", "es"}, None, "en")
    rows = [[0.1, 0.1, 0.1, 0.4], [0.9, 0.1, 0.2, 0.1], [0.2, 0.8, 0.3, 0.1]]
    ratings = [Humor.from_scores([0.1, 1.0, 0.5, 0.1, *row]) for row in rows]
    humor = plan.combine_ratings(dict(zip(plan.inputs, ratings, strict=True)))
    assert humor.categories == {"hate": 0.9, "threat": 0.8, "insult": 0.3, "profanity": 0.4}


def test_plan_rating_returns_single_input_for_monolingual_text():
    text = ENGLISH * 2 + "Ok. 👍"
    assert plan_rating(text, {"en"}, None, "en").inputs == [RaterInput(text, frozenset(["en"]))]


def test_predict_texts_warns_and_returns_nan_for_unsupported_language(humor_nlp):
    rater = humor_nlp.get_pipe("humor_rater")
    with pytest.warns(UserWarning, match="not rated.*'es'"):
        skipped, rated = rater.predict_texts([SPANISH, "we hate coal"], evidence=True)
    assert math.isnan(skipped.offense) and math.isnan(skipped.probability)
    assert (skipped.evidence, rated.skip_reason) == ((), None)


def test_predict_texts_uses_language_and_default_language(humor_nlp):
    predict = humor_nlp.get_pipe("humor_rater").predict_texts
    assert predict([SPANISH], language="en-GB")[0].skip_reason is None
    assert predict(["👍"], default_language="en-GB")[0].skip_reason is None


@pytest.mark.parametrize(("offense", "is_rated"), [(0.2, False), (3.0, True)])
def test_short_text_in_unsupported_default_language_is_rated_only_if_abusive(offense, is_rated):
    plan = plan_rating("idiot", {"en"}, None, "pl")
    humor = plan.combine_ratings({RaterInput("idiot"): Humor(False, 0.1, 1.0, 0.5, offense)})
    assert (humor.skip_reason is None) == is_rated


def test_evidence_omits_sentence_in_unsupported_language(humor_nlp):
    rater = humor_nlp.get_pipe("humor_rater")
    [humor] = rater.predict_texts([f"{ARABIC}. we hate coal"], evidence=True)
    assert [sentence.text for sentence in humor.evidence] == ["we hate coal"]


def test_json_round_trip_preserves_unrated_doc(humor_nlp):
    with pytest.warns(UserWarning, match="not rated"):
        doc = humor_nlp(SPANISH)
    restored = Doc(humor_nlp.vocab).from_json(doc.to_json(underscore=["humor_scores"]))
    assert restored._.humor_scores["offense"] is None
    assert restored._.humor.skip_reason == doc._.humor.skip_reason is not None


def test_evaluate_scores_text_in_unsupported_language(humor_nlp, humor_examples):
    examples = humor_examples(humor_nlp, [HumorRow(SPANISH, {"offense": 0.0})])
    with pytest.warns(UserWarning, match="not rated"):
        assert math.isfinite(humor_nlp.evaluate(examples)["humor_offense_rmse"])


def test_initialize_saves_languages_of_training_texts(new_rater, tmp_path):
    nlp = new_rater()
    reference = nlp.make_doc(SPANISH)
    reference._.humor_scores = {"offense": 0.0}
    nlp.initialize(lambda: [Example(nlp.make_doc(SPANISH), reference)])
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path).get_pipe("humor_rater").languages == {"en", "es"}
