"""The HTML report: one file that loads nothing, and answers from the data that it carries."""

from contextkit.evaluation.report.page import Report, page_of

__all__ = ["Report", "page_of"]
