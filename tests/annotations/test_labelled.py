import pytest

from spacy_stance.annotations.labelled import read_labelled
from spacy_stance.errors import DataError
from spacy_stance.tables import LabelledForm

LABELS = ("favor", "against", "neutral")


@pytest.fixture
def read_labels(tmp_path):
    def read_labels(content, labels=LABELS, **form):
        (tmp_path / "labels.csv").write_text(content, encoding="utf-8")
        return read_labelled(tmp_path / "labels.csv", labels, LabelledForm(**form))

    return read_labels


def test_read_labelled_maps_synonyms_to_labels(read_labels):
    spelled = ["pro", " CON", "FAVOR", "NONE", "Argument_against", "favour."]
    labelled = read_labels("Text,Target,Stance\n" + "".join(f"{s},coal,{s}\n" for s in spelled))
    assert [row.label[0] for row in labelled.rows] == list("fafnaf")


def test_read_labelled_maps_synonyms_to_custom_labels(read_labels):
    labelled = read_labels(
        "text,target,label\na,t,pro\nb,t,Comment\n", ("support", "refute", "comment")
    )
    assert [row.label for row in labelled.rows] == ["support", "comment"]


def test_read_labelled_requires_label_map_for_numbers(read_labels):
    content = "text,label\na,0\n"
    with pytest.raises(DataError, match=r"row 2: the label '0'.*`label_map`"):
        read_labels(content, target="coal")
    assert read_labels(content, target="coal", label_map={"0": "con"}).rows[0].label == "against"


def test_read_labelled_counts_unlabelled_rows_and_merges_targets(read_labels):
    labelled = read_labels("text,target,label\na,Coal,pro\nb,coal,\nc, COAL ,con\n")
    assert ([row.target for row in labelled.rows], labelled.row_numbers) == (
        ["Coal", "Coal"],
        [2, 4],
    )
    assert labelled.warnings == ["Left out 1 row(s) with no label or no text."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,target,stance,p_favor\na,t,favor,0.9\n", "no column called 'label'"),
        ("text,target,label\na,t,\n", "no row with both"),
        ("text,target,label\na,t,unsure\n", "no row with a definite label.*unsure"),
        ("text,target,label,result_stratum\na,t,pro,s1\n", "'result_stratum_rows'.*weights"),
        ("text,target,label\na,,pro\n", "row 2: the target is empty"),
        ("text,label\na,pro\n", "columns are: 'text', 'label'.*`target`"),
    ],
)
def test_read_labelled_rejects_file_without_labels(read_labels, content, message):
    with pytest.raises(DataError, match=message):
        read_labels(content)


@pytest.mark.parametrize(
    "content",
    [
        "text,target,label_ann,label_bob,label_notes\na,t,pro,pro,ok\nb,t,pro,con,hm\nc,t,con,,\n",
        "text,target,Coder 1,Coder 2\na,t,pro,pro\nb,t,pro,con\nc,t,,con\n",
        "text,target,label,coder\na,t,pro,ann\nb,t,pro,ann\nc,t,con,ann\n"
        "b,t,con,bob\na ,T,pro,bob\n",
        "text,target,label\na,t,pro\nb,t,pro\nc,t,con\na,t,pro\nb,t,con\n",
        "result_row,text,target,label,label 2\n1,a,t,pro,pro\n2,b,t,pro,con\n3,c,t,con,\n",
    ],
)
def test_read_labelled_counts_shared_rows_once_and_excludes_ties(read_labels, content):
    labelled = read_labels(content)
    assert [(row.text, row.label) for row in labelled.rows] == [("a", "favor"), ("c", "against")]
    assert labelled.weights == [1, 1]
    assert "2 row(s) were labelled more than once" in labelled.warnings[0]
    assert "1 row(s) on which the coders tie" in labelled.warnings[1]


def test_read_labelled_prefers_adjudicated_label_and_excludes_unsure(read_labels):
    rows = ["a,t,pro,pro,con,", "b,t,pro,pro,con,con", "c,t,?,Unsure,pro,", "d,t,not sure,con,,"]
    labelled = read_labels(
        "\n".join(["text,target,x,y,z,settled", *rows]), label_column=["x", "y", "z"]
    )
    assert [row.text + row.label[0] for row in labelled.rows] == ["af", "ba", "da"]
    assert labelled.warnings[-1] == "Left out 1 row(s) that the coders were unsure of."


