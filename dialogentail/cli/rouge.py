"""Score summaries with the flags, numbers and printed text of ROUGE-1.5.5.

example: dialogentail rouge -a -n 2 -2 4 -u -m config.xml
"""

import argparse
import json
from typing import Any

from dialogentail.errors import InputError

_UNSUPPORTED = {
    "-3": "Basic Elements",
    "-b": "a limit in bytes",
    "-v": "debugging output",
    "-w": "ROUGE-W",
    "-z": "a file list in place of the XML config",
}


class _Refuse(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        flag = self.option_strings[0]
        parser.error(f"{flag} ({_UNSUPPORTED[flag]}) is not supported")


def number(text: str) -> float:
    """Whole numbers stay whole, as the report prints -c the way it was typed."""
    return int(text) if text.isdecimal() else float(text)


def add_data_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-e", metavar="DIR", help="a ROUGE release's data folder (default: that of rouge-metric)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG.xml", help="lists each topic's summaries and references")
    parser.add_argument("system", nargs="?", metavar="SYSTEM", help="the ID of the one system to score")
    parser.add_argument("-a", action="store_true", help="score all systems")
    parser.add_argument("-n", type=int, default=0, help="add ROUGE-1 to ROUGE-N")
    parser.add_argument("-x", action="store_true", help="leave out ROUGE-L")
    parser.add_argument("-2", dest="gap", type=int, help="add ROUGE-S, with at most GAP words skipped; -1 for any")
    parser.add_argument("-u", action="store_true", help="with -2: ROUGE-SU in place of ROUGE-S")
    parser.add_argument("-U", action="store_true", help="with -2: both ROUGE-S and ROUGE-SU")
    parser.add_argument("-m", action="store_true", help="stem")
    parser.add_argument("-s", action="store_true", help="remove stop words")
    parser.add_argument("-l", type=int, default=0, metavar="WORDS", help="cut summaries and references to this length")
    parser.add_argument("-f", choices=["A", "B"], default="A", help="pool the references (A, default) or use the best")
    parser.add_argument("-p", type=float, default=0.5, metavar="ALPHA", help="precision's weight in F (default: 0.5)")
    parser.add_argument("-c", type=number, default=95, metavar="PERCENT", help="confidence level (default: 95)")
    parser.add_argument("-r", type=int, default=1000, metavar="COUNT", help="bootstrap resamples (default: 1000)")
    parser.add_argument("-t", choices=["0"], help="average over topics, which is the only way supported")
    parser.add_argument("-d", action="store_true", help="print each topic's scores too")
    add_data_flag(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    for flag in _UNSUPPORTED:
        parser.add_argument(flag, action=_Refuse, nargs="?", help=argparse.SUPPRESS)
    # Having met the flag -2, argparse would take the value in the usual "-2 -1" for a flag too.
    parser._has_negative_number_optionals.clear()


def run(args: argparse.Namespace) -> int:
    from dialogentail.scorers.rouge import Settings, evaluate

    if not args.a and args.system is None:
        raise InputError("no system is chosen", remedy="Add -a for all of them, or put a system's ID after the config")
    skips = args.gap is not None
    settings = Settings(
        max_n=args.n,
        lcs=not args.x,
        skip_bigrams=skips and not args.u,
        skip_bigrams_and_unigrams=skips and (args.u or args.U),
        skip_gap=args.gap if skips else Settings.skip_gap,
        stem=args.m,
        remove_stop_words=args.s,
        word_limit=args.l,
        best_reference=args.f == "B",
        alpha=args.p,
        confidence=args.c,
        resamples=args.r,
        data_dir=args.e,
    )
    results = evaluate(args.config, settings, system=None if args.a else args.system)
    print(json.dumps(results.to_dict()) if args.json else results.to_text(per_topic=args.d).removesuffix("\n"))
    return 0
