"""`discover` from end to end, with a stub model that predicts from keywords."""

import json
import stat
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from spacy_stance.analysis import Claim, discover, predict
from spacy_stance.cli import app
from spacy_stance.errors import DataError, InputError
from spacy_stance.tables import open_table
from tests.discovery.stub_detector import StubDetector
from tests.jobs.stub_pipeline import SPANISH, keywords, read_csv, write_csv  # noqa: F401

pytestmark = pytest.mark.usefixtures("keywords")

TEXTS = [
    "I love coal.",
    "=I hate coal!",
    "We hate coal",
    "They hate coal, as you do.",
    "I saw coal.",
    "I love the minimum wage.",
]
EXPECTED_ROWS = [("coal", 1, 3, 0.5, 5), ("minimum wage", 1, 0, 0.0, 1)]
COUNT_COLUMNS = ["target", "favor", "against", "divided", "mentions"]


@pytest.fixture(autouse=True)
def stub(keywords):  # noqa: F811
    """Make the stub predict a non-neutral stance only on a target that the text mentions."""
    predict_stance = keywords.predict_stance
    keywords.predict_stance = lambda text, target: predict_stance(
        text if target in text else "", target
    )
    write_texts(TEXTS)
    return keywords


def write_texts(texts):
    write_csv("posts.csv", [["id", "text"], *enumerate(texts)])


def get_counts(result):
    return [tuple(getattr(row, column) for column in COUNT_COLUMNS) for row in result.targets]


def run_discover(*arguments, **options):
    return CliRunner().invoke(app, ["discover", *arguments], catch_exceptions=False, **options)


def test_command_writes_ranked_rows_and_escapes_formulas():
    write_texts(["I love coal.", "=I hate coal!", "I love the minimum wage."])
    result = run_discover("posts.csv", "-o", "targets.csv")
    assert "Wrote 2 targets to targets.csv, from 3 texts." in result.output
    coal, wage = read_csv("targets.csv")
    assert coal == {
        "target": "coal",
        "wordings": "",
        "favor": "1",
        "against": "1",
        "divided": "1.0",
        "mentions": "2",
        "example_favor": "I love coal.",
        "example_against": "'=I hate coal!",
    }
    assert (wage["target"], wage["example_against"]) == ("minimum wage", "")


def test_discover_deduplicates_texts_and_skips_missing_values(stub):
    write_texts([*TEXTS, "RT @sam: we  HATE coal https://t.co/x", "We hate coal", "NA", " "])
    result = discover("posts.csv")
    assert get_counts(result) == EXPECTED_ROWS
    assert result.notes == ["2 row(s) repeat a text, which counts once.", "2 row(s) have no text."]
    predicted = [pair for pair in stub.predicted_pairs if pair[0] in TEXTS]
    assert len(predicted) == len(set(predicted))


def test_discover_samples_by_seed_regardless_of_row_order(stub):
    def sample_pairs(texts, seed):
        write_texts(texts)
        stub.predicted_pairs.clear()
        result = discover("posts.csv", max_texts=10, seed=seed)
        assert "a random sample of 10 of the 40 distinct texts" in result.notes[0]
        assert get_counts(result) == [("coal", 10, 0, 0.0, 10)]
        return set(stub.predicted_pairs)

    texts = [f"I love coal, {number}" for number in range(40)]
    assert sample_pairs(texts, 0) == sample_pairs(texts[::-1], 0) != sample_pairs(texts, 1)


def test_discover_reads_nested_columns_utf16_and_standard_input():
    lines = [json.dumps({"data": {"body": text}}) for text in TEXTS]
    Path("posts.jsonl").write_text("\n".join(lines), encoding="utf-16")
    assert get_counts(discover("posts.jsonl", text_column="data.body")) == EXPECTED_ROWS
    posts = Path("posts.csv").read_text()
    piped = run_discover("-", "-o", "-", "--output-format", "jsonl", "--top", "1", input=posts)
    assert json.loads(piped.stdout)["against"] == 3


