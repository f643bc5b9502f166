"""The rated sets of a benchmark, with the scores to be judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from dialogentail.datasets.rated import FIT_SETS, REPORT_SETS, RatedSet
from dialogentail.datasets.sources import load_source
from dialogentail.errors import InputError
from dialogentail.formats.examples import ReadOptions
from dialogentail.formats.files import StrPath
from dialogentail.formats.score_files import write_records
from dialogentail.jobs.benchmark.outside import scores_in_file, scores_in_rows
from dialogentail.metrics import DEFAULT_METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.fitted import warn_if_fitted
from dialogentail.scoring.table import score_table
from dialogentail.stats.bootstrap import Floats

_GROUPS = {"report": REPORT_SETS, "fit": FIT_SETS}


@dataclass(frozen=True)
class ScoredSet:
    """`scores` has a number for each example, NaN where there is none. Only our own metrics have `signatures`."""

    data: RatedSet
    scores: dict[str, Floats]
    signatures: dict[str, str]


def load_sets(names: Sequence[str], options: ReadOptions) -> list[RatedSet]:
    """Named sets, files and URLs; ``report`` (the default) and ``fit`` stand for the sets of that kind."""
    sources = dict.fromkeys(source for name in names or ["report"] for source in _GROUPS.get(name, [name]))
    sets: dict[str, RatedSet] = {}
    for source in sources:
        data = load_source(source, options)
        if not any(example.ratings for example in data.examples):
            raise InputError(
                "has no ratings", remedy="Add a rating column, or name it: --columns rating=NAME", path=source
            )
        if data.name in sets:
            raise InputError(f"is the second set called {data.name!r}", remedy="Rename one", path=source)
        sets[data.name] = data
    return list(sets.values())


def score_sets(
    sets: Sequence[RatedSet],
    metrics: Sequence[str] | None,
    options: MetricOptions,
    *,
    scores_file: StrPath | None = None,
    score_columns: Sequence[str] = (),
    cache: bool = True,
) -> list[ScoredSet]:
    """Someone else's scores first, then `metrics`. With neither, the default metric for these sets."""
    if scores_file is None:
        outside = [scores_in_rows(data, score_columns) for data in sets]
    else:
        outside = scores_in_file(scores_file, score_columns, sets)
    if not metrics and not outside[0]:
        metrics = list(dict.fromkeys(m for data in sets for m in (["consistency"] if data.binary else DEFAULT_METRICS)))
    metrics = metrics or []
    if clashes := [metric for metric in metrics if metric in outside[0]]:
        raise InputError(f"{clashes[0]} is both a column of scores and one of --metrics", remedy="Rename the column")
    warn_if_fitted(metrics, [data.name for data in sets])

    # All sets in one call, so that each model is loaded once.
    table = score_table([example for data in sets for example in data.examples], metrics, options, cache=cache)
    ends = list(accumulate(len(data.examples) for data in sets))
    ours = {m: np.split(table[m].to_numpy(dtype=np.float64, na_value=np.nan), ends) for m in metrics}
    return [
        ScoredSet(data, theirs | {metric: parts[index] for metric, parts in ours.items()}, table.attrs["signatures"])
        for index, (data, theirs) in enumerate(zip(sets, outside, strict=True))
    ]


def write_rows(sets: Sequence[ScoredSet], path: StrPath) -> None:
    """Every row with its texts, rating and scores: what another metric needs to score the same rows."""
    write_records((row for scored in sets for row in _rows(scored)), path, columns=(), signatures=sets[0].signatures)


def _rows(scored: ScoredSet) -> Iterator[dict[str, object]]:
    for index, example in enumerate(scored.data.examples):
        yield {
            "set": scored.data.name,
            "id": example.id,
            "system": example.system,
            "conversation_id": example.conversation_id,
            "history": [{"role": t.role, "content": t.content} if t.role else t.content for t in example.history],
            "response": example.response,
            "references": example.references,
            "persona": example.persona,
            "model_labelled_rating" if scored.data.model_labelled else "rating": example.rating,
            **{metric: float(scores[index]) for metric, scores in scored.scores.items()},
        }
