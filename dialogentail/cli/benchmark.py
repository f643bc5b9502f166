"""Measure how far metrics, ours or anyone's, agree with people on rated sets."""

import argparse

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.metric_flags import add_metric_flags, metric_options
from dialogentail.cli.parser import comma_separated
from dialogentail.cli.statistics_flags import add_statistics_flags
from dialogentail.metrics import DEFAULT_METRICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sets",
        nargs="*",
        metavar="SET",
        help="a rated set (see `dialogentail data list`), a rated file, report (the default: six sets) or fit",
    )
    add("--scores", metavar="FILE", help="another metric's scores, in rows with a set and an id; higher is better")
    add(
        "--score_column",
        type=comma_separated,
        default=(),
        metavar="A,B",
        help="the columns to judge: of --scores if it has several, or else of the rated file itself",
    )
    add("--output", metavar="FILE", help="write every row with its set, id, texts, rating and scores")
    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=f"{','.join(DEFAULT_METRICS)}; consistency on decode and dnli")
    add_statistics_flags(parser)


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.benchmark.results import measure
    from dialogentail.jobs.benchmark.scores import load_sets, score_sets, write_rows
    from dialogentail.jobs.benchmark.summary import tables
    from dialogentail.report.json_text import format_json
    from dialogentail.report.tables import format_sections

    sets = score_sets(
        load_sets(args.sets, read_options(args)),
        args.metrics,
        metric_options(args),
        scores_file=args.scores,
        score_columns=args.score_column,
        cache=not args.no_cache,
    )
    if args.output:
        write_rows(sets, args.output)
    benchmark = measure(sets, resamples=args.resamples, seed=args.seed)
    print(format_json(benchmark) if args.json else format_sections(tables(benchmark), args.table))
    return 0
