"""Cases from the model-written chats in chats/, each of which has a sound version and a contradicting one.

A blank line parts two chats. A line is the system prompt (``S:``), a line of the persona (``P:``), or a turn of the
user (``U:``) or the assistant (``A:``). ``{{sound||wrong}}`` is where the versions differ, and in the wrong one
``<<...>>`` marks the words that clash. Where the difference is in an earlier line, the same reply is on both sides.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from dialogentail.dialogue import Example
from dialogentail.models.checker.sentences import sentences_as_written
from training.consistency.cases import Case, chat

_FOLDER = Path(__file__).with_name("chats")
_CHOICE = re.compile(r"\{\{(.*?)\|\|(.*?)\}\}")
_MARKED = re.compile(r"<<(.*?)>>")
_HELD_OUT_EVERY = 10

Twins = tuple[Case, Case]


def written_chats(*, held_out: bool = False) -> list[Twins]:
    """The sound case and the contradicting one of each chat. Their kind is their file's name."""
    return [
        read_chat(text, path.stem)
        for path in sorted(_FOLDER.glob("*.txt"))
        for number, text in enumerate(path.read_text(encoding="utf-8").strip().split("\n\n"), 1)
        if (number % _HELD_OUT_EVERY == 0) == held_out
    ]


def read_chat(text: str, kind: str) -> Twins:
    sound, wrong = (_CHOICE.sub(side, text).splitlines() for side in (r"\1", r"\2"))
    about, (claim, *_) = _MARKED.findall("\n".join(wrong[:-1])), _MARKED.findall(wrong[-1])
    return Case(kind, _example(sound)), Case(kind, _example(wrong), 1, tuple(about), claim)


def _example(lines: Sequence[str]) -> Example:
    def texts(speakers: str) -> list[str]:
        return [_MARKED.sub(r"\1", line[3:]).replace("\\n", "\n").strip() for line in lines if line[0] in speakers]

    return chat(texts("UA"), "".join(texts("S")) or None, texts("P"))


def lengthened(chats: Sequence[Twins], random: Random) -> Iterator[Case]:
    """Each chat amid parts of others of its kind, since real ones are longer. Its twins get the same parts."""
    for twins in chats:
        others = [sound.example for sound, _ in random.sample(chats, 60) if sound.kind == twins[0].kind]
        others = [other for other in others if other != twins[0].example][: random.randrange(4)]
        filler = tuple(turn for other in others for turn in other.history[: len(other.history) // 2 * 2][:2])
        # The first sentence of a prompt says who the assistant is, which it cannot be twice.
        rules = [rule for other in others[:1] for rule in sentences_as_written(other.system_prompt or "")[1:]]
        at = random.randrange(0, len(twins[0].example.history), 2) if random.random() < 0.5 else 0
        for case in twins:
            history, prompt = case.example.history, case.example.system_prompt
            history, prompt = (*history[:at], *filler, *history[at:]), prompt and " ".join([prompt, *rules])
            yield replace(case, example=replace(case.example, history=history, system_prompt=prompt))


def earlier_replies(chats: Sequence[Twins]) -> Iterator[Case]:
    """The assistant's other turns, all of which are sound."""
    for sound, _ in chats:
        example = sound.example
        for end in range(2, len(example.history), 2):
            yield Case(sound.kind, chat(example.turns[:end], example.system_prompt, example.persona))
