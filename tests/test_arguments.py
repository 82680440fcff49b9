import inspect
from annotationlib import Format
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spacy_stance import InputError, analysis
from spacy_stance.report import report
from spacy_stance.service import serve
from spacy_stance.tables import LabelledForm

PUBLIC_FUNCTIONS = [*filter(inspect.isfunction, vars(analysis).values()), report, serve]


def get_parameters(function):
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS)
def test_public_function_names_each_argument_of_the_wrong_type(function):
    parameters = get_parameters(function)
    required = {name: "a.csv" for name, p in parameters.items() if p.default is p.empty}
    for name in parameters:
        with pytest.raises(InputError, match=f"`{name}` must be .*, got <object"):
            function(**required | {name: object()})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"text_column": 0}, "`text_column` must be a string, got 0."),
        ({"workers": True}, "`workers` must be an integer or None, got True."),
        ({"humor": "no"}, "`humor` must be True or False, got 'no'."),
        ({"targets": None}, "Give targets with `targets`"),
    ],
)
def test_predict_raises_descriptive_error_for_invalid_argument(arguments, expected):
    with pytest.raises(ValueError, match=expected):
        analysis.predict(pd.DataFrame({"text": ["tea"]}), **arguments)


def test_evaluate_checks_the_fields_of_form():
    with pytest.raises(InputError, match="`text_column` must be a string"):
        analysis.evaluate("a.csv", form=LabelledForm(text_column=0))


def test_pilot_accepts_numpy_scalars_and_any_iterable_of_targets():
    with pytest.raises(InputError, match="A pilot has 1 to"):
        analysis.pilot(Path("a.csv"), pd.Series(["tea"]), np.int64(0), humor=np.True_)
