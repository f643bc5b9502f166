"""One self-contained HTML page: the verdict, tables, plots, and the conversations as chats."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import Any

import jinja2
from matplotlib.figure import Figure

from dialogentail.dialogue import Example
from dialogentail.formats.files import StrPath, write_text
from dialogentail.metrics import LOWER_IS_BETTER
from dialogentail.report.html.chats import RANDOM_CHATS, WORST_CHATS, Chat, ChatSample
from dialogentail.report.style import render
from dialogentail.report.tables import Table, holds_numbers
from dialogentail.report.wording import format_cell
from dialogentail.version import __version__


class ReportBuilder:
    """Call `add` for each scored row, then `write`. Consecutive replies of one conversation become one chat."""

    def __init__(self, title: str, metrics: Sequence[str]) -> None:
        self._title = title
        self._metrics = list(metrics)
        self._sample = ChatSample(metrics)
        self._open_chat: Chat | None = None
        self._row_count = self._chat_count = 0

    def add(self, example: Example, row: Mapping[Any, Any]) -> None:
        if self._open_chat is None or not self._open_chat.is_continued_by(example):
            self._close_chat()
            self._open_chat = Chat(example, self._chat_count)
            self._chat_count += 1
        self._open_chat.add(example, row, self._metrics)
        self._row_count += 1

    def write(
        self,
        path: StrPath,
        *,
        signatures: Mapping[str, str],
        verdict: str | None = None,
        figures: Iterable[tuple[str, Figure]] = (),
        tables: Iterable[Table] = (),
        model_labelled: bool = False,
    ) -> None:
        """Write the page, whole or not at all. Each of `figures` is a caption and its figure."""
        self._close_chat()
        chats = [chat.for_page(self._metrics) for chat in self._sample.chats()]
        script = _asset("page.js")
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        page = environment.from_string(_asset("page.html")).render(
            title=self._title,
            verdict=verdict,
            model_labelled=model_labelled,
            row_count=self._row_count,
            chat_count=self._chat_count,
            random_chats=RANDOM_CHATS,
            worst_chats=WORST_CHATS,
            tables=[_table_for_page(table) for table in tables],
            figures=[(caption, _base64(render(figure, "svg"))) for caption, figure in figures],
            signatures=signatures,
            version=__version__,
            data={"metrics": self._metrics, "lowerIsBetter": sorted(LOWER_IS_BETTER), "chats": chats},
            style=_asset("page.css"),
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
        write_text(path, page)

    def _close_chat(self) -> None:
        if self._open_chat is not None:
            self._sample.offer(self._open_chat)
            self._open_chat = None


def _table_for_page(table: Table) -> dict[str, Any]:
    cells = [[format_cell(value) for value in row] for row in table.rows]
    numeric = [index > 0 and holds_numbers([row[index] for row in cells]) for index in range(len(table.headers))]
    return {"title": table.title, "note": table.note, "headers": table.headers, "rows": cells, "numeric": numeric}


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
