"""How long the help and the import take, each in a new process, beside Python doing nothing.

python benchmarks/startup_time.py
"""

import os
import statistics
import subprocess
import sys
import time

from dialogentail.cli import COMMANDS
from dialogentail.report.tables import format_table

REPEATS = 7


def timed(arguments):
    wall, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - wall, cpu


def main():
    runs = [["-c", "pass"], ["-c", "import dialogentail"]]
    runs += [["-m", "dialogentail", *command.split(), "--help"] for command in ("", *COMMANDS)]
    rows = []
    for arguments in runs:
        times = zip(*(timed(arguments) for _ in range(REPEATS)), strict=True)
        rows.append([" ".join(["python", *arguments]), *map(statistics.median, times)])
    print(format_table(rows, [f"median of {REPEATS}", "seconds", "CPU seconds"]))


if __name__ == "__main__":
    main()