def test_read_labelled_maps_unrelated_to_neutral_unless_model_has_it(read_labels):
    content = "text,target,label\na,t,Off topic\nb,t,none\n"
    assert [(r.label, r.relevance) for r in read_labels(content).rows] == [
        ("neutral", 0),
        ("neutral", 1),
    ]
    assert read_labels("text,target,label\nb,t,none\n").rows[0].relevance is None
    assert read_labels(content, ("neutral", "unrelated")).rows[0].label == "unrelated"


def test_read_labelled_ignores_other_label_columns_in_plain_file(read_labels):
    labelled = read_labels("text,target,label,label_model,settled\na,t,pro,con,yes\n")
    assert ([row.label for row in labelled.rows], labelled.warnings) == (["favor"], [])


def test_read_labelled_keeps_duplicate_texts_in_results(read_labels):
    assert len(read_labels("text,target,gold,stance,p_favor\n" + "a,t,pro,favor,1\n" * 2).rows) == 2


def test_read_labelled_weights_exclude_unsure_and_tied_fraction_of_stratum(read_labels):
    header = "result_row,text,target,label,label 2,result_stratum,result_stratum_rows"
    rows = ["1,a,t,pro,,s1,90", "2,b,t,?,,s1,90", "3,c,t,pro,con,s1,90", "4,d,t,,,s1,90"]
    assert read_labels("\n".join([header, *rows, "5,e,t,con,,s2,10"])).weights == [30, 10]


def test_read_labelled_weights_labelled_rows_in_any_number_format(read_labels):
    header = "result_row;text;target;label;result_stratum;result_stratum_rows\n"
    rows = "1.204;a;t;pro;s1;1.200\n2,0;b;t;con;s2;6,00\n3;c;t;pro;S1;1 200\n4;d;t;;s2;6\n"
    labelled = read_labels(header + rows)
    assert (labelled.result_rows, labelled.weights) == (["1204", "2", "3"], [600, 6, 600])


@pytest.mark.parametrize("name", ["label_old", "LabelOld", "label_ann_backup", "label_gpt4"])
@pytest.mark.parametrize("annotator", ["label", "label_ann"])
def test_read_labelled_ignores_and_reports_non_annotator_column(read_labels, annotator, name):
    labelled = read_labels(f"result_row,text,target,{annotator},{name}\n1,a,t,con,pro\n")
    assert labelled.items[0].answers == {"labels": "against"}
    assert repr(name) in labelled.warnings[0]


@pytest.mark.parametrize("name", ["label_bob", "label_tuesday", "label"])
def test_read_labelled_rejects_ambiguous_column_if_label_column_is_nonempty(read_labels, name):
    content = f"result_row,text,target,label,{name}\n1,a,t,con,pro\n"
    with pytest.raises(DataError, match=r"may not be an annotator's.*`label_column`"):
        read_labels(content)
    assert read_labels(content, label_column="label").rows[0].label == "against"


def test_read_labelled_uses_annotator_columns_if_label_column_is_empty(read_labels):
    labelled = read_labels("result_row,text,target,label,label_ann,label_bob\n1,a,t,,con,con\n")
    assert labelled.items[0].answers == {"ann": "against", "bob": "against"}


def test_read_labelled_reads_stance_despite_unrelated_p_columns(read_labels):
    labelled = read_labels("text,target,stance,p_value,p_id\n" + "a,t,pro,0.1,7\n" * 2)
    assert [row.label for row in labelled.rows] == ["favor"]


def test_read_labelled_does_not_read_predictions_of_custom_model(read_labels):
    with pytest.raises(DataError, match="no column called 'label'"):
        read_labels("text,target,stance,p_pro,p_con\na,t,pro,0.9,0.1\n")


def test_read_labelled_maps_integer_label_saved_as_float(read_labels):
    assert (
        read_labels("text,target,label\na,t,1.0\n", label_map={"1": "pro"}).rows[0].label == "favor"
    )


def test_read_labelled_distinguishes_non_latin_targets_of_one_post(read_labels):
    labelled = read_labels("result_row,text,target,label\n1,a,煤炭,pro\n1,a,风能,con\n")
    assert [row.label for row in labelled.rows] == ["favor", "against"]
