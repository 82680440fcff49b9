"""Parse a column of numbers that may have thousands separators or decimal commas."""

import pandas as pd

from spacy_stance.errors import DataError

OTHER_GROUP_SEPARATORS = r"(?<=[0-9])[\s'’](?=[0-9]{3}(?![0-9]))"


def parse_numbers(column: pd.Series) -> pd.Series:
    """Parse `column` into floats, with NaN for non-numeric values.

    One decimal mark, a point or a comma, applies to the whole column.

    Args:
        column: A Series of strings, with the column name as its name and row numbers as its index.

    Raises:
        DataError: The values do not determine the decimal mark, as with `1,251` and `950`.
    """
    texts = column.str.strip().str.replace(OTHER_GROUP_SEPARATORS, "", regex=True)
    with_point = _parse_numbers_with_separators(texts, decimal_mark=".", group_separator=",")
    with_comma = _parse_numbers_with_separators(texts, decimal_mark=",", group_separator=".")
    if with_point.count() != with_comma.count():
        return max(with_point, with_comma, key=pd.Series.count)
    is_ambiguous = (with_point != with_comma) & with_point.notna() & with_comma.notna()
    if not is_ambiguous.any() or not with_point.isna().equals(with_comma.isna()):
        return with_point
    ambiguous_texts = texts[is_ambiguous]
    has_comma = ambiguous_texts.str.contains(",").any()
    has_point = ambiguous_texts.str.contains(".", regex=False).any()
    has_large_integer = texts.str.fullmatch("[-+]?[0-9]{3,}").any()
    if not has_comma and not has_large_integer:
        return with_point
    # A formatter that writes 950 without decimals does not write 1.25 with a trailing zero.
    if has_large_integer and has_comma != has_point and ambiguous_texts.str.endswith("0").any():
        return with_point if has_comma else with_comma
    number, text = next(iter(ambiguous_texts.items()))
    raise DataError(
        f"Row {number}: {text!r} in {column.name!r} could have a decimal mark or a thousands "
        "separator. Write the column as 1.25 or 1250.0, with a decimal point and no separators."
    )


def _parse_numbers_with_separators(
    texts: pd.Series, decimal_mark: str, group_separator: str
) -> pd.Series:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{group_separator}][0-9]{{2,3}})*[{group_separator}][0-9]{{3}}"
    pattern = f"[-+]?(?:{grouped}|[0-9]*)(?:[{decimal_mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    plain = texts.str.replace(group_separator, "").str.replace(decimal_mark, ".")
    return pd.to_numeric(plain.where(texts.str.fullmatch(pattern)), errors="coerce").astype(float)
