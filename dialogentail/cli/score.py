"""Score each response of a file, a chat log or a named set: one row for each, in input order.

examples:
  dialogentail score logs.jsonl --output scores.csv --report report.html
  dialogentail score demo --metrics coherence,consistency --fail_under coherence=0.6
  dialogentail score --contexts c.txt --responses r.txt --references gold.txt --metrics bleu
"""

import argparse
import logging
import math
import sys
from collections import deque
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, TextIO

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.metric_flags import add_metric_flags, metric_options
from dialogentail.cli.parser import comma_separated, positive_int
from dialogentail.errors import InputError
from dialogentail.metrics import DEFAULT_METRICS
from dialogentail.scoring import CHUNK_SIZE, LOCAL_RAY

if TYPE_CHECKING:
    from dialogentail.jobs.score import ScoreRun

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a path, a URL, a named set, or - for stdin")

    add = parser.add_argument_group("parallel text files, in place of FILE").add_argument
    add("--contexts", metavar="FILE", help="a history on each line, its turns separated by tabs")
    add("--responses", metavar="FILE", help="a response on each line")
    add("--references", nargs="+", metavar="FILE", help="a reference on each line of each file")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help=".jsonl, .json, .csv, .tsv or .parquet; - for JSON lines on stdout")
    add("--report", metavar="FILE", help="also write one self-contained HTML page")
    add("--json", action="store_true", help="print one JSON object: the summary, and the rows unless --output has them")
    add("--table", choices=["latex", "markdown"], help="print only the table of means, for a paper or a page")
    add(
        "--fail_under",
        type=_minimums,
        action="extend",
        metavar="METRIC=MEAN,...",
        help="exit with status 1 if a metric's mean is under this",
    )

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


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    results = sys.stdout
    with redirect_stdout(sys.stderr):  # Ray reports a dead worker on stdout, in the midst of our rows
        scoring = _prepare(args)
        _deliver(scoring, args, results)
    if args.report:
        scoring.write_report(args.report)
    gates = scoring.gates()
    for gate in gates:
        logger.warning("%s", gate)
    return 0 if all(gate.passed for gate in gates) else 1


def _deliver(scoring: "ScoreRun", args: argparse.Namespace, out: TextIO) -> None:
    from dialogentail.report import score_output
    from dialogentail.report.tables import format_sections, signature_lines

    signatures = scoring.scorer.signatures
    if args.output == "-":
        score_output.print_json_lines(scoring.rows(), signatures, out)
        out = sys.stderr
    elif args.output:
        scoring.write(args.output)
    elif args.table:
        deque(scoring.rows(), maxlen=0)  # only their means are wanted
    elif not args.json:
        score_output.print_rows(scoring.rows(), list(signatures), out)

    if args.json:
        score_output.print_json(None if args.output else scoring.rows(), scoring.as_json, out)
    else:
        sections = [score_output.summary_table(scoring.summary), signature_lines(signatures)]
        print(format_sections(sections, args.table), file=out)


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


def _prepare(args: argparse.Namespace) -> "ScoreRun":
    from dialogentail.datasets.sources import stream_source
    from dialogentail.formats.files import display_name
    from dialogentail.formats.parallel import read_parallel
    from dialogentail.formats.targets import check_targets
    from dialogentail.jobs.score import ScoreRun
    from dialogentail.scoring.chunks import Scorer, create_metrics
    from dialogentail.scoring.defaults import default_metrics
    from dialogentail.scoring.summary import require_higher_is_better

    source = args.file or args.responses or "-"
    check_targets([args.output, args.report], inputs=[source, args.contexts, *(args.references or ())])
    minimums = dict(args.fail_under or ())
    for metric in minimums:
        require_higher_is_better(metric)
    options = metric_options(args)
    names = [*(args.metrics or minimums or default_metrics(options)), *minimums]
    scorer = Scorer(create_metrics(names, options), cache=not args.no_cache, chunk_size=args.chunk_size)
    workers = None
    if args.ray:
        from dialogentail.scoring.ray_workers import RayWorkers

        workers = RayWorkers(args.ray, scorer.signatures, options, args.ray_workers)
    if args.responses:
        examples = read_parallel(args.contexts, args.responses, args.references)
    else:
        examples = stream_source(source, read_options(args))
    title = display_name(source) if args.report else None
    return ScoreRun(examples, scorer, workers, minimums, report_title=title, model_labelled=args.file == "demo")


def _minimums(text: str) -> list[tuple[str, float]]:
    minimums = []
    for item in comma_separated(text) or [text]:
        metric, _, number = item.partition("=")
        try:
            minimum = float(number)
        except ValueError:
            minimum = math.nan
        if not math.isfinite(minimum):
            raise argparse.ArgumentTypeError(f"expected METRIC=MEAN, as in coherence=0.6, not {text!r}")
        minimums.append((metric.strip(), minimum))
    return minimums
