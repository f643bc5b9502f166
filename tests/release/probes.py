"""What is asked of both the release and today's code. Nothing here reaches past the public interface."""

import argparse
import inspect
import io
import json
import runpy
import shlex
import sys
import warnings
from contextlib import redirect_stdout
from dataclasses import fields, is_dataclass
from pathlib import Path
from unittest import mock

RECORDED = Path(__file__).resolve().parent / "recorded"


def run(command):
    """Run ``python -m COMMAND`` in this process, and return what it printed. It must succeed."""
    module, *words = shlex.split(command)
    status = 0
    with mock.patch.object(sys, "argv", [module, *words]), redirect_stdout(io.StringIO()) as out:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning)
                runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            status = stop.code
    assert not status, f"`{command}` exited with {status}"
    return out.getvalue()


def run_json(command):
    return json.loads(run(f"dialogentail {command}"))


def scored_rows(flags):
    return run_json(f"score rows.jsonl --json {flags}")["rows"]


def command_line(command):
    """The flags and positional arguments of ``python -m COMMAND``, from the parser that would print its help."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
        run(f"{command} --help")
    flags, positionals = {}, []
    for action in print_help.call_args.args[0]._actions:
        usage = {
            "values": 1 if action.nargs is None else action.nargs,
            "required": action.required,
            "choices": action.choices and list(action.choices),
        }
        flags |= dict.fromkeys(action.option_strings, usage)
        if not action.option_strings:
            positionals.append(usage)
    return {"flags": flags, "positionals": positionals}


def parameters(function):
    """Each parameter's kind and, if it has one, its default: as a literal, or ``...`` for any other object."""
    described = {}
    for name, parameter in inspect.signature(function).parameters.items():
        described[name] = {"kind": parameter.kind.name}
        if (default := parameter.default) is not parameter.empty:
            described[name]["default"] = repr(default) if isinstance(default, str | int | float | None) else "..."
    return described


def attributes(kind):
    """The public attributes that a class gives its instances, less those of the built-in type that it extends."""
    own = (base for base in kind.__mro__ if base.__module__.startswith("dialogentail"))
    names = {name for base in own for name in vars(base)}
    if is_dataclass(kind):
        names |= {field.name for field in fields(kind)}
    elif issubclass(kind, dict):  # a TypedDict
        names |= set(getattr(kind, "__required_keys__", ()))
    return sorted(name for name in names if not name.startswith("_"))


def key_paths(value, prefix=""):
    """Every key of a JSON value, as ``rows[].id``."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    # Signatures and absolute paths serve as keys in places, and are data.
    named = {"*" if "|" in key or Path(key).is_absolute() else key: item for key, item in value.items()}
    return {path for key, item in named.items() for path in {f"{prefix}.{key}", *key_paths(item, f"{prefix}.{key}")}}


def write_large_vectors():
    """``large.txt``: the vectors, padded to the size from which a parsed copy is kept in the cache."""
    Path("large.txt").write_bytes(Path("vectors.txt").read_bytes() + b" " * 2**20 + b"\n")


def expected(name):
    return json.loads((RECORDED / "expected" / f"{name}.json").read_text())
