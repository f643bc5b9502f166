"""Sentences and titled tables, one after another, for a terminal, a Markdown page or a paper."""

from collections.abc import Iterable

from dialogentail.report.latex import format_latex
from dialogentail.report.markdown import format_markdown
from dialogentail.report.table import Table
from dialogentail.report.terminal import format_table, printable


def format_sections(sections: Iterable[str | Table], style: str | None = None) -> str:
    """`style` is ``markdown``, ``latex``, or None for plain text. A table with no rows leaves its title and note."""
    return "\n\n".join(_section(section, style) for section in sections)


def _section(section: str | Table, style: str | None) -> str:
    if isinstance(section, str):
        return _prose(section, style)
    parts = [_prose(section.title, style)]
    if section.rows:
        formatter = {None: format_table, "markdown": format_markdown, "latex": format_latex}[style]
        parts.append(formatter(section.rows, section.headers))
    parts += [_prose(line, style) for line in section.note.splitlines()]
    return ("\n\n" if style == "markdown" else "\n").join(parts)


def _prose(text: str, style: str | None) -> str:
    return f"% {printable(text)}" if style == "latex" else printable(text)
