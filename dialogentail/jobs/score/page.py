"""The HTML report of ``dialogentail score``."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from math import nan
from zlib import crc32

import numpy as np

from dialogentail.io.files import StrPath
from dialogentail.jobs.gates import GatedResult
from dialogentail.report.breakdowns import count_tables
from dialogentail.report.html import Page
from dialogentail.report.plots import distribution_figure
from dialogentail.report.slices import Slicer
from dialogentail.report.tables import Table
from dialogentail.report.wording import UNNAMED, format_interval, listed
from dialogentail.scores.conversations import ScoredConversation
from dialogentail.scores.summary import Summary
from dialogentail.scores.table import ScoreTable
from dialogentail.stats.bootstrap import Mean, mean_with_interval


class ScorePage:
    """Besides the page's sample of chats, it keeps each score as a bare number: enough for intervals and plots."""

    def __init__(self, title: str, table: ScoreTable, slicers: Sequence[Slicer] = ()) -> None:
        self._page, self._summary = Page(title, table, slicers), table.summary
        self._conversations: dict[str, array[int]] = defaultdict(lambda: array("L"))
        self._scores: dict[str, dict[str, array[float]]] = {m: defaultdict(lambda: array("d")) for m in table.specs}
        table.watch(self._add)

    def write(self, path: StrPath, result: GatedResult) -> None:
        self._scores = {metric: self._scores[metric] for metric in self._summary.overall}
        means = None if result.breakdowns.overall.judged else _means_in_words(self._summary)
        self._page.write(
            path,
            verdict=next(iter(result.failures()), means),
            passed=result.passed if result.gates else None,
            breakdowns=result.breakdowns,
            tables=[*result.gate_tables(), *count_tables(result.breakdowns), self._means()],
            figures=(
                distribution_figure(metric, {system: np.asarray(scores) for system, scores in by_system.items()})
                for metric, by_system in self._scores.items()
                if self._summary.overall[metric].scored
            ),
        )

    def _add(self, conversation: ScoredConversation) -> None:
        system = conversation.system or UNNAMED
        for reply in conversation.replies:
            self._conversations[system].append(crc32(conversation.id.encode()))
            for metric, by_system in self._scores.items():
                by_system[system].append(nan if reply.scores[metric] is None else reply.scores[metric])

    def _means(self) -> Table:
        rows: list[list[object]] = []
        for metric, by_system in self._scores.items():
            for system, scores in by_system.items():
                mean = mean_with_interval(scores, self._conversations[system])
                if isinstance(mean, Mean):
                    rows.append([metric, system, mean.n, mean.value, format_interval(mean.interval)])
                else:
                    rows.append([metric, system, 0, None, None])
        return Table("Systems", ["metric", "system", "replies scored", "mean", "95% interval"], rows)


def _means_in_words(summary: Summary) -> str:
    means = [f"{metric} is {tally.mean:.3f}" for metric, tally in summary.overall.items() if tally.mean is not None]
    if not means:
        return "No reply could be scored."
    return f"Over {summary.rows:,} {'reply' if summary.rows == 1 else 'replies'}, the mean {listed(means)}."
