"""Read binary labels for offense or humor, given as yes or no or as a rating from 0 to 5.

A table that is labelled for offense may also have a column for each abuse category.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from spacy_stance.annotations.items import MAX_LABELLED_ROWS, STRATUM_COLUMN
from spacy_stance.annotations.spellings import apply_label_map, make_spelling_key
from spacy_stance.errors import DataError, InputError
from spacy_stance.records import CATEGORY_THRESHOLD, MAX_RATING, OFFENSE_THRESHOLD
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.cells import is_blank, make_name_key, to_printable
from spacy_stance.tables.nested import expand_field
from spacy_stance.tables.posts import TEXT_COLUMN_HINT, get_row_text, is_missing_value
from spacy_stance.tables.table import Table, make_row_error

STANCE_TASK = "stance"
RATING_TASKS = ("offense", "humor")
DEFAULT_CUTOFF = OFFENSE_THRESHOLD
UNWEIGHTED_WARNING = (
    "The sample is stratified, and these scores are not weighted. "
    "For thresholds that hold on all the texts, label a sample drawn without stratification."
)

_TASK_WORDS = {
    "offense": [
        *("offense", "offence", "offensive", "toxic", "toxicity"),
        *("abusive", "abuse", "hateful", "hate", "hate speech"),
    ],
    "humor": ["humor", "humour", "humorous", "funny", "joke"],
}
"""Keywords by task, in priority order. Each is valid as a column name and as a positive label."""
_CATEGORY_WORDS = {
    "hate": ["hate", "hateful", "hate speech", "identity hate", "identity attack"],
    "threat": ["threat", "threatening"],
    "insult": ["insult", "insulting"],
    "profanity": ["profanity", "profane", "obscene"],
}
"""The keywords of each of `CATEGORIES`, which are used like those of a task."""
_COLUMN_AFFIXES = re.compile(r"^(is|has|label|gold)[ .-]?|[ .-](label|gold|rating)$|\?$")
_GENERIC_COLUMNS = ["label", "gold"]
_RATER_COLUMNS = {"is_humor", "humor_rating"}
"""The output columns of `rate` whose names collide with label column names."""
_OTHER_POSITIVE_LABELS = {"offense": ["off"], "humor": []}
_NEGATIVE_LABELS = {
    "offense": ["inoffensive", "harmless", "ok", "clean", "normal", "neither"],
    "humor": ["serious", "unfunny"],
}


@dataclass
class BinaryLabels:
    """Texts with binary labels.

    Attributes:
        column: The name of the label column.
        texts: The texts of the labelled rows.
        row_numbers: The row number of each of `texts`.
        is_positive: The binary label of each of `texts`.
        empty_text_count: The number of rows that have no text.
        unlabelled_count: The number of rows that have a text and no label.
        warnings: Messages about the reader's assumptions.
    """

    column: str
    texts: list[str] = field(default_factory=list)
    row_numbers: list[int] = field(default_factory=list)
    is_positive: list[bool] = field(default_factory=list)
    empty_text_count: int = 0
    unlabelled_count: int = 0
    warnings: list[str] = field(default_factory=list)


@dataclass
class CategoryLabels:
    """The binary labels of the abuse categories that a table has a column for.

    Attributes:
        columns: The name of each category's column.
        is_positive: Each category's labels, by row number. Unlabelled rows are absent.
        warnings: A message for each column that was ignored.
    """

    columns: dict[str, str] = field(default_factory=dict)
    is_positive: dict[str, dict[int, bool]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def infer_task(table: Table, form: LabelledForm) -> str:
    """Infer from the column names whether a table is labelled for stance, offense or humor.

    Args:
        table: The labelled table.
        form: The caller's column options.
    """
    if form.target is not None:
        return STANCE_TASK
    explicit_columns = form.get_label_columns()
    for task in RATING_TASKS:
        if any(_normalize_column_name(name) in _TASK_WORDS[task] for name in explicit_columns):
            return task
    if form.target_column != "target" or table.find_column("target") is not None:
        return STANCE_TASK
    tasks = [task for task in RATING_TASKS if _find_label_column(table, _TASK_WORDS[task], form)]
    if len(tasks) == 1 and not explicit_columns:
        return tasks[0]
    hint = (
        "For stance, name the column of targets with `target_column`, or give one for all with "
        "`target`. Otherwise give `task='offense'` or `task='humor'`."
    )
    raise table.make_column_error("has no column called 'target'", hint)


def read_binary_labels(
    table: Table, task: str, form: LabelledForm, cutoff: float = DEFAULT_CUTOFF
) -> BinaryLabels:
    """Read the rows that have both a text and a label.

    Args:
        table: The labelled table.
        task: `offense` or `humor`.
        form: The caller's column options.
        cutoff: The lowest rating that is a positive label.
    """
    if not 0 < cutoff <= MAX_RATING:
        raise InputError(f"`cutoff` must be above 0 and at most {MAX_RATING}, got {cutoff}.")
    label_column = _choose_label_column(table, task, form)
    table, text_index = expand_field(table, form.text_column, TEXT_COLUMN_HINT)
    hint = "Name the column of labels with `label_column`."
    table, label_index = expand_field(table, label_column, hint)
    positive_words = [*_TASK_WORDS[task], *_OTHER_POSITIVE_LABELS[task]]
    spellings = _build_spellings(positive_words, _NEGATIVE_LABELS[task])
    spellings = apply_label_map(spellings, form.label_map, "yes or no")
    result = BinaryLabels(table.columns[label_index], warnings=list(table.warnings))
    ratings = set()
    for row in table.rows():
        text = get_row_text(table, row, text_index)
        cell = row.cells[label_index]
        is_positive = spellings.get(make_spelling_key(cell))
        if not text or is_missing_value(text):
            result.empty_text_count += 1
            continue
        if is_positive is None and (is_blank(cell) or is_missing_value(cell)):
            result.unlabelled_count += 1
            continue
        if is_positive is None:
            rating = _parse_rating(table, row.number, cell)
            ratings.add(rating)
            is_positive = rating >= cutoff
        if len(result.texts) >= MAX_LABELLED_ROWS:
            problem = f"the limit is {MAX_LABELLED_ROWS:,} labelled rows. Use a part of the file."
            raise make_row_error(table.path, row.number, problem)
        result.texts.append(text)
        result.row_numbers.append(row.number)
        result.is_positive.append(is_positive)
    if not result.texts:
        hint = f"Fill in the column {table.columns[label_index]!r} with yes or no, or a rating."
        raise DataError(f"{table.path} has no row with both a text and a label. {hint}")
    if table.find_column(STRATUM_COLUMN) is not None:
        result.warnings.append(UNWEIGHTED_WARNING)
    if ratings - {0, 1}:
        result.warnings.append(
            f"A label of {cutoff:g} or more counts as yes. `cutoff` changes that."
        )
    return result


def read_category_labels(table: Table, form: LabelledForm, labels: BinaryLabels) -> CategoryLabels:
    """Read each column that is named after an abuse category.

    A label is yes, no, or a proportion of annotators, which is positive from 0.5. A column with
    any other value is ignored with a warning, because the caller did not name it.

    Args:
        table: The labelled table.
        form: The caller's column options.
        labels: The table's offense labels, which are reused if their column is a category's.
    """
    result = CategoryLabels()
    for category, words in _CATEGORY_WORDS.items():
        if (column := _find_label_column(table, words, form)) is None:
            continue
        try:
            if column == labels.column:
                is_positive = dict(zip(labels.row_numbers, labels.is_positive, strict=True))
            else:
                is_positive = _read_category_column(table, column, words)
        except DataError as error:
            result.warnings.append(f"The column {column!r} was not scored. {error}")
        else:
            result.columns[category] = column
            result.is_positive[category] = is_positive
    return result


def _read_category_column(table: Table, column: str, words: Sequence[str]) -> dict[int, bool]:
    index = table.columns.index(column)
    spellings = _build_spellings(words, [])
    labels = {}
    for row in table.rows():
        cell = row.cells[index]
        if (is_positive := spellings.get(make_spelling_key(cell))) is not None:
            labels[row.number] = is_positive
        elif (proportion := _parse_number(cell, 1)) is not None:
            labels[row.number] = proportion >= CATEGORY_THRESHOLD
        elif not (is_blank(cell) or is_missing_value(cell)):
            problem = f"{to_printable(cell, 40)!r} is not yes, no, or a number from 0 to 1."
            raise make_row_error(table.path, row.number, problem)
    return labels


def _parse_number(cell: object, maximum: float) -> float | None:
    """Return the number in `cell`, or None unless it is from 0 to `maximum`."""
    with suppress(ValueError):
        number = float(make_name_key(cell).replace(",", "."))
        if 0 <= number <= maximum:
            return number
    return None


def _parse_rating(table: Table, row_number: int, cell: object) -> float:
    if (rating := _parse_number(cell, MAX_RATING)) is not None:
        return rating
    label = to_printable(cell, 40)
    problem = f"the label {label!r} is not yes, no, or a rating from 0 to {MAX_RATING}."
    hint = "Correct it, or map it to yes or no with `label_map`."
    raise make_row_error(table.path, row_number, f"{problem} {hint}")


def _normalize_column_name(name: str) -> str:
    """Normalize `name`: `is_toxic`, `isToxic`, `toxic_label` and `Toxic?` become `toxic`."""
    return _COLUMN_AFFIXES.sub("", make_spelling_key(name))


def _find_label_column(table: Table, words: Sequence[str], form: LabelledForm) -> str | None:
    """Return the column named after the first of `words` that matches. Shorter names come first."""
    excluded = _RATER_COLUMNS if "humor_probability" in table.columns else set()
    names = [
        name
        for name in sorted(table.columns, key=len)
        if name not in excluded and make_name_key(name) != make_name_key(form.text_column)
    ]
    matches = (name for word in words for name in names if _normalize_column_name(name) == word)
    return next(matches, None)


def _choose_label_column(table: Table, task: str, form: LabelledForm) -> str:
    match form.get_label_columns():
        case []:
            generic_columns = (
                name for name in _GENERIC_COLUMNS if table.find_column(name) is not None
            )
            task_column = _find_label_column(table, _TASK_WORDS[task], form)
            return task_column or next(generic_columns, "label")
        case [name]:
            return name
        case names:
            raise InputError(f"For {task}, give one `label_column`, not {len(names)}.")


def _build_spellings(positive: Sequence[str], other_negative: Iterable[str]) -> dict[str, bool]:
    negated = [prefix + word for word in positive for prefix in ("not ", "no ", "non ", "non-")]
    negative = ["no", "n", "false", "f", "not", "none", *other_negative, *negated]
    spellings = dict.fromkeys(["yes", "y", "true", "t", *positive], True)
    return spellings | dict.fromkeys(negative, False)
