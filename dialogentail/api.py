"""Scoring from Python. Models load on first use and stay loaded."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.examples import ReadOptions, example_from_record
from dialogentail.scoring.chunks import Scorer
from dialogentail.scoring.defaults import default_metrics
from dialogentail.scoring.loaded import loaded_metrics, names_from, options_from
from dialogentail.scoring.records import MODEL_LABELLED

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["History", "Scores", "score", "score_batch"]

History = str | Sequence[str | Mapping[str, Any]]


class Scores(dict[str, Any]):
    """One reply's scores, as ``scores["coherence"]`` or ``scores.coherence``. What cannot be scored is None."""

    signatures: dict[str, str]

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no score named {name!r}, only {', '.join(self)}") from None


def score(
    history: History,
    response: str,
    *,
    metrics: str | Sequence[str] | None = None,
    references: str | Sequence[str] = (),
    persona: str | Sequence[str] = (),
    **options: Any,
) -> Scores:
    """Score one reply.

    `history` is a list of texts or of ``{"role", "content"}`` messages, oldest first; a string is one turn.
    `options` are named as the command's flags are, such as ``entailment_model``, ``device`` or ``fast``.
    """
    example = example_from_record(
        {"history": history, "response": response, "references": references, "persona": persona}
    )
    scorer = _scorer(metrics, options, cache=False)
    ((_, row),) = scorer.score([example])
    scores = Scores(row)
    scores.signatures = scorer.signatures
    return scores


def score_batch(
    rows: "Iterable[Mapping[str, Any] | tuple[History, str]] | pd.DataFrame | str | os.PathLike[str]",
    *,
    metrics: str | Sequence[str] | None = None,
    cache: bool = True,
    **options: Any,
) -> "pd.DataFrame":
    """Score many replies, and give a row for each in order, with the signatures in ``attrs["signatures"]``.

    `rows` is ``(history, response)`` pairs, mappings or a DataFrame with those two fields, or anything that
    ``dialogentail score`` reads: a file, a chat log or a named set. A DataFrame's index is kept.
    """
    import pandas as pd

    from dialogentail.datasets.sources import stream_source
    from dialogentail.scoring.table import record_table

    scorer = _scorer(metrics, options, cache=cache)
    if isinstance(rows, str | os.PathLike):
        table = record_table(stream_source(rows, ReadOptions()), scorer)
        return table.assign(**{MODEL_LABELLED: True}) if rows == "demo" else table
    if isinstance(rows, pd.DataFrame):
        return record_table(list(_examples(rows.to_dict("records"))), scorer).set_axis(rows.index)
    return record_table(list(_examples(rows)), scorer)


def _scorer(metrics: str | Sequence[str] | None, options: Mapping[str, Any], *, cache: bool) -> Scorer:
    settings = options_from(options)
    names = default_metrics(settings) if metrics is None else names_from(metrics)
    return Scorer(loaded_metrics(names, settings), cache=cache)


def _examples(rows: Iterable[object]) -> Iterator[Example]:
    for number, row in enumerate(rows):
        try:
            match row:
                case Mapping():
                    example = example_from_record(row)
                case (history, response):
                    example = example_from_record({"history": history, "response": response})
                case _:
                    raise InputError(
                        f"is a {type(row).__name__}", remedy="Give a (history, response) pair or a mapping"
                    )
        except InputError as error:
            raise InputError(error.cause, remedy=error.remedy, path=f"row {number}") from None
        yield example if example.id is not None else replace(example, id=number)
