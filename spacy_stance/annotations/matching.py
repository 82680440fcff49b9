"""Match each labelled row to its row in the results, regardless of row order."""

from collections.abc import Callable, Sequence
from itertools import compress

from spacy_stance.annotations.filtering import (
    exclude_non_english_rows,
    exclude_training_rows,
    exclude_training_texts,
)
from spacy_stance.annotations.items import make_ascii_key
from spacy_stance.annotations.labelled import LabelledRows
from spacy_stance.results.reader import ResultRow, ResultsTable
from spacy_stance.tables.cells import make_name_key, normalize_whitespace, to_printable
from spacy_stance.tables.table import RESULT_ROW_COLUMN, make_row_error

FIRST_NON_LATIN_LETTER = "\u0370"


def match_evaluation_rows(
    results: ResultsTable, labelled: LabelledRows
) -> tuple[LabelledRows, list[ResultRow]]:
    """Return the rows of `labelled` that are valid for evaluation, and their `results` rows.

    Args:
        results: The results table.
        labelled: The labelled rows. Training texts and unsupported languages are excluded.
    """
    labelled = exclude_training_texts(labelled, results.metadata.tuned_on)
    labelled, matches = match_supported_rows(results, labelled)
    is_training_row = list(map(results.is_training_text, matches))
    labelled = exclude_training_rows(labelled, is_training_row)
    return labelled, list(compress(matches, (not is_training for is_training in is_training_row)))


def match_supported_rows(
    results: ResultsTable, labelled: LabelledRows
) -> tuple[LabelledRows, list[ResultRow]]:
    """Return the rows of `labelled` in a supported language, and their rows in `results`."""
    if results.metadata.other_language:
        labelled = exclude_non_english_rows(labelled, results.metadata.language)
    return labelled, match_labelled_rows(results, labelled)


def match_labelled_rows(results: ResultsTable, labelled: LabelledRows) -> list[ResultRow]:
    """Return the one-to-one match in `results` for each row of `labelled`."""
    if labelled.result_rows:
        return _match_sample(results, labelled)
    return _match_rows_by_text(results, labelled)


def _match_sample(results: ResultsTable, labelled: LabelledRows) -> list[ResultRow]:
    """Match `labelled` to `results` by row number, and verify each text and target.

    `result_row` is a position in the results. A sample that also records each row's `input_row`
    can be matched after the results are sorted.
    """
    positions = set(labelled.result_rows)
    input_rows = {
        item.result_row or "": str(item.provenance.input_row)
        for item in labelled.items
        if item.provenance
    }
    selected: dict[str, list[ResultRow]] = {number: [] for number in input_rows.values()}
    by_position = {}
    for result in results.select_rows(
        lambda position, row: str(position) in positions or results.read_input_row(row) in selected
    ):
        selected.get(results.read_input_row(result.row), []).append(result)
        by_position[str(result.position)] = [result]
    by_input_row = {position: selected[number] for position, number in input_rows.items()}
    attempts = [(_select_matches(labelled, rows), rows) for rows in (by_input_row, by_position)]
    matches, candidates = min(attempts, key=lambda pair: (pair[0].count(None), not pair[1]))
    return _require_all_matches(
        matches, labelled, lambda index: _describe_mismatch(results, labelled, index, candidates)
    )


def _select_matches(
    labelled: LabelledRows, candidates: dict[str, list[ResultRow]]
) -> list[ResultRow | None]:
    matches: list[ResultRow | None] = []
    used_positions = set()
    for row, number in zip(labelled.rows, labelled.result_rows, strict=True):
        matching = [
            result
            for result in candidates.get(number, ())
            if result.position not in used_positions
            and _is_reencoded_text(row.target, result.stance.target)
            and _is_reencoded_text(row.text, result.text)
        ]
        # Two targets of one input row may differ only in punctuation, as "C" and "C++" do.
        match = min(matching, key=lambda result: result.stance.target != row.target, default=None)
        matches.append(match)
        if match is not None:
            used_positions.add(match.position)
    return matches


