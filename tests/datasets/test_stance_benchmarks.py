import pytest
import srsly

from spacy_stance.datasets.folds import build_leave_one_out_folds
from spacy_stance.datasets.stance_benchmarks import (
    MERGERS,
    read_official_wtwt,
    read_vast,
    read_wtwt,
)
from spacy_stance.errors import DataError
from spacy_stance.records import StanceRow

WTWT_RECORD = {"tweet_id": "1", "merger": "ANTM_CI", "stance": "support"}


@pytest.mark.parametrize(("natural_targets", "expected"), [(False, "coal"), (True, "Coal")])
def test_read_vast_ignores_new_topic_of_synthetic_rows(tmp_path, natural_targets, expected):
    (tmp_path / "vast").mkdir()
    (tmp_path / "vast/vast_test.csv").write_text(
        "post,topic_str,new_topic,label,type_idx\n"
        "we love coal,coal,Coal,1,1\n"
        "we love coal,rain,Tea,2,4\n"
    )
    rows = read_vast(tmp_path, "test", natural_targets=natural_targets)
    assert [(row.target, row.label) for row in rows] == [(expected, "favor"), ("rain", "neutral")]


def test_read_wtwt_parses_multiline_tweets(tmp_path):
    (tmp_path / "wtwt").mkdir()
    for code in MERGERS:
        content = f"we love\ntea\n{code}\n-1\nno deal\n{code}\n2\n"
        (tmp_path / f"wtwt/{code.lower()}.raw").write_text(content)
    assert read_wtwt(tmp_path) == [
        StanceRow(text, target, label)
        for target in MERGERS.values()
        for text, label in [("we love\ntea", "refute"), ("no deal", "unrelated")]
    ]


@pytest.mark.parametrize(
    ("fields", "message"), [({}, "`text`"), ({"text": None}, "1 of the 1 records")]
)
def test_read_official_wtwt_rejects_record_without_text(tmp_path, fields, message):
    srsly.write_json(path := tmp_path / "wtwt.json", [WTWT_RECORD | fields])
    with pytest.raises(DataError, match=message):
        read_official_wtwt(path)


def test_read_official_wtwt_skips_other_mergers(tmp_path):
    records = [WTWT_RECORD | {"text": "deal"}, WTWT_RECORD | {"merger": "FOXA_DIS"}]
    srsly.write_json(path := tmp_path / "wtwt.json", records)
    assert read_official_wtwt(path) == [StanceRow("deal", MERGERS["ANTM_CI"], "support")]


def test_leave_one_out_folds_have_test_target_only_in_test_split():
    rows = [
        StanceRow(f"{target} {index}", target, "favor") for target in "abc" for index in range(8)
    ]
    folds = build_leave_one_out_folds(rows)
    assert list(folds) == ["a", "b", "c"]
    for target, fold in folds.items():
        assert {row.target for row in fold.test} == {target}
        assert fold.dev and target not in {row.target for row in (*fold.train, *fold.dev)}


def test_leave_one_out_folds_exclude_retweets_of_test_texts():
    texts = ["Deal done! https://t.co/a", "RT @sam: deal done https://t.co/b", "no deal"]
    rows = [StanceRow(text, target, "favor") for text, target in zip(texts, "abb", strict=True)]
    assert build_leave_one_out_folds(rows)["a"] == (rows[2:], [], rows[:1])
