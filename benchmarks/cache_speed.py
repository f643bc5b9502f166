"""A first run of `dialogentail score` beside a second one after 1% of the rows changed.

    python benchmarks/cache_speed.py [--rows 20000] [-- SCORE FLAGS]

Both are whole processes, so the second pays for starting up and loading the model too.
"""

import argparse
import tempfile
from pathlib import Path

from score_runs import run_score, write_rows

from dialogentail.report.tables import format_table


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("flags", nargs="*")
    args = parser.parse_args()

    runs = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = [folder / "input.jsonl", "-o", folder / "out.jsonl", *args.flags]
        write_rows(folder / "input.jsonl", 1)
        run_score(folder, *words, "--no_cache")  # a download is no part of the first run
        for label, edit_every in [("first run", None), ("1% changed", 100), ("nothing changed", 100)]:
            write_rows(folder / "input.jsonl", args.rows, edit_every)
            runs[label] = run_score(folder, *words)
    first = runs["first run"]
    rows = [[label, run.wall, run.cpu, f"{first.wall / run.wall:.1f}x"] for label, run in runs.items()]
    print(format_table(rows, [f"{args.rows:,} rows", "seconds", "CPU seconds", "speed"]))


if __name__ == "__main__":
    main()
