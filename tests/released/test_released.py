"""Files that a released version saved still load.

Each directory was written by its release, with a tiny model. Never regenerate one after its
release. `write_release.py` writes the directory of a new format.
"""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_stance import register_extensions
from spacy_stance.results.ratings import iter_row_ratings
from spacy_stance.results.reader import open_results

pytestmark = [
    pytest.mark.filterwarnings(r"ignore:\[W095\]"),  # spaCy's version mismatch warning
    pytest.mark.filterwarnings("ignore:A text was not rated"),
]
RELEASES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def load_saved_docs(release):
    register_extensions()
    return list(DocBin().from_disk(release / "docs.spacy").get_docs(spacy.blank("en").vocab))


def flatten_rating(humor):
    fields = asdict(humor)
    categories, evidence = fields.pop("categories"), fields.pop("evidence")
    sentence = {
        f"evidence_{key}": value for entry in evidence or () for key, value in entry.items()
    }
    return fields | (categories or {}) | sentence


def test_released_pipeline_reproduces_saved_predictions(release):
    nlp = spacy.load(release / "pipeline")
    for saved_doc in load_saved_docs(release):
        doc = nlp(saved_doc.text)
        assert doc._.stance("tea").scores == pytest.approx(
            saved_doc._.stance("tea").scores, abs=1e-4
        )
        expected = pytest.approx(flatten_rating(saved_doc._.humor), abs=1e-4, nan_ok=True)
        assert flatten_rating(doc._.humor) == expected


def test_released_docs_have_categories_from_format_3(release):
    has_categories = any(doc._.humor.categories for doc in load_saved_docs(release))
    assert has_categories == (release.name not in ("format-1", "format-2"))


def test_open_results_reads_released_results_and_metadata(release):
    results = open_results(release / "results.csv")
    assert results.metadata.targets == ["tea"]
    content = json.loads((release / "results.csv.meta.json").read_text(encoding="utf-8"))
    metadata = results.metadata.model_dump(exclude_unset=True)
    assert metadata | {"model": content["model"]} == content  # `model` is resolved to a path
    assert [(result.text, result.stance.label) for result in results] == [
        (doc.text, doc._.stance("tea").label) for doc in load_saved_docs(release)
    ]


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
def test_iter_row_ratings_reads_released_ratings_and_categories(release):
    rows = iter_row_ratings(open_results(release / "results.csv").table)
    for (_, rated), doc in zip(rows, load_saved_docs(release), strict=True):
        humor = doc._.humor
        assert (rated is None) == bool(humor.skip_reason)
        if rated:
            expected = [humor.probability, humor.rating, humor.offense, *humor.categories.values()]
            assert rated.scores == pytest.approx(expected, abs=1e-4)
