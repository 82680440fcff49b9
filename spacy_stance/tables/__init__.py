"""Read and write users' tables: CSV, TSV, JSON, Parquet and xlsx."""

from typing import TYPE_CHECKING

from spacy_stance.tables.formats import open_table, write_table
from spacy_stance.tables.labelled_form import LabelledForm
from spacy_stance.tables.table import Row, Table

if TYPE_CHECKING:
    from spacy_stance.annotations.labelled import read_labelled

__all__ = ["LabelledForm", "Row", "Table", "open_table", "read_labelled", "write_table"]


def __getattr__(name: str) -> object:
    """Import `read_labelled` on first use, since its module imports this package."""
    if name != "read_labelled":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from spacy_stance.annotations.labelled import read_labelled

    return read_labelled
