"""The command line. Each command is a module with ``add_arguments(parser)`` and ``run(args) -> int``."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from dialogentail.cli.parser import Parser
from dialogentail.errors import InputError
from dialogentail.report.wording import printable_lines
from dialogentail.version import __version__

logger = logging.getLogger("dialogentail")

COMMANDS = {
    "evaluate": "score responses, correlate with human ratings and draw the paper's plots (the default)",
    "score": "score each response of a file or chat log",
    "report": "count what broke in stored scores, by any field or over time",
    "inspect": "show how a file is read, without loading a model",
    "compare": "test whether systems differ",
    "benchmark": "measure how far metrics agree with people",
    "serve": "score over HTTP, with the models loaded once",
    "synthesize": "build InferConvAI pairs from dialogues",
    "train bert": "fine-tune a transformer on entailment pairs",
    "train esim": "train ESIM from an AllenNLP config",
    "train judge": "adapt the coherence judge to your own ratings",
    "data": "list or download the public data sets",
    "models": "list or download the default models, for a machine that will be offline",
    "cache": "inspect or clear the score cache",
    "rouge": "score summaries as ROUGE-1.5.5 does",
    "tac": "read, summarize and score TAC topics",
    "ucca": "score UCCA parses",
    "mathqa": "score answers to SemEval-2019 Task 10",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv` names, or ``evaluate`` if it names none, and return the exit status."""
    if argv is None:
        _collect_garbage_seldom()
    return _exit_status(lambda: _dispatch(list(sys.argv[1:] if argv is None else argv)))


def run_command(module: str, argv: Sequence[str] | None, *, prog: str) -> int:
    """`main` for an entry point that always runs one module: a name in this package, or a script's ``__main__``."""
    return _exit_status(lambda: _run(module, argv, prog=prog))


def _collect_garbage_seldom() -> None:
    """Importing torch makes a million objects, which Python would search for cycles many times, and again at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _dispatch(words: list[str]) -> int:
    for command in COMMANDS:
        name = command.split()
        if words[: len(name)] == name:
            return _run(command.replace(" ", "_"), words[len(name) :], prog=f"dialogentail {command}")
    if words == ["--version"]:
        print(f"dialogentail {__version__}")
        return 0
    if words in (["train", "-h"], ["train", "--help"]):
        print(_overview())
        return 0
    if words and not words[0].startswith("-"):
        print(f"error: {words[0]!r} is not a whole command.\n\n{_overview()}", file=sys.stderr)
        return 2
    return _run("evaluate", words, prog="dialogentail", epilog=_overview())


def _run(module: str, argv: Sequence[str] | None, *, prog: str, epilog: str | None = None) -> int:
    command = importlib.import_module(module if module.endswith("__main__") else f"{__name__}.{module}")
    parser = Parser(prog=prog, description=command.__doc__, epilog=epilog)
    command.add_arguments(parser)
    status: int = command.run(parser.parse_args(argv))
    return status


def _exit_status(run: Callable[[], int]) -> int:
    """Status 1 is kept for a failed gate: Python would also give it for any error that got past here."""
    _set_up_streams()
    try:
        try:
            return run()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has left
        return 141
    except (InputError, OSError) as error:
        logger.error("error: %s", _with_remedy(error))
        return 2
    except KeyboardInterrupt:
        return 130
    except Exception:
        logger.error("%s\nerror: this was not expected. Please report it, with the above.", traceback.format_exc())
        return 3
    finally:
        _drop_what_cannot_be_written()


def _with_remedy(error: Exception) -> Exception:
    from dialogentail.io.files import NO_ROOM

    if not (isinstance(error, OSError) and error.errno in NO_ROOM):
        return error
    place = error.filename or "stdout, or the temporary folder"
    return InputError(f"cannot be written ({error.strerror})", remedy="Free some space, or write elsewhere", path=place)


def _drop_what_cannot_be_written() -> None:
    """Or else the interpreter's last flush fails, and changes the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _overview() -> str:
    listing = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    return f"commands (dialogentail COMMAND --help):\n{listing}"


class _PlainText(logging.Formatter):
    """Messages quote the input, whose escape codes must not reach the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def _set_up_streams() -> None:
    """Results are UTF-8 whatever the locale, as they hold users' text; notices go to stderr."""
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 (it is None after a shell's >&-)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stderr = sys.stderr or io.StringIO()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PlainText())
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
