"""What ``dialogentail score`` prints: its rows as they come, then their means."""

import shutil
from collections.abc import Mapping
from itertools import islice
from typing import IO, TextIO

from dialogentail.io.score_cells import marks, to_json
from dialogentail.report.tables import Table, format_table
from dialogentail.report.wording import UNNAMED, shorten
from dialogentail.scores.summary import Summary
from dialogentail.scores.table import ScoreTable

_ROWS_PER_HEADER = 500


def print_rows(table: ScoreTable, out: TextIO) -> None:
    """The columns that fit a terminal: each metric's main ones, and the first metric's conversation columns."""
    table.history_turns = 0  # none is shown
    first, *others = table.specs
    headers = {"id": "id", "system": "system", first: first}
    headers |= {f"{first}_label": "label", f"{first}_reason": "reason"}
    headers |= {f"{first}_conversation_mean": "conv. mean", f"{first}_conversation_worst_turn": "worst turn"}
    for metric in others:
        headers |= {metric: metric, f"{metric}_label": "label", f"{metric}_reason": "reason"}
    stream = ({name: _cell(row.get(name)) for name in (*headers, "response")} for row in table.rows())
    while page := list(islice(stream, _ROWS_PER_HEADER)):
        asked_for = table.specs.keys() - set(table.optional)
        shown = [name for name in headers if name in asked_for or any(row[name] is not None for row in page)]
        cells = [[row[name] for name in (*shown, "response")] for row in page]
        print(format_table(cells, [*map(headers.__getitem__, shown), "response"]), end="\n\n", file=out)


def _cell(value: object) -> object:
    return shorten(value) if isinstance(value, str) else value


def print_json_lines(table: ScoreTable, out: TextIO) -> None:
    ending = marks(table.row_signatures)
    out.writelines(f"{to_json(row | ending)}\n" for row in table.rows())


def spool_json_rows(table: ScoreTable, spool: IO[str]) -> None:
    """The rows wait on disk for `print_json`, so that a bad row leaves no half of an object on stdout."""
    spool.writelines(f"{',' if number else ''}\n{to_json(row)}" for number, row in enumerate(table.rows()))
    spool.seek(0)


def print_json(summary: Mapping[str, object], spool: IO[str] | None, out: TextIO) -> None:
    if spool is None:
        print(to_json(summary), file=out)
        return
    out.write(to_json(summary).removesuffix("}") + ', "rows": [')
    shutil.copyfileobj(spool, out)
    out.write("\n]}\n")


def means_table(summary: Summary) -> Table:
    systems = summary.by_system if len(summary.by_system) != 1 or None not in summary.by_system else {}
    groups = [(system or UNNAMED, tallies) for system, tallies in systems.items()]
    if len(groups) != 1:
        groups.append(("(all)" if "all" in systems else "all", summary.overall))
    rows = []
    for name, tallies in groups:
        first = next(iter(tallies.values()))
        rows.append([name, first.scored + first.null, *(tally.mean for tally in tallies.values())])
    return Table("Mean scores", ["system", "replies", *summary.overall], rows)
