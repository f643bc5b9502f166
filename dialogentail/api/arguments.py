"""From a call's arguments to a job's settings.

Keyword arguments go through the command's own parser, so an option has one name, one default and one check.
"""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NoReturn, Protocol, TypeVar

from dialogentail.cli.job_flags import add_metric_flags, metric_options
from dialogentail.cli.parser import Parser, comma_separated
from dialogentail.errors import InputError
from dialogentail.jobs import JobSettings
from dialogentail.logs.in_memory import Input, as_source
from dialogentail.logs.values import is_list
from dialogentail.metrics import choose_metrics
from dialogentail.metrics.functions import MetricChoice, with_functions
from dialogentail.scores.scorer import Scorer

Metrics = MetricChoice | Iterable[MetricChoice]
"""Names, ``"a,b"``, functions ``(history, response) -> float``, or a mapping from names to such functions."""

Settings_co = TypeVar("Settings_co", bound=JobSettings, covariant=True)

_PRINTING_FLAGS = ("--help", "--json", "--table")


class Command(Protocol[Settings_co]):
    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def settings(self, args: argparse.Namespace) -> Settings_co: ...


def command_settings(
    command: Command[Settings_co], metrics: Metrics | None, options: Mapping[str, Any], *, has_source: bool = False
) -> Settings_co:
    """The caller puts its own sources in the place of the stand-in that `has_source` gives the parser."""
    args = _parser(command.add_arguments).parse_keywords(options, positionals=["-"] * has_source)
    args.metrics = _listed(metrics)
    return replace(command.settings(args), keep_loaded=True)


def scorer_for(metrics: Metrics | None, options: Mapping[str, Any]) -> Scorer:
    """For a few replies at a time. It leaves the disk alone unless told ``cache=True``."""
    args = _parser(_add_metric_flags).parse_keywords({"cache": False, **options})
    chosen = metric_options(args)
    specs = choose_metrics(with_functions(_listed(metrics)), chosen)
    return Scorer(specs, chosen, cache=not args.no_cache, keep_loaded=True)


def named_sources(given: Sequence[Any], noun: str) -> tuple[list[Input], list[str]]:
    """The sources of ``f(a, b)``, ``f([a, b])`` or ``f({"a": a, "b": b})``, and the mapping's names if there is one."""
    match given:
        case [Mapping() as by_name] if by_name:
            names = list(map(str, by_name))
            return list(map(as_source, by_name.values(), names)), names
        # Rows that stand alone must name their system or rating, so a list of anything else is a list of sources.
        case [[*several]] if several and not any(isinstance(s, Mapping) or hasattr(s, "_fields") for s in several):
            given = several
    if len(given) == 1:
        return [as_source(given[0])], []
    return [as_source(source, f"{noun}{number}") for number, source in enumerate(given, start=1)], []


class _KeywordParser(Parser):
    def parse_keywords(self, options: Mapping[str, Any], positionals: Sequence[str] = ()) -> argparse.Namespace:
        """``None`` is the default, a list is ``a,b``, a mapping is ``a=b``, and ``cache=False`` is ``--no_cache``."""
        flags = {
            flag[2:]: action
            for flag, action in self._option_string_actions.items()
            if flag.startswith("--") and flag not in _PRINTING_FLAGS
        }
        args = self.parse_args(positionals)
        for name, value in options.items():
            if name not in flags and f"no_{name}" in flags:
                name, value = f"no_{name}", value is not None and not value
            if name not in flags:
                known = ", ".join(flag.removeprefix("no_") for flag in flags)
                raise TypeError(f"there is no option named {name!r}; choose from {known}")
            if name == "columns" and isinstance(value, Mapping):  # a column's name may hold a comma
                args.columns = [(field, "" if column is None else str(column)) for field, column in value.items()]
            elif value is not None:
                parsed = self.parse_args([*positionals, *_words(name, value, flags[name])])
                setattr(args, flags[name].dest, getattr(parsed, flags[name].dest))
        return args

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument --").replace(": expected ", " must be ", 1))


@cache
def _parser(add_arguments: Callable[[argparse.ArgumentParser], None]) -> _KeywordParser:
    parser = _KeywordParser()
    add_arguments(parser)
    return parser


def _add_metric_flags(parser: argparse.ArgumentParser) -> None:
    add_metric_flags(parser, default_metrics="")


def _words(name: str, value: object, flag: argparse.Action) -> list[str]:
    if flag.nargs == 0 or (flag.nargs == "?" and isinstance(value, bool)):
        return [f"--{name}"] if value else []
    if isinstance(value, Mapping):
        value = [f"{key}={_text(name, each)}" for key, each in value.items()]
    values = value if is_list(value) and getattr(value, "ndim", 1) == 1 else [value]
    texts = [_text(name, each) for each in values]
    return [f"--{name}", *texts] if flag.nargs == "+" else [f"--{name}={','.join(texts)}"]


def _text(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if is_list(value) or isinstance(value, Mapping) or callable(value):
        raise InputError(f"{name} must be text, a number or a path, not a {type(value).__name__}")
    return str(value)


def _listed(metrics: Metrics | None) -> list[MetricChoice]:
    if metrics is None:
        return []
    given = [metrics] if isinstance(metrics, str | Mapping) or callable(metrics) else list(metrics)
    choices = [choice for each in given for choice in (comma_separated(each) if isinstance(each, str) else [each])]
    if not (choices and metrics != {}):
        raise InputError("the list of metrics is empty", remedy="Name at least one, or leave the argument out")
    return choices
