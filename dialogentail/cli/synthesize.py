"""Build InferConvAI entailment pairs from dialogues, as TSV and JSON lines."""

import argparse
import json
from collections import Counter
from dataclasses import fields
from pathlib import Path

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.parser import comma_separated, non_negative_int, positive_int, proportion
from dialogentail.datasets.corpora import CORPORA
from dialogentail.datasets.rated import with_consistency_sets
from dialogentail.dialogue import LABELS, Label
from dialogentail.errors import InputError
from dialogentail.paper.inferconvai import MixIn, Recipe

# In the order of LABELS.
_MIX_COUNTS = {
    "mnli": {"mnli_entailments": 0, "mnli_neutrals": 0, "mnli_contradictions": 180_000},
    "dnli": {"dnli_positives": 20_000, "dnli_neutrals": 4_000, "dnli_negatives": 110_000},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=f"a corpus file, a chat log, or one of {', '.join(CORPORA)}")
    add("--output_dir", type=Path, metavar="DIR", help="default: beside the first FILE")
    add(
        "--seed",
        type=non_negative_int,
        default=42,
        metavar="N",
        help="the same seed gives the same bytes (default: 42)",
    )
    add(
        "--split",
        type=_share,
        nargs="?",
        const=0.1,
        metavar="SHARE",
        help="hold out this share of the dialogues (0.1 if not given), and write _train and _valid files",
    )
    add(
        "--exclude",
        type=comma_separated,
        nargs="+",
        action="extend",
        default=[],
        metavar="SET",
        help="drop dialogues that share a turn with these rated sets or groups (report, fit, today, today-fit)",
    )
    add("--json", action="store_true", help="print the files and label counts as JSON")

    recipe = parser.add_argument_group("recipe")
    for flags, kind, meaning in (
        (("-s", "--context_size"), positive_int, "turns in a premise"),
        (("--max_poor_samples",), non_negative_int, "most neutral turns from elsewhere in the dialogue"),
        (("--prob_dull_samples",), proportion, "chance that a premise gets dull replies"),
        (("--n_dull_samples",), non_negative_int, "how many it then gets"),
        (("--prob_broken_samples",), proportion, "chance that a premise gets word salads"),
        (("--max_broken_samples",), non_negative_int, "the most it then gets"),
    ):
        default = getattr(Recipe(), flags[-1].removeprefix("--"))
        metavar = "P" if kind is proportion else "N"
        recipe.add_argument(*flags, type=kind, default=default, metavar=metavar, help=f"{meaning} (default: {default})")

    add = parser.add_argument_group("pairs to mix in, by label").add_argument
    for source, title in (("mnli", "MultiNLI"), ("dnli", "Dialogue NLI")):
        add(f"--{source}_file", metavar="FILE", help=f"{title} as TSV, JSON lines or JSON")
        for flag, count in _MIX_COUNTS[source].items():
            add(f"--{flag}", type=non_negative_int, metavar="N", help=f"default: {count}")
    add_input_flags(parser)


def run(args: argparse.Namespace) -> int:
    from dialogentail.paper.synthesis import synthesize

    counts = synthesize(
        args.files,
        Recipe(**{field.name: getattr(args, field.name) for field in fields(Recipe)}),
        options=read_options(args),
        seed=args.seed,
        output_dir=args.output_dir,
        validation_share=args.split,
        exclude=with_consistency_sets([name for names in args.exclude for name in names], "excluded"),
        mnli=_mix_in(args, "mnli"),
        dnli=_mix_in(args, "dnli"),
    )
    if args.json:
        print(json.dumps({str(path): {label: tally[label] for label in LABELS} for path, tally in counts.items()}))
    else:
        for path, tally in counts.items():
            print_label_counts(f"{path} and .jsonl", tally)
    return 0


def print_label_counts(title: str, counts: Counter[Label]) -> None:
    print(f"{title}: {counts.total():,} pairs")
    for label in LABELS:
        print(f"  {label:<14}{counts[label]:>10,}{counts[label] / max(counts.total(), 1):>8.1%}")


def _mix_in(args: argparse.Namespace, source: str) -> MixIn | None:
    given = {flag: getattr(args, flag) for flag in _MIX_COUNTS[source] if getattr(args, flag) is not None}
    if path := getattr(args, f"{source}_file"):
        return MixIn(path, dict(zip(LABELS, (_MIX_COUNTS[source] | given).values(), strict=True)))
    if wanted := [flag for flag, count in given.items() if count]:
        raise InputError(f"--{wanted[0]} needs --{source}_file", remedy="Name the file to take the pairs from")
    return None


def _share(text: str) -> float:
    if proportion(text) in (0, 1):
        raise argparse.ArgumentTypeError(f"expected a number above 0 and below 1, not {text!r}")
    return float(text)
