"""Score answers to SemEval-2019 Task 10: accuracy and penalized accuracy, overall and by subject."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", metavar="GOLD.json", help='a list of {"id", "answer", "tags"}')
    parser.add_argument("submission", metavar="SUBMISSION.json", help='a list of {"id", "response" or "answer"}')
    parser.add_argument("--official", action="store_true", help="give the official program's numbers, faults and all")
    parser.add_argument("--json", action="store_true", help="print JSON, with counts and each question's verdict")


def run(args: argparse.Namespace) -> int:
    from dialogentail.scorers.mathqa import evaluate

    results = evaluate(args.gold, args.submission, official=args.official)
    print(json.dumps(results.to_dict()) if args.json else results.to_text().removesuffix("\n"))
    return 0
