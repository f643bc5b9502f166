"""Both error rates of ``compare --fail_on_regression``, with every gate at its default, on seeded simulated releases.

A conversation has 1 to 8 replies and a difficulty, which both releases share where they answer the same one. Of the
baseline's replies, about 4% are broken, for one of five reasons, 3% refuse and 0.5% are empty; a tenth of its
conversations end in a tool call.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

import dialogentail
from dialogentail.io.score_cells import ENDS_IN_CALL, UNANSWERED_TURN, Record
from dialogentail.report.tables import format_table
from dialogentail.scores.files import write_records

REASONS = ("off_topic", "no_answer", "cut_off", "loop", "leak")
RELEASES = {
    "the same bot": {},
    "the same bot, in chats half as long": {"longest": 4},
    "10% more cut off": {"broken": 0.1},
    "10% more refusals": {"refused": 0.1},
    "every score 0.1 lower": {"drop": 0.1},
}


def release(
    random: Random,
    system: str,
    difficulties: dict[int, float],
    broken: float = 0,
    refused: float = 0,
    drop: float = 0,
    longest: float = 8,
) -> Iterator[Record]:
    for conversation, difficulty in difficulties.items():
        for turn in range(1, 2 * (length := random.randint(1, int(longest))), 2):
            reason = random.choices(REASONS, (5, 3, 2, 1, 1))[0] if random.random() < 0.04 * difficulty else None
            reason = "cut_off" if random.random() < broken else reason
            score = 0.5 * random.random() if reason else max(0, random.betavariate(8, 1.5 + difficulty) - drop)
            row = {"system": system, "conversation_id": conversation, "turn": turn, "history": []}
            row |= {"coherence": score, "coherence_reason": reason, "response": f"reply {random.random()}"}
            row["coherence_refused"] = int(random.random() < 0.03 * difficulty + refused)
            if random.random() < 0.005:
                row |= {"coherence": None, "coherence_reason": None, "response": ""}
            if turn == 2 * length - 1 and random.random() < 0.1:
                row |= {UNANSWERED_TURN: turn + 1, ENDS_IN_CALL: 1}
            yield row


def failure_rate(conversations: int, shared: float, trials: int, **faults: float) -> float:
    random, failures = Random(0), 0
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(trials):
            offset = round(conversations * (1 - shared))
            difficulty = [random.expovariate(1) for _ in range(conversations + offset)]
            old, new = ({n: difficulty[n] for n in range(first, first + conversations)} for first in (0, offset))
            rows = [*release(random, "old", old), *release(random, "new", new, **faults)]
            write_records(rows, path := Path(folder, "scores.jsonl"), columns=[], signatures={"coherence": "made|up:1"})
            try:
                dialogentail.compare(path, fail_on_regression=True, resamples=10, worst=0)
            except dialogentail.GateError:
                failures += 1
    return failures / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="of the same bot; a broken one gets a quarter")
    trials = parser.parse_args().trials
    logging.disable(logging.WARNING)
    sizes = [(40, 1), (40, 0), (100, 1)]
    rows = [
        [name, *(f"{failure_rate(*size, trials if 'same' in name else trials // 4, **faults):.1%}" for size in sizes)]
        for name, faults in RELEASES.items()
    ]
    print(format_table(rows, ["how often it fails", "40 shared", "40 unshared", "100 shared"]))


if __name__ == "__main__":
    main()
