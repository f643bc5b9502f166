"""The flags that the four jobs share, the settings that they make, and how a result is printed."""

import argparse
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from dialogentail.cli.input_flags import read_options
from dialogentail.cli.parser import comma_separated, non_negative_int, positive_float, positive_int, proportion
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.llm import CONCURRENCY, KEY_VARIABLE, TIMEOUT_SECONDS
from dialogentail.scores import MAX_EMPTY, WORST_SHOWN
from dialogentail.stats import RESAMPLES, SEED

if TYPE_CHECKING:
    from dialogentail.jobs import Result


def add_metric_flags(parser: argparse.ArgumentParser, *, default_metrics: str) -> None:
    """Add ``--metrics`` (None when not given), ``--no_cache`` and a flag for each field of `MetricOptions`."""
    add = parser.add_argument_group("metrics").add_argument
    choices = f"of {', '.join(METRICS)}; or your own module:function (default: {default_metrics})"
    add("--metrics", type=comma_separated, metavar="A,B", help=choices)
    add(
        "--bert_dir",
        "--entailment_model",
        dest="entailment_model",
        metavar="MODEL",
        help="NLI checkpoint (hub name or folder), or a judge's folder",
    )
    add(
        "--label_order", type=comma_separated, metavar="A,B,C", help="the checkpoint's labels, if it does not name them"
    )
    add("--esim_model", metavar="ARCHIVE", help="AllenNLP ESIM archive, or its unpacked folder")
    add("--elmo_options", metavar="FILE", help="ELMo's options.json, for an archive that lacks it")
    add("--embedding", help="checkpoint, vector file, spaCy pipeline, ELMo folder, or glove, word2vec, elmo")
    add("--dull_responses", metavar="FILE", help="patterns of dull replies, one a line, with $1 as the wildcard")
    add("--coherence_model", metavar="DIR", help="a judge written by `train judge` or a script in training/")
    add("--consistency_model", metavar="MODEL", help="what training/consistency.sh wrote, or an NLI checkpoint")
    add("--consistency_turns", type=positive_int, metavar="N", help="turns of each speaker that consistency reads")
    add("--last_turns", type=non_negative_int, metavar="N", help="also score against each of the last N turns")
    add("--max_length", type=positive_int, metavar="N", help="tokens of history and reply that entailment reads")
    add("--device", help="auto (default), cpu, cuda, cuda:N or mps")
    add("--fast", action="store_true", help="lower precision: quicker, with slightly different scores")
    add("--no_cache", action="store_true", help="neither read nor write the score cache")

    add = parser.add_argument_group(
        f"llm_judge (it sends the conversations, and any {KEY_VARIABLE}, to the URL)"
    ).add_argument
    add("--llm_url", metavar="URL", help="an OpenAI-compatible endpoint, such as http://localhost:8000/v1")
    add("--llm_model", metavar="NAME", help="the model, as the endpoint calls it")
    add("--llm_prompt", metavar="FILE", help="your own rubric, in plain words")
    add("--llm_concurrency", type=positive_int, metavar="N", help=f"requests at a time (default: {CONCURRENCY})")
    add("--llm_timeout", type=positive_float, metavar="SECONDS", help=f"for one request (default: {TIMEOUT_SECONDS:g})")


def add_statistics_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("intervals and printing").add_argument
    add(
        "--resamples", type=positive_int, default=RESAMPLES, metavar="N", help="of the bootstrap (default: %(default)s)"
    )
    add("--seed", type=non_negative_int, default=SEED, metavar="N", help="of the bootstrap (default: %(default)s)")
    add("--table", choices=["latex", "markdown"], help="print the tables for a paper or a page")
    add("--json", action="store_true", help="print JSON in place of the tables")


def metric_options(args: argparse.Namespace) -> MetricOptions:
    given = {field.name: getattr(args, field.name) for field in fields(MetricOptions)}
    return MetricOptions(**{name: value for name, value in given.items() if value is not None})


def add_gate_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the flags of `GateSettings`, and give the group, for the command's own gates."""
    add = parser.add_argument_group("what broke").add_argument
    add("--report", metavar="FILE", help="also write one self-contained HTML page")
    add(
        "--worst",
        type=non_negative_int,
        default=WORST_SHOWN,
        metavar="N",
        help="replies to show (default: %(default)s)",
    )
    gates = parser.add_argument_group("gates (the exit status is 1 if one fails)")
    gates.add_argument(
        "--max_empty",
        type=proportion,
        metavar="SHARE",
        help=f"of empty replies and unanswered conversations (default, with any other gate: {MAX_EMPTY})",
    )
    gates.add_argument(
        "--max_breakdowns", type=proportion, metavar="SHARE", help="of replies that a judge gives a reason"
    )
    gates.add_argument("--junit", metavar="FILE", help="write the gates as JUnit XML, for a CI's test view")
    return gates


def gate_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `GateSettings`."""
    names = ("max_empty", "max_breakdowns", "junit", "report", "worst")
    return job_settings(args) | {name: getattr(args, name) for name in names}


def job_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `JobSettings` that these flags and the input flags give."""
    from dialogentail.metrics.functions import with_functions

    return {
        "metrics": with_functions(args.metrics or ()),
        "options": metric_options(args),
        "reading": read_options(args),
        "cache": not args.no_cache,
        **{name: getattr(args, name) for name in ("chunk_size", "resamples", "seed") if name in args},
    }


def print_result(result: "Result", args: argparse.Namespace) -> None:
    from dialogentail.report.json_text import format_json
    from dialogentail.report.tables import format_sections

    print(format_json(result.to_dict()) if args.json else format_sections(result.sections(), args.table), flush=True)
