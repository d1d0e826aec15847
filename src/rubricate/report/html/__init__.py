"""The HTML report: one file that holds its own data, and may make no request."""

from rubricate.report.html.page import HtmlReport

__all__ = ["HtmlReport"]
