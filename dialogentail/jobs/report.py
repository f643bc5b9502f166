"""Where do the faults come from, and is it getting worse? Reads stored scores in one pass, and loads no model."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Unpack

from dialogentail.errors import InputError
from dialogentail.io.files import display_name
from dialogentail.io.score_cells import is_signature
from dialogentail.jobs.keywords import Rows
from dialogentail.jobs.kinds import checked
from dialogentail.jobs.report_keywords import ReportKeywords
from dialogentail.jobs.results import Result, figures_frame
from dialogentail.jobs.score.printing import means_table
from dialogentail.jobs.settings import named_sources
from dialogentail.logs.folders import expanded
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.metrics import check_reasons
from dialogentail.report.breakdowns import count_tables, worst_replies
from dialogentail.report.html import Page
from dialogentail.report.slices import Slicer, Slices, broken_in_words, worse_in_words
from dialogentail.report.tables import Table, signature_lines
from dialogentail.report.wording import listed_briefly
from dialogentail.scores import WORST_SHOWN
from dialogentail.scores.breakdowns import Breakdowns
from dialogentail.scores.files.reading import first_record
from dialogentail.scores.outputs import guard_outputs
from dialogentail.scores.table import ScoreTable

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Report(Result):
    """What `report_scores` returns."""

    table: ScoreTable
    breakdowns: Breakdowns
    slices: Sequence[Slices]

    @property
    def groups(self) -> "pd.DataFrame":
        """A row for each group of each field, with a column for each metric's mean."""
        rows = ({"field": s.field, **group.to_dict(), **group.means} for s in self.slices for group in s.groups)
        return figures_frame(rows).drop(columns="means", errors="ignore")

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            **self.table.summary.to_dict(),
            "breakdowns": self.breakdowns.to_dict(),
            "slices": [each.to_dict() for each in self.slices],
            "signatures": self.table.signatures,
        }

    def sections(self) -> list[str | Table]:
        counts = self.breakdowns.overall
        verdict = f"{broken_in_words(counts)}. {worse_in_words(self.slices) or ''}".strip()
        return [
            *[verdict] * bool(counts.judged),
            *(each.table() for each in self.slices),
            means_table(self.table.summary),
            *count_tables(self.breakdowns),
            *worst_replies(self.breakdowns),
            signature_lines(self.table.signatures),
        ]


def report_scores(*scores: Rows, **keywords: Unpack[ReportKeywords]) -> Report:
    """``dialogentail report``, of score files or of what `score_batch` gave: ``report_scores(scores, by="day")``."""
    given = checked(ReportKeywords, keywords)
    output, ignored = given.get("output"), given.get("ignore_reasons", ())
    named, _ = named_sources(scores, "scores")
    paths = expanded([source for source in named if not isinstance(source, InMemory)])
    sources: list[Input] = [*paths, *(source for source in named if isinstance(source, InMemory))]
    _check(sources, output)
    table = ScoreTable.read(*sources, ignored_reasons=ignored)
    if not table.specs:
        raise InputError("there are no scores to report", remedy="Name a file that `dialogentail score` wrote")
    check_reasons(ignored, [table.specs[judge] for judge in table.judges])
    breakdowns = Breakdowns(table, given.get("worst", WORST_SHOWN))
    slicers = [Slicer(table, field) for field in dict.fromkeys(given.get("by", ()))]
    page = output and Page(listed_briefly([PurePath(display_name(str(s))).name for s in named], 3), table, slicers)
    deque(table.conversations(), maxlen=0)
    table.log_notices()
    report = Report(table, breakdowns, [slicer.slices for slicer in slicers])
    if page and output:
        page.write(output, breakdowns=breakdowns, tables=[*count_tables(breakdowns), means_table(table.summary)])
    return report


def _check(sources: Sequence[Input], output: str | None) -> None:
    if output and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError("cannot be the page", remedy="Name a file that ends in .html, or print --json", path=output)
    guard_outputs(output, inputs=[source for source in sources if not isinstance(source, InMemory)])
    # A log among score files would pass for so many replies that got no score. A pipe cannot be read twice.
    for source in (each for each in sources if isinstance(each, InMemory) or Path(each).is_file()):
        if (row := first_record(source)) and not any(is_signature(str(name), cell) for name, cell in row.items()):
            remedy = "Score it first, as in `dialogentail score LOG --output scores.jsonl`"
            raise InputError("holds no scores of ours", remedy=remedy, path=display_name(str(source)))
