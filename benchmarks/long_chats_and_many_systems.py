"""The time of `score` on one long chat, and its memory in each output format; and the cost of `compare` on 50 systems.

    python benchmarks/long_chats_and_many_systems.py [--turns 1000 3000]

The metrics load no model, so nothing large and constant can hide a growth in memory.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from score_runs import run_score

from dialogentail.report.tables import format_table

OUTPUTS = [("-o", "out.jsonl"), ("-o", "out.csv"), ("-o", "out.parquet"), ("--report", "out.html")]


def long_chat(folder, turns):
    messages = [
        {"role": ["user", "assistant"][n % 2], "content": f"This is turn {n} of {turns}."} for n in range(turns)
    ]
    (folder / "chat.jsonl").write_text(json.dumps({"messages": messages}))
    words = [folder / "chat.jsonl", "--metrics", "length"]
    seconds = run_score(folder, *words).cpu  # before the cache holds this chat
    peaks = [round(run_score(folder, *words, flag, folder / name).megabytes) for flag, name in OUTPUTS]
    return [seconds, *peaks]


def many_systems(folder, systems=50, conversations=200):
    rng = random.Random(0)
    rows = [f"{n},s{system},{rng.random()}" for system in range(systems) for n in range(conversations)]
    (folder / "scores.csv").write_text("\n".join(["id,system,m", *rows]))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "dialogentail", "compare", folder / "scores.csv", "--metrics", "m"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"compare, {systems} systems on {conversations} conversations: {seconds:.1f} CPU seconds, {len(lines)} lines"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, nargs="+", default=[1000, 3000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        peaks = [[turns, *long_chat(Path(name), turns)] for turns in args.turns]
        print(
            format_table(
                peaks, ["turns", "CPU seconds, no output", *(f"MB for {Path(output).suffix}" for _, output in OUTPUTS)]
            )
        )
        print(many_systems(Path(name)))


if __name__ == "__main__":
    main()
