import pytest
import spacy
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Adam

from spacy_stance import InputError, StanceRow
from spacy_stance.records import with_subject
from spacy_stance.text.queries import Query

ROWS = [
    StanceRow("we love tea", "tea", "favor"),
    StanceRow("we hate tea", "tea", "against"),
    StanceRow("the tea is here", "tea", "neutral", relevance=1.0),
    StanceRow("the tea is here", "rain", "neutral", relevance=0.0),
    StanceRow("lol", "tea", "neutral", relevance=0.0),
    StanceRow(with_subject("lol", "tea"), "tea", "favor"),
    StanceRow(with_subject("👎", "tea"), "tea", "against"),
    StanceRow(with_subject("🥰", "tea"), "tea", "favor"),
]


@pytest.fixture(scope="module")
def nlp(new_pipeline, tmp_path_factory):
    nlp, examples = new_pipeline(ROWS)
    optimizer = Adam(0.01)
    for _ in range(120):
        nlp.update(examples, sgd=optimizer)
    nlp.to_disk(directory := tmp_path_factory.mktemp("relevance"))
    return spacy.load(directory)


def test_relevance_distinguishes_related_neutral_texts_from_unrelated_texts(nlp):
    undecided, unrelated = nlp("the tea is here")._.stance(["tea", "rain"])
    assert (undecided.label, unrelated.label) == ("neutral", "neutral")
    assert undecided.relevance > 0.8 > 0.4 > unrelated.relevance
    assert nlp("we hate tea")._.stance("tea").relevance > 0.8
    assert nlp("")._.stance("tea").relevance == 0


def test_doc_serialization_preserves_relevance(nlp):
    doc = nlp("the tea is here")
    stance = doc._.stance("tea")
    assert Doc(Vocab()).from_bytes(doc.to_bytes())._.stance("tea").relevance == stance.relevance


def test_relevance_is_none_without_relevance_head(stance_model):
    for doc in spacy.load(stance_model).pipe(["we love tea", ""]):
        assert doc._.stance("tea").relevance is None
        assert "relevance" not in doc._.stances["tea"]


def test_initialize_rejects_gold_relevance_out_of_range(new_pipeline):
    with pytest.raises(InputError, match="from 0 to 1"):
        new_pipeline([*ROWS, StanceRow("coal", "tea", "neutral", relevance=5)])


@pytest.mark.parametrize("order", [("tea", None), (None, "tea")])
def test_stance_does_not_reuse_prediction_for_different_context(nlp, order):
    doc = nlp("lol")
    for about in order * 2:
        assert doc._.stance("tea", about=about).label == ("favor" if about else "neutral")
    assert doc._.stances["tea"]["label"] == "neutral"


def test_predict_pairs_encodes_emoji_only_text_if_it_has_context(nlp):
    detector = nlp.get_pipe("stance_detector")
    pairs = [("👎", "tea"), ("🥰", "tea"), ("🥰", "tea"), (" ", "tea")]
    stances = detector.predict_pairs(pairs, about=["tea", "tea", None, "tea"])
    assert [stance.label for stance in stances] == ["against", "favor", "neutral", "neutral"]


def test_context_is_encoded_as_in_training_text(nlp):
    query_encoder = nlp.get_pipe("stance_detector").shim.network.query_encoder
    query, training_text = Query("we love 🥰", ["tea"], "tea"), with_subject("we love 🥰", "tea")
    assert query_encoder.encode_queries([query]) == query_encoder.encode_queries(
        [Query(training_text, ["tea"])]
    )


def test_context_prefixes_every_window(nlp):
    query_encoder = nlp.get_pipe("stance_detector").shim.network.query_encoder
    prefix = query_encoder.encode_context("tea")
    windows = [
        encoding.window
        for encoding in query_encoder.encode_queries([Query("we love it. " * 99, ["tea"], "tea")])
    ]
    assert len(windows) > 2 and all(window[: len(prefix)] == prefix for window in windows)


@pytest.mark.parametrize(
    ("about", "message"), [(3, "must be a string"), ("tea " * 200, "Shorten"), ([], "one for each")]
)
def test_predict_pairs_rejects_invalid_context(nlp, about, message):
    with pytest.raises(InputError, match=message):
        nlp.get_pipe("stance_detector").predict_pairs([("lol", "tea")], about=about)
