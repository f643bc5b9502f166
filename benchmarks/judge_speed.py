"""Rows a second of `coherence`, in CPU time with the models loaded: in all, and if the encoders took no time.

The second figure bounds what a GPU can give. With --against, another checkout's `coherence` runs beside ours.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.rated import load_rated
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions

Speeds = dict[str, tuple[float, float]]


def long_answers(count: int, words: int) -> list[Example]:
    """A language model's answers, cut after `words` words."""
    exchanges = [dialogue.turns for dialogue in load_corpus("deepseek-answers")]
    long = [(prompt, answer, answer.split(maxsplit=words)[words:]) for prompt, answer in exchanges]
    return [Example((Turn(prompt),), answer.removesuffix(rest[0])) for prompt, answer, rest in long if rest][:count]


def measure(pairs: int, answers: int) -> Speeds:
    """With whichever dialogentail is on the path."""
    from dialogentail.models.transformer.encoder import Encoder

    run, encoding = Encoder._run, []

    def timed(*arguments: Any) -> Any:
        start = time.process_time()
        result = run(*arguments)
        encoding.append(time.process_time() - start)
        return result

    Encoder._run = timed  # type: ignore[method-assign, assignment]
    metric = create_metric("coherence", MetricOptions(device="cpu"))
    metric.score(load_rated("zhao-dailydialog").examples[:30])
    chat = [*load_rated("grade-convai2").examples, *load_rated("zhao-personachat").examples]
    workloads = {"short chat": chat[:pairs], "300 words": long_answers(answers, 300)}
    speeds = {}
    for title, examples in workloads.items():
        encoding.clear()
        start = time.process_time()
        metric.score(examples)
        seconds = time.process_time() - start
        speeds[title] = len(examples) / seconds, len(examples) / (seconds - sum(encoding))
    return speeds


def speeds_of(checkout: Path, pairs: int = 1500, answers: int = 30) -> Speeds:
    """In a process of its own, on one thread."""
    command = [sys.executable, __file__, "--json", f"--pairs={pairs}", f"--answers={answers}"]
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    speeds: Speeds = json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="DIR", help="a checkout of another release")
    parser.add_argument("--pairs", type=int, default=1500, help="rows of short chat")
    parser.add_argument("--answers", type=int, default=30, help="answers of 300 words")
    parser.add_argument("--json", action="store_true", help="print only our figures, as JSON")
    args = parser.parse_args()
    if args.json:
        print(json.dumps(measure(args.pairs, args.answers)))
        return

    from dialogentail.report.tables import format_table

    ours = speeds_of(Path(__file__).parents[1], args.pairs, args.answers)
    theirs = speeds_of(args.against, args.pairs, args.answers) if args.against else None
    table = []
    for title, speeds in ours.items():
        for part, suffix in enumerate(("", ", less the encoders")):
            others = [f"{theirs[title][part]:.1f}", f"{speeds[part] / theirs[title][part]:.1f}x"] if theirs else []
            table.append([title + suffix, f"{speeds[part]:.1f}", *others])
    print(format_table(table, ["rows a second", "ours", *(["theirs", "ratio"] if theirs else [])]))


if __name__ == "__main__":
    main()
