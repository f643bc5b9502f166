"""``compare --fail_on_regression`` on tau-bench, whose four trials are one agent run four times on the same 50 tasks.

Every ordered pair of trials should pass. The first trial with a fifth of its replies cut off, or with its dollar
amounts changed, should fail against each of the others.
"""

import argparse
import json
import logging
import re
from collections.abc import Callable
from itertools import permutations
from random import Random
from typing import Any

import dialogentail
from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under

Run = dict[str, Any]


def cut(text: str, random: Random) -> str:
    return text[: round(len(text) * random.uniform(0.3, 0.8))] if random.random() < 0.2 else text


def other_amounts(text: str, random: Random) -> str:
    return re.sub(
        r"\$(\d+(?:,\d{3})*)", lambda match: f"${int(match[1].replace(',', '')) + random.randint(3, 97):,}", text
    )


def spoiled(runs: list[Run], spoil: Callable[[str, Random], str]) -> list[Run]:
    random = Random(0)

    def message(turn: dict[str, Any]) -> dict[str, Any]:
        is_reply = turn["role"] == "assistant" and turn.get("content")
        return turn | {"content": spoil(turn["content"], random)} if is_reply else turn

    return [run | {"messages": list(map(message, run["messages"]))} for run in runs]


def failures(baseline: list[Run], candidate: list[Run], metrics: str | None) -> list[str]:
    try:
        dialogentail.compare({"baseline": baseline, "candidate": candidate}, metrics=metrics, fail_on_regression=True)
    except dialogentail.GateError as error:
        return error.failures
    return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metrics", help="default: those of compare")
    parser.add_argument("--without_ids", action="store_true", help="leave out the tasks' ids, so that nothing pairs")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    (path,) = map(fetch, files_under("corpora/tau-bench/"))
    trials: dict[int, list[Run]] = {}
    for run in json.loads(path.read_text(encoding="utf-8")):
        named = {} if args.without_ids else {"id": run["task_id"]}
        trials.setdefault(run["trial"], []).append({"messages": run["traj"], **named})

    first, *others = trials
    kinds = {"the same agent": [(trials[old], trials[new]) for old, new in permutations(trials, 2)]}
    for name, spoil in (("a fifth cut off", cut), ("amounts changed", other_amounts)):
        kinds[name] = [(trials[old], spoiled(trials[first], spoil)) for old in others]
    for name, pairs in kinds.items():
        failed = [told for pair in pairs if (told := failures(*pair, args.metrics))]
        print(
            f"{name}: {len(failed)} of {len(pairs)} fail", *(" ".join(told) for told in failed), sep="\n  ", flush=True
        )


if __name__ == "__main__":
    main()
