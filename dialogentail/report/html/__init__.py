"""One self-contained HTML page: the verdict, tables, plots, and the conversations as chats."""

import base64
import hashlib
import logging
from collections.abc import Iterable
from importlib import resources
from typing import Any

import jinja2
from matplotlib.figure import Figure

from dialogentail.io.files import StrPath, write_text
from dialogentail.report.html.chats import CHATS_PER_REASON, RANDOM_CHATS, WORST_CHATS, Chat, ChatSample
from dialogentail.report.style import render
from dialogentail.report.tables import Table, holds_numbers
from dialogentail.report.wording import format_cell, printable
from dialogentail.scores.conversations import ScoredConversation
from dialogentail.scores.table import ScoreTable
from dialogentail.version import __version__

logger = logging.getLogger(__name__)


class Page:
    """It watches the table's rows pass, so `write` comes after the last. A conversation's replies become one chat."""

    def __init__(self, title: str, table: ScoreTable) -> None:
        self._title, self._table = title, table
        self._specs = list(table.specs.values())
        self._sample = ChatSample(self._specs)
        self._open_chat: Chat | None = None
        self._chat_count = 0
        table.watch(self._add)

    def write(
        self,
        path: StrPath,
        *,
        verdict: str | None = None,
        passed: bool | None = None,
        figures: Iterable[tuple[str, Figure]] = (),
        tables: Iterable[Table] = (),
    ) -> None:
        """Write the page, whole or not at all. Each of `figures` is a caption and its figure.

        `passed` is None where there are no gates.
        """
        self._close_chat()
        chats = [chat.for_page() for chat in self._sample.chats()]
        lower_is_better = [spec.name for spec in self._specs if spec.better == "lower"]
        script = _asset("page.js")
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=_legible
        )
        page = environment.from_string(_asset("page.html")).render(
            title=self._title,
            verdict=verdict,
            passed=passed,
            notices=list(self._table.summary.notices()),
            model_labelled=self._table.summary.model_labelled,
            row_count=self._table.summary.rows,
            chat_count=self._chat_count,
            random_chats=RANDOM_CHATS,
            worst_chats=WORST_CHATS,
            chats_per_reason=CHATS_PER_REASON,
            tables=[_table_for_page(table) for table in tables],
            figures=[(caption, _base64(render(figure, "svg"))) for caption, figure in figures],
            signatures=self._table.signatures,
            version=__version__,
            data={"metrics": list(self._table.specs), "lowerIsBetter": lower_is_better, "chats": chats},
            style=_asset("page.css"),
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
        write_text(path, page)
        logger.info("Wrote the report to %s", path)

    def _add(self, conversation: ScoredConversation) -> None:
        for reply in conversation.replies:
            if self._open_chat is None or not self._open_chat.is_continued_by(reply.example):
                self._close_chat()
                self._open_chat = Chat(reply.example, self._chat_count)
                self._chat_count += 1
            self._open_chat.add(reply, list(self._table.specs))

    def _close_chat(self) -> None:
        if self._open_chat is not None:
            self._sample.offer(self._open_chat)
            self._open_chat = None


def _legible(value: object) -> object:
    """Our own style and script are of a subclass, and stay as they are."""
    return printable(value) if type(value) is str else value


def _table_for_page(table: Table) -> dict[str, Any]:
    cells = [[format_cell(value) for value in row] for row in table.rows]
    numeric = [index > 0 and holds_numbers([row[index] for row in cells]) for index in range(len(table.headers))]
    return {"title": table.title, "note": table.note, "headers": table.headers, "rows": cells, "numeric": numeric}


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
