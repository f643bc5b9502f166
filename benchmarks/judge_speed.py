"""The CPU time of each judge beside the first one, on short chat and on long answers, with the models loaded."""

import argparse
import time

from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.rated import load_rated
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import format_table

JUDGES = ("coherence_v1", "coherence", "coherence_open")


def long_answers(count: int, words: int) -> list[Example]:
    """A language model's answers, cut after `words` words."""
    exchanges = [dialogue.turns for dialogue in load_corpus("deepseek-answers")]
    long = [(prompt, answer, answer.split(maxsplit=words)[words:]) for prompt, answer in exchanges]
    return [Example((Turn(prompt),), answer.removesuffix(rest[0])) for prompt, answer, rest in long if rest][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=300, help="rows of grade-convai2")
    parser.add_argument("--answers", type=int, default=60, help="answers of 300 words")
    args = parser.parse_args()

    metrics = {name: create_metric(name, MetricOptions(device="cpu")) for name in JUDGES}
    for metric in metrics.values():
        metric.score([Example((Turn("Are the models loaded?"),), "Yes, all of them are ready now.")])
    workloads = {
        "GRADE pairs": load_rated("grade-convai2").examples[: args.pairs],
        "300-word replies": long_answers(args.answers, 300),
    }
    table = []
    for title, examples in workloads.items():
        seconds = {}
        for name, metric in metrics.items():
            start = time.process_time()
            metric.score(examples)
            seconds[name] = time.process_time() - start
        cells = [
            f"{1000 * each / len(examples):.0f} ms ({each / seconds[JUDGES[0]]:.1f}x)" for each in seconds.values()
        ]
        table.append([title, len(examples), *cells])
    print(format_table(table, ["CPU time a reply", "rows", *JUDGES]))


if __name__ == "__main__":
    main()
