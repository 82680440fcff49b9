import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.errors import DataError
from spacy_stance.tables.numbers import parse_numbers


def parse_column(texts):
    return list(parse_numbers(pd.Series(texts, range(2, 2 + len(texts)), name="weight")))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,250", "950", "0"], [1250, 950, 0]),
        (["1.250", "950", "0"], [1250, 950, 0]),
        (["1,251", "950.5"], [1251, 950.5]),
        (["1,251", "1,000,000", "1,00,000"], [1251, 1e6, 1e5]),
        (["1,250", "0,750", "2"], [1.25, 0.75, 2]),
        (["1.250,5", "1.250"], [1250.5, 1250]),
        (["1 250,5", "1'250", "1\u202f250", "1\xa0250"], [1250.5, 1250, 1250, 1250]),
        (["1.125", "1", "2.500"], [1.125, 1, 2.5]),
        (["1e-05", "-2", ".5"], [1e-5, -2, 0.5]),
    ],
)
def test_parse_numbers_infers_decimal_mark_from_column(texts, expected, step):
    assert parse_column(texts[::step]) == expected[::step]


@pytest.mark.parametrize(
    "texts", [["1,251", "950", "0"], ["1,250", "2,500"], ["1,250", "1"], ["1.251", "950"]]
)
def test_parse_numbers_rejects_ambiguous_column(texts):
    with pytest.raises(DataError, match=r"Row 2: .* in 'weight' could have a decimal mark"):
        parse_column(texts)


def test_parse_numbers_returns_nan_for_values_outside_column_convention():
    assert list(map(pd.isna, parse_column(["1.5", "2.5", "1,5", "", "x"]))) == [0, 0, 1, 1, 1]


@given(
    st.lists(st.integers(0, 10**9), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from([1, 2, 4]),
)
def test_parse_numbers_inverts_any_locale(integers, marks, decimals):
    numbers = [integer / 10**decimals for integer in integers]
    texts = [f"{number:,.{decimals}f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert parse_column(texts) == pytest.approx(numbers)
