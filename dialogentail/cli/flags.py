"""A job's flags, made from its keywords, and how its result is printed."""

import argparse
from typing import TYPE_CHECKING, Any

from dialogentail.cli.parser import argument_type
from dialogentail.jobs.keywords import IntervalKeywords, LlmKeywords, MetricKeywords, ReadingKeywords
from dialogentail.jobs.kinds import Flag, Kind, declared

if TYPE_CHECKING:
    from dialogentail.jobs.results import Result

_SHARED_GROUPS = (IntervalKeywords, ReadingKeywords, MetricKeywords, LlmKeywords)


def add_flags(parser: argparse.ArgumentParser, keywords: type, *own_groups: type) -> None:
    """A flag for each keyword, None when not given. The help lists it under the last group that declares it."""
    groups = {group: parser.add_argument_group(group.__doc__) for group in (keywords, *own_groups, *_SHARED_GROUPS)}
    for name, (kind, flag) in declared(keywords).items():
        if flag:
            home = next(group for group in reversed(groups) if declared(group).get(name) == (kind, flag))
            spelling = f"--no_{name}" if flag.on else f"--{name}"
            groups[home].add_argument(*flag.also, spelling, dest=name, help=flag.help, **_how_given(kind, flag))


def given_keywords(args: argparse.Namespace, keywords: type) -> dict[str, Any]:
    """A command runs once, so it lets each model go when it is done with it."""
    given = {name: getattr(args, name) for name, (_, flag) in declared(keywords).items() if flag}
    return given | {"keep_loaded": False} if "keep_loaded" in declared(keywords) else given


def add_printing_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--table", choices=["latex", "markdown"], help="print the tables for a paper or a page")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")


def print_result(result: "Result", args: argparse.Namespace) -> None:
    from dialogentail.report.json_text import format_json

    print(format_json(result.to_dict()) if args.json else result.to_text(args.table), flush=True)


def _how_given(kind: Kind, flag: Flag) -> dict[str, Any]:
    parse = argument_type(kind)
    match kind.shape:
        case "switch":
            return {"action": "store_const", "const": not flag.on}
        case "several":
            return {"metavar": flag.metavar, "nargs": "+"}
        case "optional":
            return {"metavar": flag.metavar, "nargs": "?", "const": True}
        case "pairs":
            return {"metavar": flag.metavar, "action": "extend", "type": lambda text: parse(text).items()}
    return {"metavar": flag.metavar, "type": parse}
