"""Can a judge be gamed? True replies of held-out dialogues against wrong ones, and against their own respellings.

The probes are written here, apart from the damage that the judges were trained on. The dialogues are those that
training/judge.sh holds out, so this is a fair test of coherence_v1 and coherence_large.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import format_table
from dialogentail.text import tokenize
from training.judge.sources import Exchange, Sources, exchanges

Pair = tuple[Sequence[str], str]


def wrong_replies(exchange: Exchange, pool: Sequence[Exchange], random: Random) -> dict[str, str]:
    words = exchange.truths[0].split()
    start = random.randrange(max(len(words) - 2, 1))
    phrase = words[start : start + 3]
    return {
        "a random turn": random.choice(pool).truths[0],
        "the last turn echoed": exchange.history[-1],
        "its words shuffled": " ".join(random.sample(words, len(words))),
        "a phrase repeated in it": " ".join(words[:start] + phrase * 3 + words[start + 3 :]),
        "a phrase of it, repeated": " ".join(phrase * 4),
        "I don't know.": "I don't know.",
    }


RESPELLINGS: dict[str, Callable[[str], str]] = {
    "lower case": str.lower,
    "spaCy tokens": lambda text: " ".join(tokenize(text)),
    "spaces round all punctuation": lambda text: " ".join(re.findall(r"\w+|\S", text)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metric", default="coherence_v1")
    parser.add_argument("--coherence_model", help="with --metric coherence")
    parser.add_argument("--rows", type=int, default=250, help="true replies from each corpus")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    metric = create_metric(args.metric, MetricOptions(coherence_model=args.coherence_model, device=args.device))

    def score(pairs: Sequence[Pair]) -> np.ndarray:
        rows = metric.score([Example(tuple(map(Turn, history)), reply) for history, reply in pairs])
        return np.array([row[metric.columns[0]] for row in rows])

    random = Random(0)
    pairs: list[Pair] = []
    probes = []
    for dialogues in Sources().held_out.values():
        pool = exchanges(dialogues)
        for exchange in random.sample(pool, min(args.rows, len(pool))):
            pairs.append((exchange.history, exchange.truths[0]))
            probes.append(wrong_replies(exchange, pool, random))
    true = score(pairs)

    table = [["the true reply", len(true), *np.percentile(true, [50, 10, 90]), None]]
    for name in probes[0]:
        # A one-word reply is its own shuffle.
        rows = [row for row, (_, reply) in enumerate(pairs) if probes[row][name] != reply]
        wrong = score([(pairs[row][0], probes[row][name]) for row in rows])
        table.append([name, len(rows), *np.percentile(wrong, [50, 10, 90]), f"{np.mean(true[rows] > wrong):.1%}"])
    print(format_table(table, [args.metric, "rows", "median", "10th", "90th", "true reply wins"]), end="\n\n")

    changes = [
        [
            name,
            f"{abs(score([([*map(respell, history)], respell(reply)) for history, reply in pairs]) - true).mean():.4f}",
        ]
        for name, respell in RESPELLINGS.items()
    ]
    print(format_table(changes, ["respelling", "mean change"]))


if __name__ == "__main__":
    main()
