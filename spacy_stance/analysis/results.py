"""The public interface for streaming the output of `predict`."""

from spacy_stance.results.reader import ResultRow, ResultsTable, open_results

__all__ = ["ResultRow", "ResultsTable", "open_results"]
