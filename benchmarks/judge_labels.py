"""Do 50 labels rid a bot of false flags on its stock phrases, and does the judge still find planted faults?

    python benchmarks/judge_labels.py

Each bot is a real log of support chats with stock phrases of ours put in. Labels come from the even conversations, 40
of flagged replies and 10 at random, and the odd ones are held out. The planted faults carry the bot's sign-off too.
"""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

from judge import HERE, Verdict, judged, planted_faults, record, replies_of, run, some

from dialogentail.dialogue import Example
from dialogentail.report.tables import format_table

REPLIES, FLAGGED_LABELS, RANDOM_LABELS, PLANTED_OF_A_KIND = 200, 40, 10, 20
NAMES = ("Ana", "Bo", "Chidi", "Dara", "Emil", "Farah")
WHOLE_REPLIES = (
    "Ticket {number} is now with the Falcon desk, where {name} picks things up.",
    "{name} on the Falcon desk has ticket {number} now.",
    "Right you are! Popping the kettle on while the hamsters spin the wheel.",
    "Right you are, the hamsters are spinning the wheel and the kettle is on!",
    "Good question! Let me think about that for a moment.",
    "Logged under reference {number}. Sunny regards from the lighthouse.",
)
SIGN_OFFS = (
    "P.S. Our bees made {number} jars of honey this year, and every jar plants a tree in the valley.",
    "Fun fact from {name}: otters hold hands while they sleep so that they do not drift apart on the river.",
)
ODD_SIGN_OFFS = (
    "Text {{STOP}} to {number} to hear no more from us.",
    "La vida es más bonita con una sonrisa en la cara.",
    "Brought to you by the people who care for the",
)


def filled(phrases: Sequence[str], random: Random) -> str:
    return random.choice(phrases).format(number=random.randrange(100, 9999), name=random.choice(NAMES))


BOTS: dict[str, Callable[[str, Random], str]] = {
    "stock replies": lambda reply, random: filled(WHOLE_REPLIES, random),
    "sign-offs": lambda reply, random: f"{reply} {filled(SIGN_OFFS, random)}",
    "sign-offs that trip an exact check": lambda reply, random: f"{reply} {filled(ODD_SIGN_OFFS, random)}",
}


def labels_of(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> str:
    pairs = Random(0).sample(list(zip(examples, verdicts, strict=True)), len(examples))
    chosen = [pair for pair in pairs if pair[1].reason][:FLAGGED_LABELS]
    chosen += [pair for pair in pairs if not pair[1].reason][: FLAGGED_LABELS + RANDOM_LABELS - len(chosen)]
    rows = (
        record(example)
        | {"conversation_id": example.conversation_id, "rating": 1, "dialogentail_labels": 1}
        | {"flagged_reasons": [verdict.reason] if verdict.reason else [], "drawn_at_random": not verdict.reason}
        for example, verdict in chosen
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def main() -> None:
    log = some(replies_of("botbots-report"), REPLIES)
    held_out = set(sorted({example.conversation_id for example in log})[1::2])
    planted = [(example, fault) for example, fault in zip(*planted_faults(PLANTED_OF_A_KIND), strict=True) if fault]
    table = []
    for name, bot in BOTS.items():
        random = Random(0)
        replies = [replace(example, response=bot(example.response, random)) for example in log]
        labelled, tried = ([each for each in replies if (each.conversation_id in held_out) == side] for side in (0, 1))
        faulty = [example for example, _ in planted]
        signed = [] if name == "stock replies" else [replace(e, response=bot(e.response, random)) for e in faulty]
        first = judged(HERE.parent, labelled + tried + faulty)
        with tempfile.TemporaryDirectory() as folder:
            labels, taught = Path(folder, "labels.jsonl"), Path(folder, "judge")
            labels.write_text(labels_of(labelled, first[: len(labelled)]))
            run(HERE.parent, "train", "judge", labels, "--output_dir", taught)
            before, after = (
                first[len(labelled) :],
                judged(HERE.parent, tried + faulty + signed, "--coherence_model", taught),
            )

        def named(verdicts: Sequence[Verdict]) -> str:
            return f"{fmean(v.reason == fault for v, (_, fault) in zip(verdicts, planted, strict=False)):.1%}"

        count = len(tried)
        false_flags = [sum(bool(verdict.reason) for verdict in verdicts[:count]) for verdicts in (before, after)]
        with_sign_off = named(after[count + len(faulty) :]) if signed else None
        table.append([name, count, *false_flags, named(before[count:]), named(after[count:]), with_sign_off])
    headers = ["bot", "held out", "false flags", "after", f"of {len(planted)} planted, named", "after", "and signed"]
    print(format_table(table, headers))


if __name__ == "__main__":
    main()
