"""What consistency catches, what it flags wrongly, and how fast it is, at this revision and at the first.

The task dialogues are of domains that neither training nor any choice saw. Revision 1 is slow, so
it gets the first rows of each seeded sample, and the last column gives this revision on those same rows.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score

from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS, load_rated
from dialogentail.dialogue import Example
from dialogentail.logs.reading import read_examples
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import Metric, MetricOptions
from dialogentail.metrics.consistency import CONTRADICTED_BELOW
from dialogentail.report.tables import format_table
from training.consistency.cases import Case
from training.consistency.chats import written_chats
from training.consistency.tasks import load_task_dialogues, swapped_replies, true_replies
from training.consistency.written import Writer

Figure = Callable[[np.ndarray, np.ndarray], str]  # of whether each row is sound, and its score


def right(sound: np.ndarray, scores: np.ndarray) -> str:
    return f"{np.sum((scores >= CONTRADICTED_BELOW) == sound)} of {len(scores)}"


def auc(sound: np.ndarray, scores: np.ndarray) -> str:
    return f"{roc_auc_score(sound, scores):.3f} ({len(scores)} rows)"


def flagged(_: np.ndarray, scores: np.ndarray) -> str:
    return f"{np.mean(scores < CONTRADICTED_BELOW):.1%} ({len(scores)} rows)"


def score(metric: Metric, examples: Sequence[Example]) -> tuple[np.ndarray, float]:
    """The scores, and the seconds that they took. DECODE comes last, when the models have been loaded."""
    start = time.perf_counter()
    scores = np.array([row["consistency"] for row in metric.score(examples)], float)
    return scores, time.perf_counter() - start


def labelled(cases: Iterable[Case]) -> list[tuple[Example, bool]]:
    return [(case.example, not case.chance) for case in cases]


def labelled_chats(path: Path) -> list[tuple[Example, bool]]:
    last_replies = {example.conversation_id: example for example in read_examples(path)}
    return [(example, name.startswith("OK_")) for name, example in last_replies.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=Path, help="a log whose conversation ids start with OK_ or BAD_")
    parser.add_argument("--consistency_model", metavar="DIR", help="in place of the model that ships")
    parser.add_argument("--true_replies", type=int, help="a sample of this many (default: all)")
    parser.add_argument("--first_rows", type=int, default=100, help="rows of each measure for revision 1")
    parser.add_argument("--fast", action="store_true", help="lower precision, for both revisions")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    spec = METRICS["consistency"]
    first = spec.at_revision(1).build(MetricOptions(device=args.device, fast=args.fast))
    latest = spec.build(MetricOptions(consistency_model=args.consistency_model, device=args.device, fast=args.fast))

    def shuffled(items: Sequence) -> list:
        return Random(0).sample(items, len(items))

    dialogues = load_task_dialogues("test", RatedTurns(ALL_REPORT_SETS))
    twins = shuffled(list(swapped_replies(dialogues, Random(0))))
    true = shuffled(list(true_replies(dialogues)))[: args.true_replies]
    decode = shuffled([(example, example.rating == 1) for example in load_rated("decode").examples])
    measures: list[tuple[str, Figure, list[tuple[Example, bool]]]] = [
        *([(f"{args.chats.name}, right at 0.5", right, labelled_chats(args.chats))] if args.chats else []),
        ("Held-out written chats, AUC", auc, labelled(chain(*shuffled(written_chats(held_out=True))))),
        ("Held-out scenes, AUC", auc, labelled(Writer(Random(0), held_out=True).cases(300))),
        ("Swapped values against true replies, AUC", auc, labelled(chain(*twins))),
        ("True replies flagged", flagged, labelled(true)),
        ("DECODE, AUC", auc, decode),
    ]
    rows = []
    for name, figure, cases in measures:
        examples, sound = [example for example, _ in cases], np.array([is_sound for _, is_sound in cases])
        few, rest = slice(args.first_rows), slice(args.first_rows, None)
        (old, old_seconds), (new, seconds) = score(first, examples[few]), score(latest, examples[few])
        scores = np.concatenate([new, score(latest, examples[rest])[0]])
        rows.append([name, figure(sound, scores), figure(sound[few], old), figure(sound[few], new)])
        if figure is flagged:
            changed = np.array([case.kind == "changed" for case in true])
            rows.append(["Of those, replies in which a value has changed", flagged(sound, scores[changed]), None, None])
    before, now = len(old) / old_seconds, len(new) / seconds
    rows.append(["DECODE, replies a second", None, f"{before:.2f}", f"{now:.2f} ({now / before:.1f}x)"])
    print(format_table(rows, ["measure", f"revision {spec.revision}", "revision 1", f"{spec.revision}, on its rows"]))


if __name__ == "__main__":
    main()
