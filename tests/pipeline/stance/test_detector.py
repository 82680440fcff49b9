import math

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.encoder.engines.engine import BATCH_TOKENS
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.errors import InputError, ModelError
from spacy_stance.records import MAX_TEXT_CHARS

words = st.lists(st.sampled_from(["we", "love", "hate", "coal", "rain", "x7", "."]), min_size=1)


@pytest.fixture(scope="module")
def nlp(stance_model):
    return spacy.load(stance_model)


@pytest.fixture(scope="module")
def detector(nlp):
    return nlp.get_pipe("stance_detector")


@pytest.fixture
def batches(monkeypatch):
    """Each batch of sequences that the encoder receives, and whether it used the KV cache."""
    calls, forward = [], FastEncoder.forward

    def record_call(self, sequences, cache=None, early_exit=None):
        calls.append((sequences, bool(cache)))
        return forward(self, sequences, cache)

    monkeypatch.setattr(FastEncoder, "forward", record_call)
    return calls


def test_predict_pairs_returns_training_labels_after_reload(detector, rows):
    stances = detector.predict_pairs((row.text, row.target) for row in rows)
    assert [(stance.target, stance.label) for stance in stances] == [
        (row.target, row.label) for row in rows
    ]
    assert detector.labels == ("favor", "against", "neutral")


def test_stance_returns_single_result_for_one_target(nlp):
    doc = nlp("we hate coal")
    stance = doc._.stance("coal")
    assert (stance.label, stance.score) == ("against", stance.scores["against"])
    assert math.isclose(sum(stance.scores.values()), 1)


def test_stance_returns_list_in_order_for_several_targets(nlp):
    doc = nlp("we hate coal")
    doc._.stance("coal")
    assert [stance.label for stance in doc._.stance(["rain", "coal", "rain"])] == [
        "neutral",
        "against",
        "neutral",
    ]
    assert doc._.stance([]) == []
    assert list(doc._.stances) == ["coal", "rain"]


def test_span_stance_ignores_rest_of_doc(nlp):
    doc = nlp("we love tea we hate tea")
    assert [span._.stance("tea").label for span in (doc[:3], doc[3:])] == ["favor", "against"]
    assert doc._.stances == {}


def test_pipe_stores_stances_on_configured_targets(stance_model):
    nlp = spacy.load(stance_model, config={"components.stance_detector.targets": ["tea", "rain"]})
    labels = [
        {target: stance["label"] for target, stance in doc._.stances.items()}
        for doc in nlp.pipe(["we love tea", "", "we hate tea"])
    ]
    assert labels == [
        {"tea": label, "rain": "neutral"} for label in ("favor", "neutral", "against")
    ]


@given(st.lists(st.tuples(words.map(" ".join), words.map(lambda w: " ".join(w[:5]))), max_size=8))
def test_predict_pairs_is_independent_of_batch(detector, pairs):
    pairs += [(text, "wind") for text, _ in pairs]
    for pair, batched in zip(pairs, detector.predict_pairs(pairs), strict=True):
        assert batched.scores == pytest.approx(detector.predict_pairs([pair])[0].scores, abs=1e-4)


@given(st.text(st.characters()), st.text(min_size=1, max_size=8).filter(str.strip))
def test_predict_pairs_returns_probabilities_for_any_text(detector, text, target):
    [stance] = detector.predict_pairs([(text + "\ud83d", target)])
    assert math.isclose(sum(stance.scores.values()), 1)
    assert min(stance.scores.values()) >= 0


def test_stance_keeps_batches_within_token_budget_for_many_targets(nlp, batches):
    stances = nlp("we love tea")._.stance([f"topic {n}" for n in range(1000)])
    assert len(stances) == 1000
    assert max(len(batch) * max(map(len, batch)) for batch, _ in batches) <= BATCH_TOKENS["cpu"]


def test_stance_reuses_kv_cache_for_second_target(nlp, detector, batches):
    doc = nlp("the wind is here and we love wind")
    doc._.stance("rain")
    second = doc._.stance("wind")
    assert [used_cache for _, used_cache in batches] == [False, True]
    [uncached, _] = detector.predict_pairs([(doc.text, "wind"), ("other", "wind")])
    assert second.scores == pytest.approx(uncached.scores, abs=1e-5)


@pytest.mark.parametrize("text", ["", " \n\t", "🎉🎉", "?!"])
def test_stance_is_neutral_for_text_without_alphanumerics(nlp, text):
    stance = nlp(text)._.stance("coal", evidence=True)
    assert (stance.scores, stance.evidence) == ({"favor": 0, "against": 0, "neutral": 1}, ())


def test_stance_encodes_every_token_of_long_text(nlp, detector, batches):
    nlp("the rain is here. " * 200 + "we love tea")._.stance("coal")
    [[rain], [love]] = detector.shim.network.tokenizer.encode(["rain", "love"])
    token_ids = [id_ for batch, _ in batches for sequence in batch for id_ in sequence.input_ids]
    assert (token_ids.count(rain), token_ids.count(love)) == (200, 1)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("", "empty"),
        (["coal", " "], "empty"),
        (None, "must be a string"),
        (3, "must be a string"),
        (b"coal", "must be a string"),
        ("coal " * 200, "over the limit"),
    ],
)
def test_stance_rejects_invalid_target(nlp, target, message):
    with pytest.raises(InputError, match=message):
        nlp("we love tea")._.stance(target)


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("ab", "pairs"),
        ({"text": "tea", "target": "tea"}, "pairs"),
        ((None, "coal"), "string"),
        (("a" * (MAX_TEXT_CHARS + 1), "coal"), "Split it"),
    ],
    ids=["string", "dict", "none", "long"],
)
def test_predict_pairs_rejects_invalid_pair(detector, pair, message):
    with pytest.raises(InputError, match=message):
        detector.predict_pairs([pair])


@pytest.mark.parametrize("config", [{"pretrained": None}, {"model": {"encoding": "pair"}}])
def test_untrained_detector_raises_model_error(config):
    nlp = spacy.blank("en")
    nlp.add_pipe("stance_detector", config=config)
    with pytest.raises(ModelError, match="untrained"):
        nlp("we love tea")
