"""Test whether two or more systems differ, from score files or from anything that `score` reads.

examples:
  dialogentail compare old_logs.jsonl new_logs.jsonl --report report.html
  dialogentail compare scores.csv --baseline v1 --fail_on_regression
"""

import argparse
import logging

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.metric_flags import add_metric_flags, metric_options
from dialogentail.cli.parser import non_negative_int
from dialogentail.cli.statistics_flags import add_statistics_flags
from dialogentail.errors import InputError
from dialogentail.metrics import DEFAULT_METRICS

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="score files, logs or named sets, each with one system or several")
    add("--baseline", metavar="SYSTEM", help="the system that the others must not fall behind (default: the first)")
    add("--fail_on_regression", action="store_true", help="exit with status 1 if a system is clearly worse than that")
    add("--worst", type=non_negative_int, default=5, metavar="N", help="examples that got worst (default: %(default)s)")
    add("--report", metavar="FILE", help="also write one self-contained HTML page")
    add_statistics_flags(parser)
    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=f"those of the score files, or else {','.join(DEFAULT_METRICS)}")


def run(args: argparse.Namespace) -> int:
    from dialogentail.formats.targets import check_targets
    from dialogentail.jobs.compare.results import compare
    from dialogentail.jobs.compare.systems import load_systems
    from dialogentail.jobs.compare.tables import comparison_tables
    from dialogentail.jobs.compare.verdict import verdict
    from dialogentail.report.json_text import format_json
    from dialogentail.report.tables import format_sections, signature_lines

    check_targets([args.report], inputs=args.files)
    systems = load_systems(
        args.files,
        args.metrics,
        baseline=args.baseline,
        read_options=read_options(args),
        metric_options=metric_options(args),
        cache=not args.no_cache,
    )
    comparison = compare(systems, worst=args.worst, resamples=args.resamples, seed=args.seed)
    if args.json:
        outcome = {"verdict": verdict(comparison), "regression": bool(comparison.regressions)}
        print(format_json({"format_version": 1, **outcome, **vars(comparison)}))
    else:
        signatures = [signature_lines(comparison.signatures)] if comparison.signatures else []
        tables = comparison_tables(comparison, text_width=44)
        print(format_sections([verdict(comparison), *tables, *signatures], args.table))
    if systems.model_labelled and "rating" in systems.metrics:
        logger.warning("These ratings are model-labelled.")
    if args.report:
        from dialogentail.jobs.compare.page import write_page

        write_page(args.report, systems, comparison)
        logger.info("Wrote the report to %s", args.report)
    if not args.fail_on_regression:
        return 0
    for pair in comparison.regressions:
        logger.error("Failed: %r is worse than %r on %s.", pair.candidate, pair.baseline, pair.metric)
    if not comparison.regressions and any(pair.p is None for pair in comparison.against_baselines):
        raise InputError("there are too few conversations to find a regression", remedy="Give each system at least two")
    return 1 if comparison.regressions else 0
