"""The command line. Each command is a module with ``add_arguments(parser)`` and ``run(args) -> int``."""

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from dialogentail.cli.parser import Parser
from dialogentail.errors import InputError
from dialogentail.version import __version__

COMMANDS = {
    "evaluate": "score responses, correlate with human ratings and draw the paper's plots (the default)",
    "score": "score each response of a file or chat log",
    "compare": "test whether systems differ",
    "benchmark": "measure how far metrics agree with people",
    "synthesize": "build InferConvAI pairs from dialogues",
    "train bert": "fine-tune a transformer on entailment pairs",
    "train esim": "train ESIM from an AllenNLP config",
    "train judge": "adapt the coherence judge to your own ratings",
    "data": "list or download the public data sets",
    "cache": "inspect or clear the score cache",
    "rouge": "score summaries as ROUGE-1.5.5 does",
    "tac": "read, summarize and score TAC topics",
    "ucca": "score UCCA parses",
    "mathqa": "score answers to SemEval-2019 Task 10",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv` names, or ``evaluate`` if it names none, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    for command in COMMANDS:
        name = command.split()
        if words[: len(name)] == name:
            return run_command(command.replace(" ", "_"), words[len(name) :], prog=f"dialogentail {command}")
    if words == ["--version"]:
        print(f"dialogentail {__version__}")
        return 0
    if words in (["train", "-h"], ["train", "--help"]):
        print(_overview())
        return 0
    if words and not words[0].startswith("-"):
        print(f"error: {words[0]!r} is not a whole command.\n\n{_overview()}", file=sys.stderr)
        return 2
    return run_command("evaluate", words, prog="dialogentail", epilog=_overview())


def run_command(module: str, argv: Sequence[str] | None, *, prog: str, epilog: str | None = None) -> int:
    """Run ``dialogentail.cli.<module>``, turning what the user can mend into a message and status 2."""
    command = importlib.import_module(f"{__name__}.{module}")
    parser = Parser(prog=prog, description=command.__doc__, epilog=epilog)
    command.add_arguments(parser)
    args = parser.parse_args(argv)
    _set_up_streams()
    try:
        status: int = command.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has left; without this the interpreter's last flush fails too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status


def _overview() -> str:
    listing = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    return f"commands (dialogentail COMMAND --help):\n{listing}"


def _set_up_streams() -> None:
    """Results are UTF-8 whatever the locale, as they hold users' text; notices go to stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("dialogentail")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
