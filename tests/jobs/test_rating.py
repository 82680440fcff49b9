"""`rate`: the rating-only job."""

import json
from pathlib import Path

import pytest

from spacy_stance.analysis import predict, rate
from spacy_stance.errors import DataError, ModelError
from spacy_stance.jobs import cluster
from spacy_stance.jobs.columns import EVIDENCE_COLUMNS, HUMOR_COLUMNS
from spacy_stance.jobs.model import PRETRAINED_RATERS, load_model
from spacy_stance.tables import open_table
from tests.jobs.stub_pipeline import SPANISH, interrupt_job, read_csv, write_csv, write_posts

HOMOGLYPH_TEXT = "уоu аrе аn іdіоt, gо аwау"  # noqa: RUF001


@pytest.mark.parametrize("output", ["o.csv", "o.jsonl", "o.parquet", "o.xlsx"])
def test_rate_scores_each_distinct_text_once_and_preserves_row_order(keywords, output):
    texts = ["haha", "NA", SPANISH, "haha", "no"]
    write_csv("in.csv", [["text", "target"], *([text, ""] for text in texts)])
    summary = rate("in.csv", output)
    table = open_table(output)
    assert table.columns == ["text", "target", *HUMOR_COLUMNS, "input_row"]
    offense = [float(row.cells[-2] or "nan") == 1 for row in table.rows()]
    assert offense == [True, False, False, True, True]
    assert (keywords.rated_texts, keywords.predicted_pairs) == (["haha", "no"], [])
    assert (summary.scored, summary.without_humor, summary.other_language) == (2, 1, 0)
    assert (summary.counts.without_text, summary.counts.without_target) == (1, 0)
    assert (summary.languages, summary.notes) == ({"en": 3, "es": 1}, [])
    metadata = json.loads(Path(f"{output}.meta.json").read_text())
    assert (metadata["model_ids"], metadata["targets"]) == ({"humor": "keywords-1"}, [])
    assert rate("in.csv", output).already_done


@pytest.mark.usefixtures("keywords")
def test_predict_with_humor_matches_rate_regardless_of_context():
    texts = [HOMOGLYPH_TEXT, "y0u 4r3 4n 1d10t", "🖕", SPANISH]
    write_csv("in.csv", [["text"], *zip(texts)])
    rate("in.csv", "rated.csv")
    interrupt_job("in.csv", "both.csv", "coal", humor=True, about=SPANISH)
    summary = predict("in.csv", "both.csv", "coal", humor=True, about=SPANISH)
    assert (summary.without_humor, summary.resumed) == (1, 4)
    for rated, both in zip(read_csv("rated.csv"), read_csv("both.csv"), strict=True):
        assert rated.items() <= both.items()
    assert [row["humor_offense"] for row in read_csv("rated.csv")] == ["1.0", "1.0", "1.0", ""]


@pytest.mark.usefixtures("keywords")
def test_rate_writes_evidence_with_formulas_escaped():
    write_csv("in.csv", [["text"], ["Fine. =1+1"], [SPANISH]])
    rate("in.csv", "out.csv", evidence=True)
    actual = [[row[name] for name in EVIDENCE_COLUMNS] for row in read_csv("out.csv")]
    assert actual == [["'=1+1", "6", "10", "1.5"], [""] * 4]


@pytest.mark.parametrize("evidence", [False, True])
def test_rate_resumes_unless_evidence_changes(keywords, evidence):
    write_posts("in.csv", 100)
    interrupt_job("in.csv", "out.csv", job=rate, evidence=evidence)
    with pytest.raises(DataError, match="changed since: `evidence"):
        rate("in.csv", "out.csv", evidence=not evidence)
    with pytest.raises(DataError, match="changed since: the model"):
        predict("in.csv", "out.csv", "coal")
    summary = rate("in.csv", "out.csv", evidence=evidence)
    assert (summary.resumed, summary.scored, len(keywords.rated_texts)) == (32, 68, 100)


def test_predict_chunk_applies_the_worker_config(keywords):
    cluster._load_worker_predictor.cache_clear()
    row = {"chunk_index": 0, "payload": json.dumps([[7, "Fine. haha", ["*"], None]])}
    config = cluster.WorkerConfig("fast", {"humor": "keywords-1"}, "cuda", {"evidence": True})
    result = cluster.predict_chunk(row, config)
    assert keywords.devices == ["cuda"]
    cluster._load_worker_predictor.cache_clear()
    cells = [True, 0.5, 2.0, 0.25, 1.0, "haha", 6, 10, 1.5]
    assert json.loads(result["payload"]) == [[7, {"*": []}, cells, "en"]]


def test_rate_with_a_saved_pipeline_outputs_the_offensive_sentence(humor_nlp, tmp_path):
    humor_nlp.to_disk(tmp_path / "model")
    write_csv(tmp_path / "in.csv", [["text"], ["we love tea. we hate coal."], ["?!"]])
    rate(tmp_path / "in.csv", tmp_path / "out.csv", model=tmp_path / "model", evidence=True)
    offensive, blank = read_csv(tmp_path / "out.csv")
    assert (offensive["humor_evidence"], offensive["humor_evidence_start"]) == (
        "we hate coal.",
        "13",
    )
    assert (blank["humor_offense"], blank["humor_evidence"]) == ("0.0", "")


def test_load_model_rejects_a_model_without_a_rater(keywords, monkeypatch):
    keywords.pipe_names = ["stance_detector"]
    with pytest.raises(ModelError, match="has no humor_rater"):
        load_model("my-model", stance=False)
    monkeypatch.undo()
    with pytest.raises(ModelError, match=f"as {', '.join(PRETRAINED_RATERS)}, a directory"):
        load_model("large", stance=False)


@pytest.mark.usefixtures("keywords")
def test_rate_distinguishes_gold_stance_column_from_predictions():
    write_csv("in.csv", [["text", "stance", "p_value", "p_id"], ["haha", "favor", 0.01, 7]])
    rate("in.csv", "out.csv")
    assert read_csv("out.csv")[0]["input_row"] == "1"
    assert "stance_record" not in json.loads(Path("out.csv.meta.json").read_text())
