"""What grounding and consistency catch, what they flag wrongly, and how long they take.

Nothing was trained on these rows: tau-bench's tasks 25 to 49, the held-out domains and trades, ragtruth and DECODE.
The exception is glaive's replies with cents, which are too few to split. Flags on those tasks prompted one rule of
grounding, as its page says. Samples are seeded.
"""

import argparse
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from random import Random

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS, load_rated
from dialogentail.dialogue import Example
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import Metric, MetricOptions, Row
from dialogentail.metrics.grounding import exact_fault
from dialogentail.models.checker.claims import claims_of
from dialogentail.models.checker.evidence import Evidence
from dialogentail.models.checker.lookup import look_up
from training.consistency.chats import written_chats
from training.consistency.look_alikes import support_replies
from training.consistency.tasks import airline_replies, load_task_dialogues, swapped_replies, true_replies
from training.grounding.replies import glaive_replies, sgd_replies

Line = tuple[str, str]

_AMOUNT = re.compile(r"(?<=\$)[1-9]\d*(?:,\d{3})*(\.\d\d)?")
_TIMED_AT_ONCE = 20


def share(flags: Sequence[object]) -> str:
    return f"{np.mean([bool(flag) for flag in flags]):.1%} of {len(flags)}"


def exact_reason(example: Example) -> str | None:
    evidence, claims = Evidence(example), claims_of(example.response)
    fault = exact_fault(list(zip(claims, look_up(claims, evidence), strict=True)), evidence)
    return fault.reason if fault else None


def with_one_amount_changed(examples: Sequence[Example], *, cents: bool) -> Iterator[Example]:
    """By 5% to 50% down, or by 5% to 100% up."""
    random = Random(0)
    for example in examples:
        reply = example.response
        if amounts := [match for match in _AMOUNT.finditer(reply) if (match[1] not in (None, ".00")) == cents]:
            amount, factor = random.choice(amounts), random.uniform(*random.choice([(0.5, 0.95), (1.05, 2)]))
            changed = f"{float(amount[0].replace(',', '')) * factor:,.{2 * cents}f}"
            if changed != amount[0]:
                yield replace(example, response=reply[: amount.start()] + changed + reply[amount.end() :])


def acts(example: Example) -> set[str]:
    return {action["act"] for frame in example.extra["frames"] for action in frame["actions"]}


