"""`Humor.categories` on Docs and Spans, and in `render`."""

import pickle

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_stance import render
from spacy_stance.records import CATEGORIES

pytestmark = pytest.mark.filterwarnings(r"ignore:\[W095\]")  # spaCy's version mismatch warning


@pytest.fixture(scope="module")
def nlp(root):
    """A tiny rater whose two models have an abuse branch."""
    return spacy.load(root / "tests/released/format-3/pipeline", exclude=["stance_detector"])


def test_doc_serialization_preserves_categories(nlp):
    doc = nlp("we hate tea")
    assert tuple(doc._.humor.categories) == tuple(doc[1:]._.humor.categories) == CATEGORIES
    doc_bin = DocBin().from_bytes(DocBin(store_user_data=True, docs=[doc]).to_bytes())
    copies = [
        *doc_bin.get_docs(nlp.vocab),
        Doc(nlp.vocab).from_bytes(doc.to_bytes()),  # as `n_process` returns a Doc
        pickle.loads(pickle.dumps(doc)),
        Doc(nlp.vocab).from_json(doc.to_json(underscore=["humor_scores"])),
    ]
    assert [copy._.humor for copy in copies] == [doc._.humor] * 4


def test_blank_text_has_zero_for_each_category(nlp):
    assert nlp("?!")._.humor.categories == dict.fromkeys(CATEGORIES, 0)


def test_rater_has_no_categories_unless_both_models_have_them(nlp, humor_nlp, monkeypatch):
    rater = nlp.get_pipe("humor_rater")
    monkeypatch.setattr(rater, "multilingual_shim", humor_nlp.get_pipe("humor_rater").shim)
    assert not rater.has_categories
    assert nlp("we hate tea")._.humor.categories is None


def test_render_names_only_probable_categories(nlp):
    doc = nlp("we hate tea")
    doc._.humor_scores["categories"] = dict.fromkeys(CATEGORIES, 0.1) | {"insult": 0.9}
    html = render(doc)
    assert "of 5, insult 90%" in html and "threat" not in html
