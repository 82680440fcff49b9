"""Targets from a file, and targets with paraphrases."""

import json
from pathlib import Path

import pandas as pd
import pytest

from spacy_stance.analysis import predict
from spacy_stance.errors import DataError, InputError
from spacy_stance.jobs.metadata import read_metadata
from spacy_stance.jobs.model import ask_as_recorded, load_model
from spacy_stance.jobs.predictor import average_stances
from spacy_stance.jobs.targets import collect_targets
from spacy_stance.records import Stance
from spacy_stance.tables import write_table
from tests.jobs.stub_pipeline import interrupt_job, read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")
COAL = {"coal": ["it", "burning more coal"]}


def test_predict_averages_the_scores_of_paraphrases():
    write_posts("in.csv", 6)
    predict("in.csv", "mean.csv", COAL)
    predict("in.csv", "each.csv", ["coal", *COAL["coal"]])
    score_columns = ["p_favor", "p_against", "p_neutral", "stance_relevance"]
    mean = pd.read_csv("mean.csv")
    expected = pd.read_csv("each.csv").groupby("id")[score_columns].mean()
    assert mean[score_columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)
    assert set(mean.target) == {"coal"}
    assert read_metadata(Path("mean.csv")).wordings == {"coal": ["coal", *COAL["coal"]]}


def test_average_stances_uses_mean_probability_not_majority_vote():
    stances = [Stance.from_scores("w", {"yes": p, "no": 1 - p}) for p in (0.4, 0.4, 1.0)]
    mean = average_stances("coal", stances)
    assert (mean.target, mean.label, mean.relevance) == ("coal", "yes", None)
    assert mean.score == pytest.approx(0.6)


def test_ask_as_recorded_reproduces_the_results():
    write_posts("in.csv", 3)
    predict("in.csv", "out.csv", COAL | {"tea": []}, about="the mine")
    rows = read_csv("out.csv")
    pairs = [(row["text"], f" {row['target'].upper()}") for row in rows[::2]]
    pairs += [(row["text"], row["target"]) for row in rows[1::2]]
    stances = ask_as_recorded(load_model(), read_metadata(Path("out.csv")), pairs)
    expected = [float(row["p_favor"]) for row in rows[::2] + rows[1::2]]
    assert [stance.scores["favor"] for stance in stances] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("first_run", [interrupt_job, predict])
def test_predict_requires_overwrite_after_paraphrases_change(first_run):
    write_posts("in.csv", 50)
    first_run("in.csv", "out.csv", COAL)
    with pytest.raises(DataError, match="the paraphrases of a target"):
        predict("in.csv", "out.csv", "coal")
    assert predict("in.csv", "out.csv", COAL).scored < 50


def test_predict_defaults_to_no_paraphrases_if_the_metadata_key_is_missing():
    write_posts("in.csv", 3)
    predict("in.csv", "out.csv", "coal")
    metadata = json.loads(Path("out.csv.meta.json").read_text())
    del metadata["wordings"], metadata["evidence"]
    Path("out.csv.meta.json").write_text(json.dumps(metadata))
    assert predict("in.csv", "out.csv", "coal").already_done
    with pytest.raises(DataError, match="paraphrases"):
        predict("in.csv", "out.csv", COAL)


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.xlsx", "t.jsonl", "t.parquet"])
def test_collect_targets_reads_a_table_in_each_format(name):
    rows = [
        [1, "coal", "coal power | | Coal|burning coal", "a text, with a comma"],
        [2, None, "cleared", None],
        [3, "@mayor", None, "=1"],
        [4, "COAL ", "pits", None],
    ]
    write_table(Path(name), ["rank", "Target", "wordings", "example"], rows)
    assert collect_targets("tea", name) == {
        "tea": ["tea"],
        "coal": ["coal", "coal power", "burning coal", "pits"],
        "@mayor": ["@mayor"],
    }


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("t.txt", "\ufeffTarget\r\n\r\nYes, or no?\r\n", [["Target"], ["Yes, or no?"]]),
        ("t.txt", "target\ncoal\n", [["coal"]]),
        ("t.txt", "coal | pits\n2024", [["coal", "pits"], ["2024"]]),
        ("t.csv", "target;wordings\ncoal;pits|mines\n", [["coal", "pits", "mines"]]),
        ("t.csv", "target,wordings\ncoal,a|b|c\ntea,d|e|f\n", [["coal", *"abc"], ["tea", *"def"]]),
        ("t.jsonl", '{"target": "a|b", "wordings": ["c|d"]}', [["a|b", "c|d"]]),
    ],
)
def test_collect_targets_parses_manually_written_files(name, content, expected):
    Path(name).write_bytes(content.encode())
    assert list(collect_targets((), name).values()) == expected


def test_collect_targets_accepts_a_dataframe_or_series():
    frame = pd.DataFrame({"target": ["coal", "tea"], "wordings": ["pits", None]})
    assert collect_targets(frame) == {"coal": ["coal", "pits"], "tea": ["tea"]}
    assert list(collect_targets(frame.target)) == ["coal", "tea"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("topic\ncoal\n", "no column called 'target'"),
        ("target,n\n,1\n", "lists no target"),
        ("target\ncoal\n#NAME?\n", "row 3: its target is '#NAME"),
    ],
)
def test_collect_targets_rejects_an_invalid_file(content, message):
    Path("t.csv").write_text(content)
    with pytest.raises(DataError, match=message):
        collect_targets((), "t.csv")


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([["coal", "pits"]], "give a target paraphrases"),
        ({"coal": [" "]}, "is empty"),
        ({"coal": ["word " * 200]}, "128 tokens"),
        ({"coal": list(map(str, range(100)))}, "has 101 paraphrases"),
        (list(map(str, range(10_001))), "over 10,000 targets"),
    ],
)
def test_predict_rejects_invalid_targets_before_scoring(keywords, targets, message):
    write_posts("in.csv", 3)
    with pytest.raises(InputError, match=message):
        predict("in.csv", "out.csv", targets)
    assert keywords.predicted_pairs == []


def test_predict_never_overwrites_the_targets_file():
    write_posts("in.csv", 3)
    write_csv("t.csv", [["target"], ["coal"]])
    with pytest.raises(DataError, match="never overwritten"):
        predict("in.csv", "t.csv", targets_file="t.csv", overwrite=True)
