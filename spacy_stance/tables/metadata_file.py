"""Locate and parse the JSON file that describes a table. `jobs/metadata.py` has its schema."""

import json
from pathlib import Path
from typing import Any

from spacy_stance.errors import DataError

METADATA_SUFFIX = ".meta.json"
METADATA_HINT = "Restore it, or delete it."


def get_metadata_path(table_path: Path) -> Path:
    """Return the path of the metadata file of `table_path`.

    If `table_path` is a symbolic link, the result may be the metadata file of the link's target.
    """
    path = table_path.with_name(table_path.name + METADATA_SUFFIX)
    if table_path.is_symlink() and not path.exists():
        return Path(f"{table_path.resolve()}{METADATA_SUFFIX}")
    return path


def read_metadata_json(table_path: Path) -> dict[str, Any] | None:
    """Return the object in the metadata file of `table_path`, or None if it is missing."""
    path = get_metadata_path(table_path)
    if not path.exists():
        return None
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged ({error}). {METADATA_HINT}") from error
    if not isinstance(content, dict) or "format_version" not in content:
        raise DataError(f"{path} is damaged (it has no 'format_version'). {METADATA_HINT}")
    return content
