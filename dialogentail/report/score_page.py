"""The HTML report of ``dialogentail score``."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import nan
from zlib import crc32

import numpy as np

from dialogentail.dialogue import Example
from dialogentail.formats.files import StrPath
from dialogentail.formats.score_files.cells import Record
from dialogentail.report.html import ReportBuilder
from dialogentail.report.plots import distribution_figure
from dialogentail.report.score_output import UNNAMED, summary_notes
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_interval, listed
from dialogentail.scoring.summary import Gate, Summary
from dialogentail.stats.bootstrap import Mean, mean_with_interval


class ScorePage:
    """Besides the page's sample of chats, it keeps each score as a bare number: enough for intervals and plots."""

    def __init__(self, title: str, metrics: Sequence[str]) -> None:
        self._builder = ReportBuilder(title, metrics)
        self._conversations: dict[str, array[int]] = defaultdict(lambda: array("L"))
        self._scores: dict[str, dict[str, array[float]]] = {name: defaultdict(lambda: array("d")) for name in metrics}

    def add(self, example: Example, row: Record) -> None:
        self._builder.add(example, row)
        system = example.system or UNNAMED
        self._conversations[system].append(crc32(example.conversation_id.encode()))
        for metric, by_system in self._scores.items():
            by_system[system].append(nan if row[metric] is None else row[metric])

    def write(
        self,
        path: StrPath,
        summary: Summary,
        gates: Sequence[Gate],
        signatures: Mapping[str, str],
        *,
        model_labelled: bool,
    ) -> None:
        self._builder.write(
            path,
            signatures=signatures,
            verdict=" ".join(map(str, gates)) or _verdict(summary),
            tables=[self._means("\n".join(summary_notes(summary)))],
            figures=(
                distribution_figure(metric, {system: np.asarray(scores) for system, scores in by_system.items()})
                for metric, by_system in self._scores.items()
                if summary.overall[metric].scored
            ),
            model_labelled=model_labelled,
        )

    def _means(self, note: str) -> Table:
        rows: list[list[object]] = []
        for metric, by_system in self._scores.items():
            for system, scores in by_system.items():
                mean = mean_with_interval(scores, self._conversations[system])
                if isinstance(mean, Mean):
                    rows.append([metric, system, mean.n, mean.value, format_interval(mean.interval)])
                else:
                    rows.append([metric, system, 0, None, None])
        return Table("Systems", ["metric", "system", "replies scored", "mean", "95% interval"], rows, note)


def _verdict(summary: Summary) -> str:
    means = [f"{metric} is {tally.mean:.3f}" for metric, tally in summary.overall.items() if tally.mean is not None]
    if not means:
        return "No reply could be scored."
    return f"Over {summary.rows:,} {'reply' if summary.rows == 1 else 'replies'}, the mean {listed(means)}."
