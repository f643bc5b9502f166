"""The keywords and flags of `report`. ``--help`` imports this, so it imports nothing heavy."""

from typing import Annotated, TypedDict

from dialogentail.jobs.kinds import Flag, Location, Names, Whole
from dialogentail.scores import WORST_SHOWN

By = Annotated[Names, Flag("FIELD,...", "count by a column, a path such as metadata.plan, language, hour, day or week")]


class ReportKeywords(TypedDict, total=False):
    """the report"""

    by: By
    output: Annotated[Location, Flag("FILE.html", "also write the page for triage and labels", also=("-o",))]
    ignore_reasons: Annotated[Names, Flag("A,B", "leave these reasons out of the counts and the page")]
    worst: Annotated[Whole, Flag("N", f"replies to show (default: {WORST_SHOWN})")]
