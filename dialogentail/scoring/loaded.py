"""Metrics kept between Python calls, so that a model loads once."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

from dialogentail.errors import InputError
from dialogentail.metrics import METRICS, create_metric
from dialogentail.metrics.base import Metric, MetricOptions

_WHOLE_NUMBERS = {"last_turns": 0, "consistency_turns": 1, "max_length": 1}


def options_from(given: Mapping[str, Any]) -> MetricOptions:
    """The options that a caller's keyword arguments name."""
    known = [field.name for field in fields(MetricOptions)]
    if unknown := [name for name in given if name not in known]:
        raise TypeError(f"there is no option named {unknown[0]!r}; choose from {', '.join(known)}")
    values = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    for name, least in _WHOLE_NUMBERS.items():
        if (value := values.get(name)) is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if values.get("label_order") is not None:
        values["label_order"] = names_from(values["label_order"])
    return MetricOptions(**{name: value for name, value in values.items() if value is not None})


def names_from(given: str | Sequence[str]) -> tuple[str, ...]:
    """A list of names, which may be written as on the command line: ``"a,b"``."""
    names = tuple(name.strip() for name in (given.split(",") if isinstance(given, str) else given) if name.strip())
    if not names:
        raise InputError("the list of names is empty", remedy="Name at least one, or leave the argument out")
    return names


def loaded_metrics(names: Sequence[str], options: MetricOptions) -> dict[str, Metric]:
    edits = tuple(_edit_times(Path(value)) for value in astuple(options) if isinstance(value, str))
    return {name: _loaded(name, options, edits) for name in names}


@lru_cache(maxsize=len(METRICS))
def _loaded(name: str, options: MetricOptions, edits: object) -> Metric:
    """`edits` is here to be part of the key: a checkpoint saved over the old one is loaded again."""
    return create_metric(name, options)


def _edit_times(path: Path) -> tuple[tuple[int, int, int], ...]:
    try:
        path = path.expanduser()
        states = [file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    except OSError:
        return ()  # a name on the hub, or a setting that is no path
    return tuple((state.st_ino, state.st_size, state.st_ctime_ns) for state in states)
