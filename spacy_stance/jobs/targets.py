"""Collect a job's targets and their paraphrases from arguments and from a file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from spacy_stance.errors import DataError, InputError
from spacy_stance.tables import Table, open_table
from spacy_stance.tables.cells import MAX_NAME_CHARS, make_name_key, normalize_whitespace, to_text
from spacy_stance.tables.dataframes import Frame, convert_frame_to_table
from spacy_stance.tables.formula_escaping import unescape_formula
from spacy_stance.tables.posts import is_missing_value
from spacy_stance.tables.table import make_row_error

type Targets = str | Iterable[str] | Mapping[str, str | Iterable[str]] | Frame
"""A target, an iterable of targets, a mapping to paraphrases, or a DataFrame of targets."""

PARAPHRASE_SEPARATOR = "|"
MAX_TARGETS = 10_000
MAX_PARAPHRASES = 100


def collect_targets(
    targets: Targets | None, file: str | Path | None = None
) -> dict[str, list[str]]:
    """Map each distinct target to its paraphrases, of which the first is the target itself.

    Names that differ only in case or spacing are merged, and keep their first spelling.

    Args:
        targets: The targets that were passed directly.
        file: A table with a `target` column, or a text file with one target per line.
    """
    groups = [] if targets is None else list(_iterate_paraphrase_lists(targets))
    if file is not None:
        groups += _read_targets_file(Path(file))
    return merge_targets(groups)


def merge_targets(groups: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """Validate and deduplicate targets, as `collect_targets` does.

    Args:
        groups: Sequences that each contain a target followed by its paraphrases.
    """
    by_key: dict[str, dict[str, str]] = {}
    for group in groups:
        paraphrases = by_key.setdefault(make_name_key(group[0]), {})
        for paraphrase in map(_validate_target, group):
            paraphrases.setdefault(make_name_key(paraphrase), normalize_whitespace(paraphrase))
        if len(paraphrases) > MAX_PARAPHRASES:
            raise InputError(
                f"The target {group[0]!r:.60} has {len(paraphrases):,} paraphrases, "
                f"and the limit is {MAX_PARAPHRASES}."
            )
        if len(by_key) > MAX_TARGETS:
            raise InputError(
                f"There are over {MAX_TARGETS:,} targets for every row. Give fewer, or give each "
                "row its own with `target_column`."
            )
    return {paraphrases[key]: list(paraphrases.values()) for key, paraphrases in by_key.items()}


def split_paraphrases(line: str) -> list[str]:
    """Return the non-empty paraphrases in a `line` such as "coal | coal power"."""
    return list(filter(None, map(normalize_whitespace, line.split(PARAPHRASE_SEPARATOR))))


def _iterate_paraphrase_lists(targets: Targets) -> Iterator[list[str]]:
    if isinstance(targets, str):
        yield [targets]
    elif isinstance(targets, Mapping):
        for target, others in targets.items():
            yield [target, others] if isinstance(others, str) else [target, *(others or ())]
    elif hasattr(targets, "columns"):  # `is_frame` would reject a Series of targets.
        yield from _read_targets_table(convert_frame_to_table(cast(Frame, targets)))
    else:
        yield from ([target] for target in targets)


def _validate_target(target: object) -> str:
    if not isinstance(target, str):
        raise InputError(
            f"A target must be a string, got {target!r:.60}. To give a target paraphrases, "
            "write {'coal': ['coal power', 'burning coal']}."
        )
    if len(target) > MAX_NAME_CHARS:
        raise InputError(
            f"A target has {len(target):,} characters, and the limit is {MAX_NAME_CHARS:,}."
        )
    if not target.strip():
        raise InputError("A target is empty. Name a topic or a claim, such as 'coal'.")
    return target


def _read_targets_file(path: Path) -> list[list[str]]:
    if path.suffix.lower() == ".txt":
        lines = [row.cells[0] for row in open_table(path, "target", format="lines").rows()]
        if not lines or not _is_header(lines[0]):
            return _require_targets(list(filter(None, map(split_paraphrases, lines))), path)
    return _read_targets_table(open_table(path, "target"))


def _is_header(line: str) -> bool:
    """Return whether `line` is the header of a table saved as .txt.

    "Target" alone is not a header, because it can be the name of the retailer.
    """
    cells = line.split("\t")
    return line.strip() == "target" or (len(cells) > 1 and "target" in map(make_name_key, cells))


def _read_targets_table(table: Table) -> list[list[str]]:
    """Read the `target` and `wordings` columns, skipping rows with a blank target."""
    hint = "Add that column, or give a .txt file with one target per line."
    target_index = table.require_column("target", hint)
    paraphrase_index = table.find_column("wordings")
    groups = []
    for row in table.rows():
        target = unescape_formula(row.cells[target_index])
        if is_missing_value(target):
            problem = f"its target is {target!r}, a missing value. Retype it, or delete the row."
            raise make_row_error(table.path, row.number, problem)
        if normalize_whitespace(target):
            group = [to_text(target)]
            if paraphrase_index is not None:
                group += _parse_paraphrase_cell(row.cells[paraphrase_index])
            groups.append(group)
    return _require_targets(groups, table.path)


def _parse_paraphrase_cell(cell: object) -> list[str]:
    """Parse a "|"-separated string, or a list from JSON, Parquet or a DataFrame."""
    if isinstance(cell, list):
        return list(filter(None, map(normalize_whitespace, cell)))
    return [] if is_missing_value(cell) else split_paraphrases(to_text(unescape_formula(cell)))


def _require_targets(groups: list[list[str]], path: Path) -> list[list[str]]:
    if not groups:
        raise DataError(f"{path} lists no target. Add at least one.")
    return groups
