"""Time and peak memory of `dialogentail score` as its input grows tenfold.

    python benchmarks/streaming_memory.py [--rows 20000] [--suffix .jsonl] [-- SCORE FLAGS]

The default metric, length, loads no model, so nothing large and constant can hide a growth in memory.
"""

import argparse
import tempfile
from pathlib import Path

from score_runs import run_score, write_rows

from dialogentail.report.tables import format_table


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--suffix", default=".jsonl", help="of the output")
    parser.add_argument("flags", nargs="*", default=["--metrics", "length"])
    args = parser.parse_args()

    runs = {}
    for rows in (args.rows, 10 * args.rows):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_rows(folder / "input.jsonl", rows)
            runs[rows] = run_score(folder, folder / "input.jsonl", "-o", folder / f"out{args.suffix}", *args.flags)
    small, large = runs.values()
    print(
        format_table([[f"{rows:,}", *run] for rows, run in runs.items()], ["rows", "seconds", "CPU seconds", "peak MB"])
    )
    print(f"\nTen times the rows: {large.wall / small.wall:.1f}x the time, {large.cpu / small.cpu:.1f}x the CPU time,")
    print(f"and {large.megabytes / small.megabytes - 1:+.1%} peak memory.")


if __name__ == "__main__":
    main()
