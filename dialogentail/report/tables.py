"""Titled tables and sentences, for a terminal, a Markdown page or a paper."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from dialogentail.report.wording import format_cell, printable

_STARTS_WITH_NUMBER = re.compile(r"\[?[-+<]?\.?\d")
_NUMBER_AND_TAIL = re.compile(r"[-+]?[\d.,]*%?((?: [(\[].*)?)")
# An underscore inside a word and a bracket that opens no link are text already, and read better unescaped.
_MARKDOWN_MARKUP = re.compile(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or None."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def signature_lines(signatures: Mapping[str, str]) -> Table:
    return Table("Signatures", [], [], "\n".join(signatures.values()))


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


def format_html(sections: Iterable[str | Table]) -> str:
    """For a notebook. The classes stop it from typesetting what stands between a user's dollar signs."""
    parts = []
    for section in sections:
        if isinstance(section, str):
            parts.append(f"<p>{_html_text(section)}</p>")
            continue
        parts.append(f"<p><b>{_html_text(section.title)}</b></p>")
        if section.rows:
            head = "".join(f"<th>{_html_text(header)}</th>" for header in section.headers)
            rows = ("".join(f"<td>{_html_text(cell)}</td>" for cell in row) for row in section.rows)
            parts.append(f"<table><thead><tr>{head}</tr></thead><tr>{'</tr><tr>'.join(rows)}</tr></table>")
        parts += [f"<p><small>{_html_text(line)}</small></p>" for line in section.note.splitlines()]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_text(value: object) -> str:
    return html.escape(format_cell(value))


def format_table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """Aligned columns under a ruled header: text to the left, numbers to the right, ``-`` for None."""
    columns = [[format_cell(value) for value in column] for column in zip(*rows, strict=True)]
    numeric = [index > 0 and holds_numbers(column) for index, column in enumerate(columns)]
    columns = [_pad_tails(column) if right else column for column, right in zip(columns, numeric, strict=True)]
    table = tabulate(
        zip(*columns, strict=True),
        [printable(header) for header in headers],
        colalign=["right" if right else "left" for right in numeric],
        disable_numparse=True,
        preserve_whitespace=True,
    )
    return "\n".join(line.rstrip() for line in table.splitlines())


def holds_numbers(column: Sequence[str]) -> bool:
    filled = [cell for cell in column if cell not in ("", "-")]
    return 2 * sum(bool(_STARTS_WITH_NUMBER.match(cell)) for cell in filled) >= len(filled)


def _pad_tails(column: Sequence[str]) -> list[str]:
    """Make what follows each number, such as its interval, equally long, so that the numbers line up."""
    tails = [len(match[1]) if (match := _NUMBER_AND_TAIL.fullmatch(cell)) else None for cell in column]
    longest = max(tail or 0 for tail in tails)
    return [cell if tail is None else cell + " " * (longest - tail) for cell, tail in zip(column, tails, strict=True)]


def format_markdown(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """A GitHub-flavoured table."""
    cells = [[format_cell(value) for value in row] for row in rows]
    alignment = [
        "right" if index and holds_numbers(column) else "left" for index, column in enumerate(zip(*cells, strict=True))
    ]
    escaped = [[_escape_markdown(cell) for cell in row] for row in cells]
    names = [_escape_markdown(format_cell(header)) for header in headers]
    return tabulate(escaped, names, tablefmt="pipe", colalign=alignment, disable_numparse=True)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)


def format_latex(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """A ``tabular`` that needs the booktabs package."""
    cells = [[format_cell(value) for value in row] for row in rows]
    alignment = "".join(
        "r" if index and holds_numbers([row[index] for row in cells]) else "l" for index in range(len(headers))
    )
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _latex_line(map(format_cell, headers)), r"\midrule"]
    return "\n".join([*head, *map(_latex_line, cells), r"\bottomrule", r"\end{tabular}"])


def _latex_line(cells: Iterable[str]) -> str:
    line = " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells)
    # The rule or line break before a row would take a leading [ * or ( as its own argument.
    guard = "{}" if line.lstrip().startswith(("[", "*", "(")) else ""
    return rf"{guard}{line} \\"