@pytest.mark.parametrize("library", [pd, pl])
def test_discover_returns_frame_of_input_library(library, capsys):
    result = discover(library.DataFrame({"text": [None, *TEXTS]}))
    assert isinstance(result, library.DataFrame)
    assert list(zip(*(result[column] for column in COUNT_COLUMNS), strict=True)) == EXPECTED_ROWS
    assert "100%" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="random sample of 2 of the 6"):
        discover(library.DataFrame({"text": TEXTS}), max_texts=2)
    empty = discover(library.DataFrame({"text": ["Yes!", "👍"]}))
    assert (len(empty), list(empty.columns)) == (0, list(result.columns))


@pytest.mark.parametrize("name", ["targets.csv", "targets.xlsx", "targets.parquet"])
def test_discover_warns_and_writes_empty_table_without_keyphrases(name):
    write_texts(["Yes!", "I love it"])
    assert discover("posts.csv", name).notes == ["No noun phrase stands out in these texts."]
    assert Path(name).exists()


def test_discover_excludes_unsupported_languages(stub):
    stub.is_english_only = True
    write_texts([*TEXTS, SPANISH])
    result = discover("posts.csv")
    assert (get_counts(result), result.texts) == (EXPECTED_ROWS, 6)
    assert "1 text(s) are in another language" in result.notes[0]
    write_texts([SPANISH])
    with pytest.raises(DataError, match="model='auto'"):
        discover("posts.csv")


def test_discover_replaces_output_only_with_overwrite(stub):
    Path("targets.csv").write_text("edited")
    with pytest.raises(DataError, match="already exists"):
        discover("posts.csv", "targets.csv")
    with pytest.raises(DataError, match="is an input"):
        discover("posts.csv", "posts.csv", overwrite=True)
    assert (Path("targets.csv").read_text(), stub.predicted_pairs) == ("edited", [])
    discover("posts.csv", "targets.csv", overwrite=True)
    assert len(read_csv("targets.csv")) == 2


@pytest.mark.parametrize(
    ("file", "options", "error", "message"),
    [
        ("posts.csv", {"top": 501}, InputError, "`top` must be from 1 to 500, got 501"),
        ("posts.csv", {"max_texts": 0}, InputError, "`max_texts` must be at least 1, got 0"),
        ("posts.csv", {"text_column": "body"}, DataError, "`text_column`"),
        ("posts.csv", {"output": "targets.doc"}, DataError, "not a known kind"),
        ("other.csv", {}, DataError, "There is no file"),
        ("posts.csv", {"sum_columns": ["votes"]}, DataError, "no column called .votes."),
        ("posts.csv", {"sum_columns": ["example"]}, InputError, "already has a column"),
        (TEXTS, {}, InputError, "`file` must be a string, a path or a DataFrame"),
        (pd.DataFrame({"text": [None, "NA"]}), {}, DataError, "has no text"),
    ],
)
def test_discover_rejects_invalid_arguments(file, options, error, message):
    with pytest.raises(error, match=message):
        discover(file, **options)


