"""The score table that every job works from: scored conversations, whether just scored or read from a file."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dialogentail.io.files import StrPath
from dialogentail.io.score_cells import Record
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.metrics import MetricSpec, column_spec
from dialogentail.scores.conversations import ScoredConversation, Verdicts, in_conversations
from dialogentail.scores.files.reading import Marks, read_rows
from dialogentail.scores.files.writing import write_records
from dialogentail.scores.rows import to_replies, to_rows
from dialogentail.scores.scorer import Scored, Scorer
from dialogentail.scores.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)


class ScoreTable:
    """Conversations, with the spec and signature of each metric. A column that we did not score has no signature.

    They are a stream that can be iterated once, in flat memory, unless `load` or `frame` keeps them first. `summary` is
    whole once the last has passed. An `optional` metric then leaves `specs`, `signatures` and `summary` if no reply had
    what it needs, so that a log without sources shows nothing of `grounding`; the rows keep its columns.
    """

    def __init__(
        self,
        conversations: Iterable[ScoredConversation],
        specs: Iterable[MetricSpec],
        signatures: Mapping[str, str],
        score_columns: Sequence[str] = (),
    ) -> None:
        self._row_specs = list(specs)
        self.specs = {spec.name: spec for spec in self._row_specs}
        self.signatures, self.row_signatures = dict(signatures), dict(signatures)
        self.summary = Summary(self._row_specs)
        self.score_columns = list(score_columns or self.specs)
        self.optional: Collection[str] = ()
        self.history_turns: int | None = None
        """With it, rows leave with only that many of their history's last turns."""
        self._columns = ["id", "system", "conversation_id", *self.score_columns, "response", "history"]
        self._watchers: list[Callable[[ScoredConversation], None]] = [self.summary.add]
        self._conversations: Iterable[ScoredConversation] = self._watched(conversations)

    @classmethod
    def of(cls, scored: Iterable[Scored], scorer: Scorer, ignored_reasons: Collection[str] = ()) -> Self:
        """The table of what `scorer` gives."""
        specs = list(scorer.specs.values())
        verdicts = Verdicts(specs, judges_among(scorer.specs, scorer.columns), ignored_reasons)
        replies = (verdicts(example, scores) for example, scores in scored)
        return cls(in_conversations(replies), specs, scorer.signatures, scorer.columns)

    @classmethod
    def from_rows(
        cls,
        rows: Iterable[Record],
        specs: Sequence[MetricSpec],
        signatures: Mapping[str, str],
        columns: Collection[str] = (),
        ignored_reasons: Collection[str] = (),
    ) -> Self:
        """The rows' `columns` tell which metrics are judges."""
        metrics = [spec.name for spec in specs]
        judges = judges_among(metrics, columns)
        replies = to_replies(rows, Verdicts(specs, judges, ignored_reasons))
        own = [column for column in columns if str(column).startswith(tuple(f"{metric}_" for metric in metrics))]
        return cls(in_conversations(replies), specs, signatures, [*metrics, *own])

    @classmethod
    def read(cls, *paths: Input, ignored_reasons: Collection[str] = ()) -> Self:
        """Score files as one stream. Its metrics are those of each file's first row, whose signatures must agree."""
        marks = Marks()
        streams: list[Iterable[Record]] = []
        columns: dict[str, None] = {}
        for path in paths:
            stream = read_rows(path, marks)
            head = list(islice(stream, 1))
            columns |= dict.fromkeys(chain(*head))
            # A year of hourly files cannot all stay open, and a pipe cannot be opened twice.
            is_file = not isinstance(path, InMemory) and Path(path).is_file()
            streams.append(read_rows(path, marks) if is_file else chain(head, stream))
        specs = list(map(column_spec, marks.signatures))
        rows = chain.from_iterable(streams)
        table = cls.from_rows(rows, specs, marks.signatures, columns, ignored_reasons)
        table.optional = [spec.name for spec in specs[1:] if spec.needs == "sources"]
        return table

    @property
    def judges(self) -> list[str]:
        return judges_among(self.specs, self.score_columns)

    def conversations(self) -> Iterator[ScoredConversation]:
        return iter(self._conversations)

    def rows(self) -> Iterator[Record]:
        for conversation in self._conversations:
            yield from to_rows(conversation, self._row_specs, self.history_turns)

    def load(self) -> Self:
        self._conversations = list(self._conversations)
        return self

    def watch(self, watcher: Callable[[ScoredConversation], None]) -> None:
        """Call `watcher` with each conversation: at once if they are kept, or else as the stream passes."""
        if isinstance(self._conversations, list):
            for conversation in self._conversations:
                watcher(conversation)
        else:
            self._watchers.append(watcher)

    @cached_property
    def frame(self) -> "pd.DataFrame":
        """The rows with NaN for no score, and the signatures in ``attrs["signatures"]``."""
        import pandas as pd

        rows = list(self.load().rows())
        frame = pd.DataFrame(rows, columns=None if rows else self._columns)
        frame = frame.astype({spec.name: float for spec in self._row_specs})
        frame.attrs["signatures"] = self.row_signatures
        return frame

    def write(self, path: StrPath) -> None:
        write_records(self.rows(), path, columns=self._columns, signatures=self.row_signatures)

    def log_notices(self) -> None:
        for notice in self.summary.notices():
            logger.warning("%s", notice)

    def _watched(self, conversations: Iterable[ScoredConversation]) -> Iterator[ScoredConversation]:
        for conversation in conversations:
            for watcher in self._watchers:
                watcher(conversation)
            yield conversation
        for metric in self.optional:
            if self.summary.overall[metric].is_idle:
                del self.specs[metric], self.signatures[metric]
                self.summary.forget(metric)


def judges_among(metrics: Iterable[str], columns: Collection[str]) -> list[str]:
    """The metrics that give a reason for a broken reply."""
    return [metric for metric in metrics if f"{metric}_reason" in columns]
