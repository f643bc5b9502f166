"""Scores set beside the rows in memory that they came from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dialogentail.datasets.sources import Log, stream_source
from dialogentail.jobs.settings import without_notices
from dialogentail.logs.in_memory import InMemory
from dialogentail.logs.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

_PLACE = "dialogentail_place"


def in_input_order(scores: "pd.DataFrame", given: object, source: Log | None, reading: ReadOptions) -> "pd.DataFrame":
    """Where each row gave one reply, `scores` in the rows' order, and with the index of a DataFrame that was `given`.

    The reader sorts a session's rows by their time, and a caller who zips or assigns the scores must not be misled.
    """
    import pandas as pd

    if not isinstance(source, InMemory) or len(scores) != len(source.rows):
        return scores
    places = _places(source, reading)
    if set(places) != set(range(len(scores))):
        return scores
    ordered = scores.set_axis(pd.Index(places)).sort_index()
    return ordered.set_axis(given.index if isinstance(given, pd.DataFrame) else scores.index)


def _places(source: InMemory, reading: ReadOptions) -> list[object]:
    """The row of each reply, found by reading the rows again with their places as a field, which replies carry."""
    records = enumerate(source.records(reading.columns))
    marked = [{**row, _PLACE: place} if isinstance(row, Mapping) else row for place, row in records]
    with without_notices():  # the first reading gave them
        return [example.extra.get(_PLACE) for example in stream_source(replace(source, rows=marked), reading)]