@pytest.mark.parametrize("name", ["targets.csv", "targets.xlsx", "targets.jsonl", "t.parquet"])
def test_predict_accepts_discover_output_file(name):
    assert run_discover("posts.csv", "-o", name).exit_code == 0
    command = ["predict", "posts.csv", "--targets-file", name, "-o", "out.csv"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    stances = [(row["target"], row["stance"]) for row in read_csv("out.csv")]
    assert len(stances) == len(TEXTS) * len(EXPECTED_ROWS)
    for target, favor, against, *_ in EXPECTED_ROWS:
        assert stances.count((target, "favor")) == favor
        assert stances.count((target, "against")) == against


@pytest.mark.parametrize("library", [pd, pl])
def test_predict_accepts_discover_output_frame(library):
    frame = library.DataFrame({"text": TEXTS})
    assert list(predict(frame, targets=discover(frame))["target"][:2]) == ["coal", "minimum wage"]


def write_votes(*votes):
    texts = ["I love coal.", "i LOVE coal.", "We love coal", "I hate coal."]
    write_csv("votes.csv", [["text", "agrees"], *zip(texts, votes, strict=True)])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_command_sums_column_by_stance_including_duplicates(name):
    write_votes(1000, 20, "NA", -3)
    result = run_discover("votes.csv", "-o", name, "--sum", "agrees")
    table = open_table(Path(name), "target")
    [row] = table.rows()
    assert table.columns[-2:] == ["agrees_favor", "agrees_against"]
    assert [float(cell) for cell in row.cells[-2:]] == [1020, -3]
    assert "1,020" in result.output


@pytest.mark.parametrize("library", [pd, pl])
def test_discover_sums_frame_column_with_missing_values(library):
    frame = library.DataFrame({"text": TEXTS[:3], "weight": [0.5, 1.25, None]})
    result = discover(frame, sum_columns="weight")
    assert (result["weight_favor"][0], result["weight_against"][0]) == (0.5, 1.25)


def test_discover_sums_stay_aligned_when_languages_are_excluded(stub):
    stub.is_english_only = True
    rows = [[f"{SPANISH} {n}", 1000] for n in range(8)] + [["I really love the coal we have", 7]]
    write_csv("votes.csv", [["text", "agrees"], *rows])
    sums = discover("votes.csv", sum_columns=["agrees"]).sums
    assert sums == {"agrees_favor": [7], "agrees_against": [0]}


@pytest.mark.parametrize("value", ["many", "1,200", "inf"])
def test_discover_rejects_non_numeric_value_before_predicting(stub, value):
    write_votes(1, 2, value, 4)
    with pytest.raises(DataError, match=f"row 4: 'agrees' is '{value}', which is not a finite"):
        discover("votes.csv", sum_columns=["agrees"])
    assert stub.predicted_pairs == []


def test_discover_language_replaces_detection(stub):
    stub.is_english_only = True
    write_texts([*TEXTS, SPANISH])
    assert discover("posts.csv", language="en").texts == 7


def test_discover_output_is_no_more_readable_than_input():
    Path("posts.csv").chmod(0o600)
    discover("posts.csv", "targets.csv")
    modes = [stat.S_IMODE(Path(name).stat().st_mode) for name in ("posts.csv", "targets.csv")]
    assert modes[0] == modes[1]


@pytest.fixture
def proposals(stub):
    stub.predict_stance = StubDetector().predict_stance
    texts = ["We need sidewalks.", "Sidewalks help children walk.", "No sidewalks, please."]
    write_csv("ideas.csv", [["text", "agrees"], *zip(texts, [600, 500, 29], strict=True)])


@pytest.mark.usefixtures("proposals")
def test_command_prints_claims_with_sums_beside_quotes():
    result = run_discover("ideas.csv", "-o", "claims.csv", "--claims", "--sum", "agrees")
    assert (
        "1. We need sidewalks\n"
        '   2 favor, agrees 1,100: "Sidewalks help children walk."\n'
        '   1 against, agrees 29: "No sidewalks, please."\n'
    ) in result.output
    assert "these counts do not measure agreement" in result.output
    [row] = read_csv("claims.csv")
    assert (row["favor"], row["against"], "divided" in row) == ("2", "1", False)


@pytest.mark.usefixtures("proposals")
@pytest.mark.parametrize("name", ["claims.csv", "claims.xlsx"])
def test_predict_accepts_claims_file(name):
    discover("ideas.csv", name, claims=True, sum_columns="agrees")
    command = ["predict", "ideas.csv", "--targets-file", name, "-o", "out.csv"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    stances = [(row["target"], row["stance"]) for row in read_csv("out.csv")]
    assert stances == [("We need sidewalks", side) for side in ("favor", "favor", "against")]


@pytest.mark.parametrize("library", [pd, pl])
def test_discover_returns_empty_claims_frame_without_proposals(library):
    frame = library.DataFrame({"text": ["Yes!", "👍"], "n": [1, 2]})
    result = discover(frame, claims=True, sum_columns="n")
    assert (len(result), list(result.columns)) == (0, [*Claim._fields, "n_favor", "n_against"])
