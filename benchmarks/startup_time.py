"""How long the help, the import and one reply take, each in a new process, beside a bare ``import torch``.

python benchmarks/startup_time.py
"""

import os
import statistics
import subprocess
import sys
import time

from dialogentail.cli import COMMANDS
from dialogentail.report.tables import format_table

REPEATS = 5
IMPORT_TORCH = ["-c", "import torch"]
ONE_REPLY = ["-m", "dialogentail", "score", "-", "--no_cache"]
ROW = b'{"history": ["Which pets do you have at home?"], "response": "I have two dogs, and I walk them every morning."}'


def timed(arguments):
    wall, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], check=True, input=ROW, stdout=subprocess.DEVNULL)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - wall, cpu


def main():
    runs = [["-c", "pass"], ["-c", "import dialogentail"]]
    runs += [["-m", "dialogentail", *command.split(), "--help"] for command in ("", *COMMANDS)]
    runs += [IMPORT_TORCH, ONE_REPLY]
    # Taking turns spreads any drift in the machine's speed over all of them.
    rounds = [[timed(arguments) for arguments in runs] for _ in range(REPEATS)]
    medians = [[*map(statistics.median, zip(*times, strict=True))] for times in zip(*rounds, strict=True)]
    rows = [[" ".join(["python", *arguments]), *times] for arguments, times in zip(runs, medians, strict=True)]
    print(format_table(rows, [f"median of {REPEATS}", "seconds", "CPU seconds"]))
    print(
        f"\nOne reply from a cold process takes {medians[-1][0] / medians[-2][0]:.2f} times as long as importing torch."
    )


if __name__ == "__main__":
    main()