class Measures:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        options = MetricOptions(device=args.device, consistency_model=args.consistency_model)
        self._grounding, self._consistency = (create_metric(name, options) for name in ("grounding", "consistency"))

    def values(self) -> Iterator[Line]:
        held_out = self._held_out
        for name, examples, cents in [
            ("One amount with cents changed, caught", [*glaive_replies(), *held_out, *self._airline], True),
            ("One whole amount changed, caught: tau-bench", self._airline, False),
            ("One whole amount changed, caught: held-out domains", held_out, False),
        ]:
            changed = with_one_amount_changed([each for each in examples if each.sources], cents=cents)
            yield name, share([exact_reason(example) == "wrong_value" for example in changed])

    def failures(self) -> Iterator[Line]:
        """Each failed call gets what a person wrote after another call of that tool had succeeded."""
        random, reports = Random(0), defaultdict(list)
        for example in self._held_out:
            if "NOTIFY_SUCCESS" in acts(example) and "INFORM" not in acts(example):
                reports[example.sources[-1].name].append(example.response)
        failed = [each for each in self._held_out if "NOTIFY_FAILURE" in acts(each) and reports[each.sources[-1].name]]
        lies = [replace(each, response=random.choice(reports[each.sources[-1].name])) for each in failed]
        unmarked = [replace(each, sources=[replace(source, failed=False) for source in each.sources]) for each in lies]
        for name, examples in [
            ("Failed calls reported as done, caught", lies),
            ("The same, where the log does not mark the failure", unmarked),
            ("Failed calls reported honestly, flagged", failed),
        ]:
            yield name, share([exact_reason(example) == "false_success" for example in examples])

    def agent(self) -> Iterator[Line]:
        """The two metrics take turns, so that a busy machine slows both alike."""
        examples, rows, seconds = self._sample(self._airline), defaultdict(list), defaultdict(float)
        metrics = {"grounding": self._grounding, "consistency": self._consistency}
        for metric in metrics.values():
            metric.score([example for example in examples if example.sources][:5])  # to load the weights
        for start in range(0, len(examples), _TIMED_AT_ONCE):
            for name, metric in metrics.items():
                began = time.process_time()
                rows[name] += metric.score(examples[start : start + _TIMED_AT_ONCE])
                seconds[name] += time.process_time() - began
        for name in metrics:
            yield f"{name}: a real agent's replies given a reason", self._flagged(name, rows[name])
        yield "CPU time of both, beside that of consistency", f"{sum(seconds.values()) / seconds['consistency']:.2f}x"

    def tasks(self) -> Iterator[Line]:
        dialogues = load_task_dialogues("test", RatedTurns(ALL_REPORT_SETS))
        true = self._sample([case.example for case in true_replies(dialogues)])
        support = self._sample([case.example for case in support_replies(held_out=True)], 300)
        for name, examples in [("held-out task domains", true), ("held-out support chats", support)]:
            yield (
                f"consistency: true replies flagged, {name}",
                self._flagged("consistency", self._consistency.score(examples)),
            )
        rows = self._grounding.score(self._sample(self._held_out, 300))
        yield "grounding: true replies given a reason, held-out task domains", self._flagged("grounding", rows)
        for name, twins in [
            ("swapped values", list(swapped_replies(dialogues, Random(0)))),
            ("held-out written chats", written_chats(held_out=True)),
        ]:
            cases = chain(*self._sample(twins, 200))
            rated = [replace(case.example, ratings=(float(not case.chance),)) for case in cases]
            yield f"consistency: {name}", self._agreement(self._consistency, rated)

    def decode(self) -> Iterator[Line]:
        yield "consistency: DECODE", self._agreement(self._consistency, self._sample(load_rated("decode").examples))

    def ragtruth(self) -> Iterator[Line]:
        yield "grounding: ragtruth", self._agreement(self._grounding, self._sample(load_rated("ragtruth").examples))

    def _agreement(self, metric: Metric, examples: Sequence[Example]) -> str:
        name, rows = metric.columns[0], metric.score(examples)
        faulty, scores = np.array([not each.rating for each in examples]), np.array([row[name] for row in rows], float)
        reasons = np.array([bool(row[f"{name}_reason"]) for row in rows])
        return (
            f"AUC {roc_auc_score(faulty, -scores):.3f}, F1 {f1_score(faulty, scores < 0.5):.3f} on {len(rows)} rows;"
            f" a reason for {share(reasons[faulty])} faulty and {share(reasons[~faulty])} sound"
        )

    def _flagged(self, name: str, rows: Sequence[Row]) -> str:
        for row in rows if self._args.show else ():
            if row[f"{name}_reason"]:
                print("   ", {column: value for column, value in row.items() if column.endswith(("reason", "quote"))})
        return share([row[f"{name}_reason"] for row in rows if row[name] is not None])

    def _sample(self, items: Sequence, most: int | None = None) -> list:
        return Random(0).sample(items, len(items))[:most][: self._args.rows]

    @cached_property
    def _airline(self) -> list[Example]:
        return airline_replies(held_out=True)

    @cached_property
    def _held_out(self) -> list[Example]:
        return sgd_replies(held_out=True)


def main() -> None:
    every = ["values", "failures", "agent", "tasks", "decode", "ragtruth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measures", nargs="+", choices=every, default=every)
    parser.add_argument("--rows", type=int, help="at most this many for each measure that runs the network")
    parser.add_argument("--show", action="store_true", help="print what is flagged among the true replies")
    parser.add_argument("--consistency_model", metavar="DIR", help="in place of the model that ships")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    measures = Measures(args)
    for name in args.measures:
        measure: Callable[[], Iterator[Line]] = getattr(measures, name)
        for title, figure in measure():
            print(f"{title:<66}{figure}", flush=True)


if __name__ == "__main__":
    main()
