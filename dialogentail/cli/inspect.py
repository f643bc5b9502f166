"""Show how a file is read, without loading a model: its layout, its fields, what is left out, and the first rows.

examples:
  dialogentail inspect conversations.json
  dialogentail inspect calls.jsonl --columns history=request.messages,response=output.choices[0].message
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.parser import non_negative_int
from dialogentail.dialogue import Example, starts_with
from dialogentail.errors import InputError

if TYPE_CHECKING:
    from dialogentail.report.tables import Table

_MAX_PATHS, _MAX_DEPTH, _LAST_TURNS = 60, 6, 4
_SOURCE_KINDS = {"call": "tool call", "result": "tool result", "document": "document"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="paths, a folder or a glob, as one log; a URL; or - for stdin"
    )
    parser.add_argument("--rows", type=non_negative_int, default=3, metavar="N", help="to show (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_input_flags(parser)


def run(args: argparse.Namespace) -> int:
    from dialogentail.datasets.sources import stream_source
    from dialogentail.logs.credentials import without_credentials
    from dialogentail.logs.fields import Tally
    from dialogentail.report.json_text import format_json
    from dialogentail.report.tables import Table, format_sections

    tally = Tally()
    first: list[Example] = []
    systems: Counter[str | None] = Counter()
    conversations, empty = set(), 0
    sources = SourceCount()
    try:
        for example in stream_source(args.files, read_options(args), tally):
            if len(first) < args.rows:
                first.append(example)
            systems[example.system] += 1
            conversations.add(example.conversation_id)
            empty += not example.response
            sources.add(example)
    except InputError as error:
        paths = dict(islice(_paths(without_credentials(tally.first_record)), _MAX_PATHS))
        if args.json:
            print(format_json({"error": str(error), "container": tally.container, "paths": paths}))
        elif paths:
            title = f"The file is {tally.container}. --columns takes these paths into its first record"
            print(format_sections([Table(title, ["path", "value"], list(paths.items()))]), flush=True)
        raise
    summary = {
        "container": tally.container,
        "files": tally.files,
        "layouts": dict(tally.layouts),
        "fields": tally.fields,
        "conversations": len(conversations | {unanswered.conversation_id for unanswered in tally.unanswered}),
        "replies": systems.total(),
        "empty_replies": empty,
        "replies_with_sources": sources.replies,
        "sources": dict(sources.kinds),
        "systems": {system: count for system, count in systems.items() if system},
        "left_out": dict(+tally.left_out + Counter({"bad row": tally.bad_rows})),
        "rows": list(map(_row, first)),
    }
    print(format_json(summary) if args.json else format_sections(_sections(summary)))
    return 0


class SourceCount:
    """A conversation's later replies have the sources of the earlier ones too, and those are counted once."""

    def __init__(self) -> None:
        self.replies = 0
        self.kinds: Counter[str] = Counter()
        self._last: Example | None = None

    def add(self, example: Example) -> None:
        last, self._last = self._last, example
        goes_on = last is not None and last.conversation_id == example.conversation_id
        known = len(last.sources) if last and goes_on and starts_with(example.sources, last.sources) else 0
        self.replies += bool(example.sources)
        self.kinds.update(source.kind for source in example.sources[known:])


def _row(example: Example) -> dict[str, Any]:
    return {
        "id": example.id,
        "system": example.system,
        "conversation_id": example.conversation_id,
        "system_prompt": example.system_prompt,
        "history": [{"role": turn.role, "content": turn.content} for turn in example.history],
        "response": example.response,
        "sources": list(map(asdict, example.sources)),
        "generation": asdict(example.generation),
        "references": example.references,
        "persona": example.persona,
        "rating": example.rating,
        "other_fields": list(map(str, example.extra)),
    }


def _sections(summary: Mapping[str, Any]) -> Iterator["str | Table"]:
    from dialogentail.report.tables import Table
    from dialogentail.report.wording import format_count, shorten

    if len(summary["files"]) > 1:
        yield f"The log is {format_count(len(summary['files']), 'file')}. The last is {summary['container']}."
    elif summary["container"]:
        yield f"The file is {summary['container']}."
    for layout, count in summary["layouts"].items():
        fields = [[name, shorten(source, 90)] for name, source in summary["fields"].get(layout, {}).items()]
        yield Table(f"Layout {layout} ({format_count(count, 'record')})", ["field", "read from"], fields)
    counts = [[name.replace("_", " "), summary[name]] for name in ("conversations", "replies", "empty_replies")]
    counts += [["replies with sources", summary["replies_with_sources"]]] * bool(summary["sources"])
    counts += [[f"sources: {_SOURCE_KINDS[kind]}", count] for kind, count in summary["sources"].items()]
    counts += [[f"replies of {shorten(system)}", count] for system, count in islice(summary["systems"].items(), 20)]
    counts += [[f"left out: {kind}", count] for kind, count in summary["left_out"].items()]
    yield Table("Counts", ["of", "count"], counts)
    for row in summary["rows"]:
        history, sources = row["history"], row["sources"]
        lines = [[name, row[name]] for name in ("system", "conversation_id", "system_prompt") if row[name]]
        lines += [["…", format_count(len(history) - _LAST_TURNS, "earlier turn")]] * (len(history) > _LAST_TURNS)
        lines += [[turn["role"] or "turn", turn["content"]] for turn in history[-_LAST_TURNS:]]
        lines += [["…", format_count(len(sources) - _LAST_TURNS, "earlier source")]] * (len(sources) > _LAST_TURNS)
        for source in sources[-_LAST_TURNS:]:
            lines.append([_SOURCE_KINDS[source["kind"]], ": ".join(filter(None, (source["name"], source["text"])))])
        lines += [["response", row["response"]], *(["reference", text] for text in row["references"])]
        told = {name: ", ".join(value) if name == "removed" else value for name, value in row["generation"].items()}
        lines += [[name.replace("_", " "), "yes" if value is True else value] for name, value in told.items() if value]
        lines += [["rating", f"{row['rating']:g}"]] if row["rating"] is not None else []
        lines += [["carried through", ", ".join(row["other_fields"])]] if row["other_fields"] else []
        yield Table(f"Row {row['id']}", ["field", "value"], [[name, shorten(text, 100)] for name, text in lines])


def _paths(value: object, path: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """The path to each value in a record, and its start. A list shows its first item."""
    from dialogentail.logs.cells import from_cell
    from dialogentail.report.wording import shorten

    value = from_cell(value)
    if isinstance(value, Mapping) and value and depth < _MAX_DEPTH:
        for name, inner in value.items():
            is_bare = not depth or str(name).replace(".", "_").isidentifier()
            yield from _paths(inner, f"{path}{'.' * bool(depth)}{name if is_bare else _quoted(name)}", depth + 1)
    elif isinstance(value, list) and value and depth < _MAX_DEPTH:
        yield from _paths(value[0], f"{path}[0]", depth + 1)
    elif depth:
        yield path, shorten(str(value))


def _quoted(name: object) -> str:
    return json.dumps(str(name), ensure_ascii=False)
