"""What is asked of both the release and today's code. Nothing here reaches past the public interface."""

import io
import json
import runpy
import shlex
import sys
import warnings
from contextlib import redirect_stdout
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


def write_large_vectors():
    """``large.txt``: the vectors, padded to the size from which a parsed copy is kept in the cache."""
    Path("large.txt").write_bytes(Path("vectors.txt").read_bytes() + b" " * 2**20 + b"\n")


def expected(name):
    return json.loads((RECORDED / "expected" / f"{name}.json").read_text())
