"""One self-contained HTML page: what broke, the replies to read and label, and the job's tables and plots."""

import base64
import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any

import jinja2

from dialogentail.io.files import StrPath, write_text
from dialogentail.report.html.chats import Chat, ChatData
from dialogentail.report.html.sample import ChatSample
from dialogentail.report.slices import Slicer, Slices, broken_in_words, worse_in_words
from dialogentail.report.tables import Table, holds_numbers
from dialogentail.report.wording import UNNAMED, format_cell, format_share, printable
from dialogentail.scores.breakdowns import Breakdowns, ReplyCounts
from dialogentail.scores.table import ScoreTable
from dialogentail.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_SCRIPTS = ("transcript.js", "labels.js", "charts.js", "triage.js")
_FEW_SYSTEMS = 4
# A label's reason is chosen from these, and the first nine have a key.
_MEANINGS = {
    "off_topic": "is about something else",
    "no_answer": "stalls, is filler or is an error",
    "cut_off": "stops before its end",
    "repeat": "repeats an earlier reply",
    "contradiction": "goes against what was said or found",
    "wrong_value": "gives a value that no source has",
    "unsupported": "claims what no source says",
    "false_success": "reports a failed action as done",
    "other": "",
    "drift": "starts well and wanders off",
    "forgot": "asks for what it was told",
    "garbled": "is not well-formed language",
    "leak": "shows what was not meant for the user",
    "loop": "says one thing over and over",
    "placeholder": "has an unfilled template",
    "self_talk": "writes the user's turn too",
    "stale": "answers an earlier question",
    "wrong_language": "is not in the user's language",
    "empty": "says nothing",
}


class Page:
    """It watches the table's conversations pass, so `write` comes after the last."""

    def __init__(self, title: str, table: ScoreTable, slicers: Sequence[Slicer] = ()) -> None:
        self._title, self._table, self._slicers = title, table, slicers
        self._sample = ChatSample(list(table.specs.values()), [slicer.field for slicer in slicers])
        table.watch(self._sample.add)

    def write(
        self,
        path: StrPath,
        *,
        verdict: str | None = None,
        passed: bool | None = None,
        breakdowns: Breakdowns | None = None,
        figures: Iterable[tuple[str, "Figure"]] = (),
        tables: Iterable[Table] = (),
    ) -> None:
        """Write the page, whole or not at all. It opens on `breakdowns` if a judge ran, and else on the tables.

        `passed` is None where there are no gates. Each of `figures` is a caption and its figure.
        """
        table, chats = self._table, self._sample.chats()
        slices = [slicer.slices for slicer in self._slicers]
        judged = breakdowns if breakdowns and breakdowns.overall.judged else None
        script = "\n".join(map(_asset, _SCRIPTS))
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=_legible
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # unsorted: reasons keep their order
        page = environment.from_string(_asset("page.html")).render(
            title=self._title,
            headline=judged and _headline(judged),
            verdict=verdict,
            passed=passed,
            worse=worse_in_words(slices),
            notices=list(table.summary.notices()),
            model_labelled=table.summary.model_labelled,
            sample=self._sample_in_words(chats),
            tables=list(map(_table_for_page, tables)),
            figures=[(caption, _as_svg(figure)) for caption, figure in figures],
            signatures=table.signatures,
            version=__version__,
            data=self._data(chats, judged, slices),
            style=_asset("page.css"),
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
        write_text(path, page)
        logger.info("Wrote the report to %s", path)

    def _data(self, chats: Sequence[Chat], judged: Breakdowns | None, slices: Sequence[Slices]) -> dict[str, Any]:
        held, drawn, specs = ChatData(), set(self._sample.drawn), self._table.specs
        for chat in chats:
            held.add(chat, is_drawn=chat in drawn)
        found = {finding.reason: "" for chat in chats for reply in chat.replies for finding in reply.findings}
        counts = self._sample.counts
        return held.to_dict() | {
            "metrics": list(specs),
            "lowerIsBetter": [name for name, spec in specs.items() if spec.better == "lower"],
            "reasons": [*_MEANINGS.items(), *((reason, "") for reason in found if reason not in _MEANINGS)],
            "flaggedShare": counts.broken_share if counts.judged else None,
            "counts": _reason_counts(judged) if judged else [],
            "baselines": list(judged.baselines.values()) if judged else [],
            "slices": list(map(_slices_for_page, slices)),
        }

    def _sample_in_words(self, chats: Sequence[Chat]) -> str | None:
        counts = self._sample.counts
        replies = [reply for chat in chats for reply in chat.replies]
        if len(replies) == counts.replies:
            return None
        flagged, held = counts.broken + counts.empty, sum(bool(reply.findings) for reply in replies)
        of_flagged = f", with {'all' if held == flagged else f'{held:,} of the'} {flagged:,} flagged ones"
        return (
            f"This page holds {len(replies):,} of the {counts.replies:,} replies{of_flagged * bool(flagged)}. "
            "Search and filters see only these; the tables and plots cover them all."
        )


def _headline(breakdowns: Breakdowns) -> str:
    if len(breakdowns.baselines) != 1:
        return broken_in_words(breakdowns.overall)
    ((candidate, baseline),) = breakdowns.baselines.items()
    before = format_share(breakdowns.by_system[baseline].broken_share)
    return f"{broken_in_words(breakdowns.by_system[candidate])} in {candidate}, against {before} in {baseline}"


def _reason_counts(breakdowns: Breakdowns) -> list[dict[str, Any]]:
    """For each of a few systems, or else for all together."""

    def panel(system: str | None, title: str, counts: ReplyCounts) -> dict[str, Any]:
        reasons = counts.reasons + Counter(empty=counts.empty, unanswered=counts.unanswered)
        return {"system": system, "title": title, "replies": counts.replies or 1, "reasons": reasons.most_common()}

    if not 1 < len(breakdowns.by_system) <= _FEW_SYSTEMS:
        return [panel(None, "Reasons", breakdowns.overall)]
    return [
        panel(system, f"{system or UNNAMED}: {broken_in_words(counts)}", counts)
        for system, counts in breakdowns.by_system.items()
    ]


def _slices_for_page(slices: Slices) -> dict[str, Any]:
    groups = [group.to_dict() | {"period": group.value.period} for group in slices.groups]
    return {"field": slices.field, "isTime": slices.is_time, "note": slices.note, "groups": groups}


def _legible(value: object) -> object:
    """Our own style and script are of a subclass, and stay as they are."""
    return printable(value) if type(value) is str else value


def _table_for_page(table: Table) -> dict[str, Any]:
    cells = [[format_cell(value) for value in row] for row in table.rows]
    numeric = [index > 0 and holds_numbers([row[index] for row in cells]) for index in range(len(table.headers))]
    return {"title": table.title, "note": table.note, "headers": table.headers, "rows": cells, "numeric": numeric}


def _as_svg(figure: "Figure") -> str:
    from dialogentail.report.style import render  # a page with no plots need not wait for matplotlib

    return _base64(render(figure, "svg"))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
