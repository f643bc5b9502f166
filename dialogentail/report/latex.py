"""Tables for a paper, in booktabs style."""

from collections.abc import Iterable, Sequence

from dialogentail.report.terminal import format_cell, holds_numbers

_ESCAPES = str.maketrans(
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


def format_latex(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """A ``tabular`` that needs the booktabs package."""
    cells = [[format_cell(value) for value in row] for row in rows]
    alignment = "".join(
        "r" if index and holds_numbers([row[index] for row in cells]) else "l" for index in range(len(headers))
    )
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _line(map(format_cell, headers)), r"\midrule"]
    return "\n".join([*head, *map(_line, cells), r"\bottomrule", r"\end{tabular}"])


def _line(cells: Iterable[str]) -> str:
    line = " & ".join(cell.translate(_ESCAPES) for cell in cells)
    # The rule or line break before a row would take a leading [ * or ( as its own argument.
    guard = "{}" if line.lstrip().startswith(("[", "*", "(")) else ""
    return rf"{guard}{line} \\"
