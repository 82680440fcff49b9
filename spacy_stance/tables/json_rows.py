"""Read and write JSON Lines and JSON arrays. The columns are the union of the objects' keys."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import to_printable, to_text
from spacy_stance.tables.source import MAX_LINE_CHARS, TableSource, open_text_output
from spacy_stance.tables.table import Row, Table, TableContent, add_row_context, make_row_error

MAX_KEYS = 16_384
BLOCK_CHARS = 1 << 16
ELEMENT_DELIMITERS = re.compile(r"[\s,\[\]]*")
ROW_HINT = 'Each row is one object, such as {"text": "..."}.'
NON_FINITE_VALUES = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
"""The serialized values of the non-finite floats, which JSON cannot represent."""
_EMPTY_LINE = object()
_STRICT_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=to_text)


def read_json_lines(source: TableSource) -> Table:
    """Parse one JSON object from each line of `source`. Values keep their JSON types."""
    return _read_objects(source, _parse_lines)


def read_json_array(source: TableSource) -> Table:
    """Parse `source` as a JSON array, or as concatenated JSON objects.

    A string element is read as a row's value for `source.key_column`.
    """
    return _read_objects(source, _parse_array)


def write_json_lines(path: Path, content: TableContent) -> None:
    """Write each row of `content` to `path` as an object on its own line."""
    with open_text_output(path, "utf-8") as file:
        file.writelines(f"{line}\n" for line in _serialize_rows(content))


def write_json_array(path: Path, content: TableContent) -> None:
    """Write the rows of `content` to `path` as an array of objects."""
    with open_text_output(path, "utf-8") as file:
        file.write("[")
        for index, line in enumerate(_serialize_rows(content)):
            file.write(f",\n{line}" if index else f"\n{line}")
        file.write("\n]\n")


def _read_objects(source: TableSource, parse: Callable[[TableSource], Iterator[Any]]) -> Table:
    def read_records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in enumerate(add_row_context(source.name, parse(source)), 1):
            if record is _EMPTY_LINE:
                continue
            if not isinstance(record, dict):
                raise make_row_error(source.name, number, f"not a JSON object. {ROW_HINT}")
            yield number, record

    keys: dict[str, None] = {}
    for number, record in read_records():
        keys.update(dict.fromkeys(record))
        if len(keys) > MAX_KEYS:
            raise make_row_error(
                source.name, number, f"over {MAX_KEYS:,} distinct keys. Remove some."
            )
    if not keys:
        raise DataError(f"{source.name} is empty. Export it again.")

    def read_rows() -> Iterator[Row]:
        for position, (number, record) in enumerate(read_records(), 1):
            yield Row(number, list(map(record.get, keys)), offset=number - position)

    return Table(source.name, list(keys), read_rows, source.get_warnings())


def _parse_lines(source: TableSource) -> Iterator[Any]:
    for line in source.read_lines():
        try:
            yield _EMPTY_LINE if line.isspace() else json.loads(line)
        except (ValueError, RecursionError) as error:
            hint = "For an array, or objects over several lines, pass `format='json'`."
            raise ValueError(
                f"not valid JSON ({error}). {_describe_text_prefix(line)} {ROW_HINT} {hint}"
            ) from error


def _parse_array(source: TableSource) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    buffer = ""
    end = depth = 0
    with source.open() as file:
        while True:
            delimiters = ELEMENT_DELIMITERS.match(buffer, end)
            assert delimiters is not None
            depth += delimiters[0].count("[") - delimiters[0].count("]")
            if depth not in (0, 1):
                raise ValueError(f"not a JSON object. {ROW_HINT}")
            start = delimiters.end()
            try:
                value, end = decoder.raw_decode(buffer, start)
            except (ValueError, RecursionError) as error:
                remainder = buffer[start:]
                block = file.read(max(BLOCK_CHARS, len(remainder)))
                if not (remainder or block or depth):
                    return
                if not block or len(remainder) > MAX_LINE_CHARS:
                    raise ValueError(
                        f"not valid JSON, truncated, or over {MAX_LINE_CHARS:,} characters "
                        f"({getattr(error, 'msg', error)}). "
                        f"{_describe_text_prefix(remainder)} {ROW_HINT}"
                    ) from None
                buffer = remainder + block
                end = 0
            else:
                source.validate_text(buffer[start:end])
                yield {source.key_column: value} if isinstance(value, str) else value


def _describe_text_prefix(text: str) -> str:
    return f"It starts {to_printable(text[:200], 60)!r}." if text else "The array is not closed."


def _serialize_rows(content: TableContent) -> Iterator[str]:
    for cells in content.rows():
        record = dict(zip(content.columns, cells, strict=True))
        try:
            line = _STRICT_ENCODER.encode(record)
        except ValueError:
            non_strict = json.dumps(record, default=to_text)
            record = json.loads(non_strict, parse_constant=NON_FINITE_VALUES.get)
            line = _STRICT_ENCODER.encode(record)
        yield line
