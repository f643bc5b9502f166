"""Read TAC summarization topics, summarize them, and score the summaries with ROUGE."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from dialogentail.cli.rouge import add_data_flag
from dialogentail.errors import InputError

if TYPE_CHECKING:
    from dialogentail.scorers.tac.pipeline import Summarizer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="{read,run,config}")
    read = actions.add_parser("read", help="print the topics and the documents of each docsetA, as JSON")
    whole = actions.add_parser("run", help="summarize each topic, write the summaries and their config, and score")
    config = actions.add_parser("config", help="write the ROUGE config for a folder of summaries")

    config.add_argument("summaries", metavar="SUMMARIES", help="the folder of the systems' summaries")
    for action in (read, whole):
        action.add_argument("topics", metavar="TOPICS.xml", help="the topic file")
        action.add_argument("--aquaint", metavar="DIR", help="the folder that holds apw/, nyt/ and xie/")
        action.add_argument("--aquaint2", metavar="DIR", help="the folder that holds AQUAINT-2's data/")
    for action in (whole, config):
        action.add_argument("--models", metavar="DIR", required=True, help="the folder of the model summaries")
    whole.add_argument("--output_dir", metavar="DIR", required=True, help="where to write the summaries and config")
    whole.add_argument("--run", metavar="ID", default="1", help="ends each summary's name (default: 1)")
    whole.add_argument(
        "--summarizer",
        metavar="MODULE:FUNCTION",
        default="dialogentail.scorers.tac:lead",
        help="takes a topic and returns text or sentences (default: the lead sentences)",
    )
    add_data_flag(whole)
    config.add_argument("--run", metavar="ID", help="list this run alone (default: all)")
    config.add_argument("--output", metavar="FILE", help="where to write it (default: stdout)")
    for action, handler in ((read, _read), (whole, _run), (config, _config)):
        action.add_argument("--json", action="store_true", help="print JSON")
        action.set_defaults(handler=handler)


def run(args: argparse.Namespace) -> int:
    args.handler(args)
    return 0


def _read(args: argparse.Namespace) -> None:
    from dialogentail.scorers import tac

    print(json.dumps(tac.read_topics(args.topics, aquaint=args.aquaint, aquaint2=args.aquaint2), indent=2))


def _run(args: argparse.Namespace) -> None:
    from dialogentail.scorers import tac

    with redirect_stdout(sys.stderr):  # what a summarizer prints must not mix with the results
        summarizer = _import_summarizer(args.summarizer)
        results = tac.run(
            tac.read_topics(args.topics, aquaint=args.aquaint, aquaint2=args.aquaint2)["topics"],
            models=args.models,
            output_dir=args.output_dir,
            run_id=args.run,
            summarizer=summarizer,
            data_dir=args.e,
        )
    print(json.dumps(results.to_dict()) if args.json else results.to_text(per_topic=True).removesuffix("\n"))


def _config(args: argparse.Namespace) -> None:
    from dialogentail.io.files import write_text
    from dialogentail.scorers import tac

    config = tac.make_config(args.summaries, args.models, run_id=args.run)
    if args.output:
        write_text(args.output, config)
    if args.json:
        print(json.dumps({"config": config, "path": args.output}))
    elif not args.output:
        print(config, end="")


def _import_summarizer(name: str) -> "Summarizer":
    remedy = "Write module:function, with the module installed or in the working directory"
    sys.path.append(str(Path.cwd()))  # an installed command does not look there by itself
    try:
        summarizer: Summarizer = resolve_name(name)
    except Exception as error:
        raise InputError(f"the summarizer {name!r} cannot be imported ({error})", remedy=remedy) from error
    if not callable(summarizer):
        raise InputError(f"the summarizer {name!r} is not a function", remedy=remedy)
    return summarizer
