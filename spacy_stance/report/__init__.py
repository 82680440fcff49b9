"""Build a self-contained HTML report of shares, examples and validation, with CSV tables."""

from spacy_stance.report.build import report
from spacy_stance.report.page import Report

__all__ = ["Report", "report"]
