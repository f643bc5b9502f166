"""CPU time and peak memory of reading alone, for each kind of file, and as the file grows tenfold.

    python benchmarks/reading_speed.py [--rows 100000] [--against OTHER_CHECKOUT] [--repeats 3]

With --against, the same files are read with that checkout too, in turns, and the best times are compared.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from dialogentail.report.tables import format_table

READ = """
import importlib, os, resource, sys, time
package = "logs" if os.path.isdir("dialogentail/logs") else "formats.examples"  # as it was in 0.1
read_examples = importlib.import_module(f"dialogentail.{package}.reading").read_examples
start = time.process_time()
count = sum(1 for _ in read_examples(sys.argv[1]))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.process_time() - start, peak / 1e6, count)
"""
TURNS = [
    "I adopted a dog last week, and it has chewed through two pairs of shoes.",
    "That sounds lively! What breed is it, and how old?",
    "A beagle, about five months.",
    "Puppies chew while they are teething. A frozen toy may save your shoes.",
]
ROLES = ["user", "assistant"] * 2


def response(number):
    return {"system": "tuned", "history": TURNS[:3], "response": f"{TURNS[3]} {number}"}


def conversation(number):
    return {
        "id": number,
        "messages": [{"role": role, "content": text} for role, text in zip(ROLES, TURNS, strict=True)],
    }


def turn(number):
    time = f"3/14/2026 {number // 240 % 24}:{number // 4 % 60:02}:{number % 4:02}"
    return {"conversation_id": number // 4, "timestamp": time, "role": ROLES[number % 4], "content": TURNS[number % 4]}


def exchange(number):
    time = f"2026-03-14T09:0{number % 2}:00Z"
    question, answer = TURNS[number % 2 * 2 :][:2]
    return {"session_id": number // 2, "timestamp": time, "input": question, "output": answer}


FILES = {
    "responses.jsonl": response,
    "responses.csv": lambda number: response(number) | {"history": json.dumps(TURNS[:3])},
    "prompts.csv": lambda number: {"prompt": TURNS[2], "response": f"{TURNS[3]} {number}"},
    "conversations.jsonl": conversation,
    "turns.csv": turn,
    "sessions.jsonl": exchange,
}


def write(path, record, count):
    with path.open("w", encoding="utf-8", newline="") as stream:
        if path.suffix == ".jsonl":
            stream.writelines(json.dumps(record(number)) + "\n" for number in range(count))
        else:
            writer = csv.DictWriter(stream, list(record(0)))
            writer.writeheader()
            writer.writerows(map(record, range(count)))


def cost(path, checkout):
    """CPU seconds and peak megabytes."""
    command = [sys.executable, "-c", READ, path]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    seconds, megabytes, _ = subprocess.check_output(command, cwd=checkout, env=environment).split()
    return float(seconds), float(megabytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    checkouts = [Path(__file__).resolve().parents[1], *([args.against.resolve()] if args.against else [])]
    table = []
    for name, record in FILES.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name), record, args.rows // 10)
            _, small = cost(path, checkouts[0])
            write(path, record, args.rows)
            runs = [[cost(path, checkout) for checkout in checkouts] for _ in range(args.repeats)]
        (seconds, large), *others = map(min, zip(*runs, strict=True))
        table.append([name, seconds, round(small), round(large), *(f"{seconds / other:.2f}" for other, _ in others)])
    headers = ["file", "CPU seconds", f"MB at {args.rows // 10:,}", f"MB at {args.rows:,}", "times the other's"]
    print(format_table(table, headers[: len(table[0])]))


if __name__ == "__main__":
    main()
