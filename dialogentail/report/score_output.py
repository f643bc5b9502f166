"""What ``dialogentail score`` prints: its rows as they come, then their summary."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TextIO

from dialogentail.formats.score_files.cells import Record, marks, to_json
from dialogentail.report.tables import Table, format_table
from dialogentail.report.wording import format_count, shorten
from dialogentail.scoring.summary import Summary

UNNAMED = "(unnamed)"
_ROWS_PER_HEADER = 500


def print_rows(rows: Iterable[Record], metrics: Sequence[str], out: TextIO) -> None:
    """The columns that fit a terminal: each metric's main ones, and the first metric's conversation columns."""
    first, *others = metrics
    headers = {"id": "id", "system": "system", first: first, f"{first}_label": "label"}
    headers |= {f"{first}_conversation_mean": "conv. mean", f"{first}_conversation_worst_turn": "worst turn"}
    for metric in others:
        headers |= {metric: metric, f"{metric}_label": "label"}
    stream = ({name: row.get(name) for name in (*headers, "response")} for row in rows)
    while page := list(islice(stream, _ROWS_PER_HEADER)):
        shown = [name for name in headers if name in metrics or any(row[name] is not None for row in page)]
        cells = [[*(row[name] for name in shown), shorten(row["response"] or "")] for row in page]
        print(format_table(cells, [*map(headers.__getitem__, shown), "response"]), end="\n\n", file=out)


def print_json_lines(rows: Iterable[Record], signatures: Mapping[str, str], out: TextIO) -> None:
    ending = marks(signatures)
    out.writelines(f"{to_json(row | ending)}\n" for row in rows)


def print_json(rows: Iterable[Record] | None, summarize: Callable[[], Record], out: TextIO) -> None:
    """One object, or nothing if a row is bad: the rows wait on disk, and `summarize` is called after the last."""
    if rows is None:
        print(to_json(summarize()), file=out)
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as spool:
        spool.writelines(f"{',' if number else ''}\n{to_json(row)}" for number, row in enumerate(rows))
        spool.seek(0)
        out.write(to_json(summarize()).removesuffix("}") + ', "rows": [')
        shutil.copyfileobj(spool, out)
        out.write("\n]}\n")


def summary_table(summary: Summary) -> Table:
    systems = summary.by_system if len(summary.by_system) != 1 or None not in summary.by_system else {}
    groups = [(system or UNNAMED, tallies) for system, tallies in systems.items()]
    if len(groups) != 1:
        groups.append(("all", summary.overall))
    rows = []
    for name, tallies in groups:
        first = next(iter(tallies.values()))
        rows.append([name, first.scored + first.null, *(tally.mean for tally in tallies.values())])
    return Table("Mean scores", ["system", "replies", *summary.overall], rows, "\n".join(summary_notes(summary)))


def summary_notes(summary: Summary) -> Iterator[str]:
    for metric, tally in summary.overall.items():
        if tally.null:
            yield f"{metric}: {format_count(tally.null, 'row')} could not be scored: null, and left out of the means."
        if summary.truncated[metric]:
            yield f"{metric}: {format_count(summary.truncated[metric], 'row')} had to be cut to fit the model."
