"""Inputs of any size, and the cost of one `dialogentail score` process: for the cache and streaming benchmarks."""

import json
import os
import subprocess
import sys
import time
from itertools import cycle
from typing import NamedTuple

from dialogentail.datasets.rated import load_rated


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def write_rows(path, count, edit_every=None):
    """The demo's conversations over and over, numbered so that no two rows are alike."""
    with path.open("w") as stream:
        for number, example in zip(range(count), cycle(load_rated("demo").examples), strict=False):
            edit = " Really." if edit_every and number % edit_every == 0 else ""
            row = {"system": example.system, "history": example.turns, "response": f"{example.response} {number}{edit}"}
            stream.write(json.dumps(row) + "\n")


def run_score(folder, *words):
    """Run the command with its cache in `folder`."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "dialogentail", "score", *words],
        env=os.environ | {"DIALOGENTAIL_CACHE": str(folder / "cache")},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("dialogentail score failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)