def _describe_mismatch(
    results: ResultsTable,
    labelled: LabelledRows,
    index: int,
    candidates: dict[str, list[ResultRow]],
) -> str:
    """Return the error message for the unmatched row at `index`.

    If most other rows match, the message reports that this row was edited.
    """
    row, number = labelled.rows[index], labelled.result_rows[index]
    unmatched_count = _select_matches(labelled, candidates).count(None)
    if unmatched_count > max(1, len(labelled.rows) / 2) or not candidates.get(number):
        has_input_rows = results.input_row_index is not None
        order = "" if has_input_rows else ", in their original order"
        return (
            f"its text and target are not in {results.table.path} at {RESULT_ROW_COLUMN} {number}. "
            f"Give the results that the sample was drawn from{order}."
        )
    same_text = [
        result for result in candidates[number] if _is_reencoded_text(row.text, result.text)
    ]
    same_target = [
        result
        for result in candidates[number]
        if _is_reencoded_text(row.target, result.stance.target)
    ]
    if same_text:
        column, original = "target", " or ".join(result.stance.target for result in same_text)
    else:
        column, original = "text", (same_target or candidates[number])[0].text
    return (
        f"its {column} seems to have been edited: {results.table.path} has "
        f"{to_printable(original, 200)!r}. Restore the {column}."
    )


def _match_rows_by_text(results: ResultsTable, labelled: LabelledRows) -> list[ResultRow]:
    """Match rows that were not drawn by `sample`, by their text, target and context."""
    uses_context = any(labelled.contexts) and results.context_source.column is not None

    def get_key(target: str, text: str, context: str | None) -> tuple[str, str, str]:
        return (
            make_name_key(target),
            make_name_key(text),
            make_name_key(context) if uses_context else "",
        )

    rows = zip(labelled.rows, labelled.contexts, strict=True)
    keys = [get_key(row.target, row.text, context) for row, context in rows]
    candidates: dict[tuple[str, str, str], list[ResultRow]] = {key: [] for key in keys}
    for result in results:
        key = get_key(result.stance.target, result.text, results.get_context(result.row))
        if key in candidates:
            candidates[key].append(result)
    by_number = {
        (key, result.row.number): result for key, group in candidates.items() for result in group
    }
    matches = [by_number.pop(pair, None) for pair in zip(keys, labelled.row_numbers, strict=True)]
    if None in matches:  # Otherwise every row already matched by row number.
        remaining = {
            key: iter(
                sorted(group, key=lambda result: results.get_input_row(result) or result.position)
            )
            for key, group in candidates.items()
        }
        matches = [next(remaining[key], None) for key in keys]
    problem = (
        f"its text and target are not in {results.table.path}. "
        "Give the results that the labelled rows come from, and restore any text that was edited."
    )
    return _require_all_matches(matches, labelled, lambda _: problem)


def _require_all_matches(
    matches: Sequence[ResultRow | None],
    labelled: LabelledRows,
    describe_error: Callable[[int], str],
) -> list[ResultRow]:
    if None in matches:
        index = matches.index(None)
        path = labelled.items[index].path if labelled.items else labelled.path
        raise make_row_error(path, labelled.row_numbers[index], describe_error(index))
    return [match for match in matches if match is not None]


def _is_reencoded_text(saved: str, original: str) -> bool:
    """Return whether `saved` could be `original` re-encoded in a legacy code page.

    Re-encoding replaces unsupported characters with `?`, so non-Latin letters are compared only if
    `saved` has no additional `?`.
    """
    if saved == original:
        return True
    if make_ascii_key(saved) != make_ascii_key(original):
        return False
    saved_letters, original_letters = map(_get_non_latin_letters, (saved, original))
    is_lossy = saved.count("?") > original.count("?") or not saved_letters or not original_letters
    return is_lossy or saved_letters == original_letters


def _get_non_latin_letters(text: str) -> str:
    return "".join(
        char
        for char in normalize_whitespace(text).lower()
        if char.isalpha() and char >= FIRST_NON_LATIN_LETTER
    )
