"""One self-contained HTML page: the verdict, tables, plots, and the conversations as chats."""

from dialogentail.report.html.page import ReportBuilder
from dialogentail.report.table import Table

__all__ = ["ReportBuilder", "Table"]
