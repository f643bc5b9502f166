"""List or download the default models. They are kept in the Hugging Face cache, which HF_HOME moves.

examples:
  dialogentail models download coherence consistency
"""

import argparse
import json

from dialogentail.errors import InputError
from dialogentail.metrics import METRICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="show each model, its size and terms, and whether it is here")
    listing.add_argument("--json", action="store_true", help="print JSON")
    download = actions.add_parser("download", help="download what is missing")
    download.add_argument("names", nargs="*", metavar="NAME", help="a metric, or a model of the list (default: all)")


def run(args: argparse.Namespace) -> int:
    from dialogentail.models.defaults import DEFAULT_MODELS, models_for
    from dialogentail.report.tables import format_table

    if args.action == "download":
        for name in args.names:
            if name not in METRICS and not models_for([name]):
                raise InputError(f"there is no metric or model named {name!r}", remedy="See `dialogentail models list`")
        for model in (wanted := models_for(args.names)):
            print(f"{model.checkpoint.source}: ready in {model.download()}")
        if not wanted:
            print("No model is needed.")
        return 0

    listing = {
        model.checkpoint.source: {
            "revision": model.checkpoint.revision,
            "megabytes": model.megabytes,
            "terms": model.terms,
            "present": model.folder is not None,
            "metrics": model.metrics,
        }
        for model in DEFAULT_MODELS
    }
    if args.json:
        print(json.dumps(listing, indent=2))
        return 0
    rows = [
        [name, each["megabytes"], each["terms"], "yes" if each["present"] else "no", ", ".join(model.metrics)]
        for (name, each), model in zip(listing.items(), DEFAULT_MODELS, strict=True)
    ]
    print(format_table(rows, ["model", "MB", "terms", "here", "for"]))
    print("\nThe judges add weights of our own, whose terms are in docs/metrics.md. Some are for non-commercial use.")
    return 0
