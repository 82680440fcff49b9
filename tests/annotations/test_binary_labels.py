from pathlib import Path

import pytest

from spacy_stance.annotations.binary_labels import infer_task, read_binary_labels
from spacy_stance.tables import LabelledForm, Row, Table


@pytest.mark.parametrize(
    ("name", "task"),
    [
        *((name, "offense") for name in ["is_toxic", "isToxic", "Toxic?", "hate_speech"]),
        *((name, "offense") for name in ["offense_rating", "label_offensive", "toxicity"]),
        *((name, "humor") for name in ["is_funny", "humour_label"]),
    ],
)
def test_infer_task_finds_label_column_in_output_of_rate(name, task):
    columns = ["text", name, "is_humor", "humor_probability", "humor_rating", "humor_offense"]
    table = Table(Path("a"), columns, lambda: iter([Row(2, ["a", "yes", False, 0, 0, 0])]))
    assert infer_task(table, LabelledForm()) == task
    assert read_binary_labels(table, task, LabelledForm()).is_positive == [True]
