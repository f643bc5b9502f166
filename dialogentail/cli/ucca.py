"""Score UCCA parses against their references: labeled, unlabeled and weak-labeled F1."""

import argparse
import json
from itertools import chain

from dialogentail.cli.parser import comma_separated
from dialogentail.scorers.ucca import Scores, evaluate
from dialogentail.scorers.ucca.matching import ALWAYS_SCORED, CATEGORIES, CONSTRUCTIONS, EVAL_TYPES
from dialogentail.scorers.ucca.tagging import DEFAULT_SPACY_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("guessed", metavar="GUESSED", help="an .xml, .conll or .sdp file, or a folder of them")
    parser.add_argument("ref", metavar="REF", help="the reference parses, likewise")
    optional = ", ".join(name for name in (CATEGORIES, *CONSTRUCTIONS) if name not in ALWAYS_SCORED)
    for flag, text in (
        ("--constructions", f"what to score besides primary, remote and implicit edges: {optional}"),
        ("--eval_type", f"any of {', '.join(EVAL_TYPES)} (default: all)"),
    ):
        parser.add_argument(
            flag, metavar="NAME", nargs="+", action="extend", type=comma_separated, default=[], help=text
        )
    parser.add_argument("--no_normalize", action="store_true", help="score the parses exactly as they are")
    parser.add_argument("--ref_yield_tags", metavar="PATH", help="parses whose labels sort edges into categories")
    tags = parser.add_mutually_exclusive_group()
    tags.add_argument("--pos_tags", metavar="FILE", help='universal tags as JSON: {"passage ID": ["NOUN", ...]}')
    tags.add_argument(
        "--spacy_model",
        metavar="NAME",
        default=DEFAULT_SPACY_MODEL,
        help="the pipeline or folder that tags the reference, if a construction needs tags (default: %(default)s)",
    )
    parser.add_argument("--errors", action="store_true", help="show which labels were taken for which")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--units", action="store_true", help="list the units that match and those that do not")
    output.add_argument("--as_table", action="store_true", help="print the scores as one table")
    output.add_argument("--json", action="store_true", help="print {type: {construction: counts}} as JSON")


def run(args: argparse.Namespace) -> int:
    scores = evaluate(
        args.guessed,
        args.ref,
        verbose=not args.json,
        constructions=chain.from_iterable(args.constructions),
        units=args.units,
        fscore=not args.as_table,
        errors=args.errors,
        normalize=not args.no_normalize,
        eval_type=chain.from_iterable(args.eval_type),
        ref_yield_tags=args.ref_yield_tags,
        pos_tags=args.pos_tags,
        spacy_model=args.spacy_model,
    )
    if args.json:
        print(json.dumps(scores.to_dict(), indent=2))
    elif args.as_table:
        print(_table(scores))
    return 0


def _table(scores: Scores) -> str:
    from dialogentail.report.tables import format_table

    rows = [
        (eval_type, name, counts.p, counts.r, counts.f1, counts.num_matches, counts.num_guessed, counts.num_ref)
        for eval_type, evaluator in scores.evaluators.items()
        for name, counts in evaluator.results.items()
    ]
    return format_table(rows, ("type", "construction", "precision", "recall", "F1", "matches", "guessed", "reference"))
