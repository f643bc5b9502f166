"""Scoring from Python. Models load on first use and stay loaded."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError, located
from dialogentail.formats.examples import example_from_record
from dialogentail.jobs import score as score_job
from dialogentail.metrics import choose_metrics
from dialogentail.metrics.base import MetricOptions
from dialogentail.scoring.scorer import Scorer
from dialogentail.scoring.table import ScoreTable

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["History", "Scores", "score", "score_batch"]

History = str | Sequence[str | Mapping[str, Any]]

_WHOLE_NUMBERS = {"last_turns": 0, "consistency_turns": 1, "max_length": 1}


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
    chosen = _options(options)
    scorer = Scorer(choose_metrics(_names(metrics), chosen), chosen, cache=False, keep_loaded=True)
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

    source: str | os.PathLike[str] | list[Example]
    if isinstance(rows, str | os.PathLike):
        source = rows
    else:
        source = list(_examples(rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows))
    settings = score_job.ScoreSettings(
        source=source, metrics=_names(metrics), options=_options(options), cache=cache, keep_loaded=True
    )
    frame = score_job.score(settings, ScoreTable.load).table.frame
    return frame.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else frame


def _examples(rows: Iterable[object]) -> Iterator[Example]:
    for number, row in enumerate(rows):
        with located(f"row {number}"):
            match row:
                case Mapping():
                    example = example_from_record(row)
                case (history, response):
                    example = example_from_record({"history": history, "response": response})
                case _:
                    cause = f"is a {type(row).__name__}"
                    raise InputError(cause, remedy="Give a (history, response) pair or a mapping")
        yield example if example.id is not None else replace(example, id=number)


def _options(given: Mapping[str, Any]) -> MetricOptions:
    """The options that a caller's keyword arguments name."""
    known = [field.name for field in fields(MetricOptions)]
    if unknown := [name for name in given if name not in known]:
        raise TypeError(f"there is no option named {unknown[0]!r}; choose from {', '.join(known)}")
    values = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    for name, least in _WHOLE_NUMBERS.items():
        if (value := values.get(name)) is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if values.get("label_order") is not None:
        values["label_order"] = _names(values["label_order"])
    return MetricOptions(**{name: value for name, value in values.items() if value is not None})


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """A list of names, which may be written as on the command line: ``"a,b"``."""
    if given is None:
        return ()
    names = tuple(name.strip() for name in (given.split(",") if isinstance(given, str) else given) if name.strip())
    if not names:
        raise InputError("the list of names is empty", remedy="Name at least one, or leave the argument out")
    return names
