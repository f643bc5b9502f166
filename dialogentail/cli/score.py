"""Score each response of a file, a chat log or a named set: one row for each, in input order.

examples:
  dialogentail score logs.jsonl --output scores.csv --report report.html
  dialogentail score demo --metrics coherence,consistency --fail_under coherence=0.6
  dialogentail score --contexts c.txt --responses r.txt --references gold.txt --metrics bleu
"""

import argparse
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from dialogentail.cli.input_flags import add_input_flags
from dialogentail.cli.job_flags import add_gate_flags, add_metric_flags, gate_settings
from dialogentail.cli.parser import metric_numbers, non_negative_int, positive_int
from dialogentail.errors import InputError
from dialogentail.metrics import DEFAULT_METRICS
from dialogentail.scores import CHUNK_SIZE, LOCAL_RAY

if TYPE_CHECKING:
    from dialogentail.jobs.score import ScoreSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a path, a URL, a named set, or - for stdin")

    add = parser.add_argument_group("parallel text files, in place of FILE").add_argument
    add("--contexts", metavar="FILE", help="a history on each line, its turns separated by tabs")
    add("--responses", metavar="FILE", help="a response on each line")
    add("--references", nargs="+", metavar="FILE", help="a reference on each line of each file")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help=".jsonl, .json, .csv, .tsv or .parquet; - for JSON lines on stdout")
    add("--history_turns", type=non_negative_int, metavar="N", help="write only the last N turns of each history")
    add("--json", action="store_true", help="print one JSON object: the summary, and the rows unless --output has them")
    add("--table", choices=["latex", "markdown"], help="print only the table of means, for a paper or a page")

    add = add_gate_flags(parser).add_argument
    add(
        "--fail_under",
        type=partial(metric_numbers, expected="METRIC=MEAN, as in coherence=0.6"),
        action="extend",
        metavar="METRIC=MEAN,...",
        help="the least that a metric's mean may be",
    )
    add("--by_system", action="store_true", help="hold each system to the gates, rather than all rows together")

    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=",".join(DEFAULT_METRICS))

    add = parser.add_argument_group("scale").add_argument
    add(
        "--chunk_size",
        type=positive_int,
        default=CHUNK_SIZE,
        metavar="N",
        help="rows read, scored and cached at a time (default: %(default)s)",
    )
    add("--ray", nargs="?", const=LOCAL_RAY, metavar="ADDRESS", help="score on this Ray cluster, or on a local one")
    add("--ray_workers", type=positive_int, metavar="N", help="default: one for each GPU, or else for each CPU")


def settings(args: argparse.Namespace) -> "ScoreSettings":
    from dialogentail.jobs.score import ParallelFiles, ScoreSettings

    _check_flags(args)
    parallel = args.responses and ParallelFiles(args.responses, args.contexts, args.references or ())
    return ScoreSettings(
        source=parallel or args.file or "-",
        output=None if args.output == "-" else args.output,
        history_turns=args.history_turns,
        minimums=dict(args.fail_under or ()),
        by_system=args.by_system,
        ray=args.ray,
        ray_workers=args.ray_workers,
        **gate_settings(args),
    )


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.score import offer_shorter_histories, printing, score
    from dialogentail.report.tables import format_sections

    writes_rows = args.output or args.json
    if args.history_turns is not None and not writes_rows:
        raise InputError("--history_turns shortens the rows that are written", remedy="Add --output or --json")
    job, out = partial(score, settings(args)), sys.stdout
    with redirect_stdout(sys.stderr):  # Ray reports a dead worker on stdout, in the midst of our rows
        if args.json:
            with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as spool:
                result = job(partial(printing.spool_json_rows, spool=spool))
                printing.print_json(result.to_dict(), None if args.output else spool, out)
        elif args.output == "-":
            result = job(partial(printing.print_json_lines, out=out))
            print(format_sections(result.sections(means_only=bool(args.table)), args.table), file=sys.stderr)
        else:
            result = job(None if args.table else partial(printing.print_rows, out=out))
            print(format_sections(result.sections(means_only=bool(args.table)), args.table), file=out)
    if writes_rows:
        offer_shorter_histories(result)
    return result.conclude()


def _check_flags(args: argparse.Namespace) -> None:
    if args.json and (args.table or args.output == "-"):
        raise InputError("--json needs stdout to itself", remedy="Leave out --json, or --table and --output -")
    if args.ray_workers and not args.ray:
        raise InputError("--ray_workers needs --ray", remedy="Add --ray")
    if (args.contexts or args.references) and not args.responses:
        raise InputError("--contexts and --references need --responses", remedy="Name the file of responses")
    if args.file and args.responses:
        raise InputError("both FILE and --responses were given", remedy="Give one of them")
    if not (args.file or args.responses):
        if args.ray not in (None, LOCAL_RAY):
            raise InputError(f"--ray took {args.ray!r} for its address", remedy="Put FILE, or -, before --ray")
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("there is nothing to score", remedy="Name a file, or try `dialogentail score demo`")
