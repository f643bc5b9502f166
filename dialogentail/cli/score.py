"""Score each response of a file, a chat log or a named set: one row for each, in input order.

examples:
  dialogentail score logs.jsonl --output scores.csv --report report.html
  dialogentail score demo --metrics coherence,consistency --fail_under coherence=0.6
  dialogentail score --contexts c.txt --responses r.txt --references gold.txt --metrics bleu
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

from dialogentail.cli.flags import add_flags, given_keywords
from dialogentail.errors import InputError
from dialogentail.jobs.gate_keywords import GateKeywords, ParallelKeywords, ScaleKeywords, ScoreKeywords
from dialogentail.scores import LOCAL_RAY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="paths, a folder or a glob, as one log; a URL, a set, or - for stdin")
    add("--json", action="store_true", help="print one JSON object: the summary, and the rows unless --output has them")
    add("--table", choices=["latex", "markdown"], help="print only the table of means, for a paper or a page")
    add_flags(parser, ScoreKeywords, GateKeywords, ParallelKeywords, ScaleKeywords)


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.score import ScoreResult, offer_shorter_histories, printing, score_log
    from dialogentail.report.tables import format_sections

    _check_flags(args)
    writes_rows = args.output or args.json
    if args.history_turns is not None and not writes_rows:
        raise InputError("--history_turns shortens the rows that are written", remedy="Add --output or --json")
    keywords = given_keywords(args, ScoreKeywords)
    if args.output == "-":
        del keywords["output"]
    files = args.files or ([] if args.responses else ["-"])
    job: Callable[..., ScoreResult] = partial(score_log, files, **keywords)
    out = sys.stdout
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
    if not (args.files or args.responses or args.contexts or args.references):
        if isinstance(args.ray, str) and args.ray != LOCAL_RAY:
            raise InputError(f"--ray took {args.ray!r} for its address", remedy="Put FILE, or -, before --ray")
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("there is nothing to score", remedy="Name a file, or try `dialogentail score demo`")
