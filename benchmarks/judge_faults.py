"""Do the judges find, name and quote faults planted in assistant replies of corpora that they never learned from?

The wordings are held out too. The ways of spoiling a reply are those of training, so other faults may fare worse.
"""

import argparse
from collections.abc import Sequence
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import format_table
from training.coherence.sources import HELD_OUT, Sample, Sources
from training.coherence.spoilers import Spoiler

FAULTS = ("loop", "repeat", "garbled", "no_answer", "drift", "off_topic")
"""Those that release 0.1's judge could name too."""


def draw(each: int, seed: int, faults: Sequence[str] = FAULTS) -> list[Sample]:
    """`each` replies with each fault, and three times as many as their authors wrote them."""
    sound = [sample for sample in Sources().assistant_replies() if sample.fold == HELD_OUT]
    random, spoiler = Random(seed), Spoiler(sound, HELD_OUT, seed)
    samples = random.sample(sound, min(3 * each, len(sound)))
    for fault in faults:
        spoiled = (spoiler.spoiled(sample, fault) for sample in [*samples[: 3 * each], *sound])
        samples += [sample for sample, _ in zip(filter(None, spoiled), range(each), strict=False)]
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metrics", default="coherence,coherence_v1")
    parser.add_argument("--coherence_model")
    parser.add_argument("--faults", default=",".join(FAULTS), help="stale can be planted too")
    parser.add_argument("--rows", type=int, default=100, help="replies with each fault")
    parser.add_argument("--seed", type=int, default=1, help="the recipe tries its judges with seed 0")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()

    planted = args.faults.split(",")
    samples = draw(args.rows, args.seed, planted)
    examples = [Example(tuple(map(Turn, turns)), reply) for turns, reply in (s.exchange.pair for s in samples)]
    faults = np.array([sample.fault or "" for sample in samples])
    sound, table = faults == "", []
    for name in args.metrics.split(","):
        metric = create_metric(name, MetricOptions(coherence_model=args.coherence_model, device=args.device))
        rows, column = metric.score(examples), metric.columns[0]
        scores = np.array([0.5 if row[column] is None else row[column] for row in rows])  # unjudged: no opinion
        reasons = np.array([row.get(f"{column}_reason") or "" for row in rows])
        shares = [(scores[sound] >= 0.5).mean(), (reasons[sound] != "").mean(), (reasons == faults)[~sound].mean()]
        shares += [(reasons[faults == fault] == fault).mean() for fault in planted]
        table.append([name, roc_auc_score(sound, scores), *(f"{share:.1%}" for share in shares)])
    print(f"{sound.sum()} sound and {(~sound).sum()} faulty replies\n")
    print(format_table(table, ["judge", "AUC", "sound from 0.5 up", "sound with a reason", "named right", *planted]))


if __name__ == "__main__":
    main()
