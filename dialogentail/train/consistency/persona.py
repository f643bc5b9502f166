"""Cases from open-domain chat: true replies, and one person's turn put in the mouth of another.

No permissive corpus marks where a speaker contradicts itself. So a statement about oneself is paired with a close one
from another dialogue, and the first revision of the metric, whose NLI model is four times as large, gives the label.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from dialogentail.dialogue import Dialogue
from dialogentail.models.consistency.passages import sentences_as_written
from dialogentail.models.contradiction import ContradictionFinder
from dialogentail.models.embedding import Embedding
from dialogentail.text import normalize
from dialogentail.train.consistency.cases import Case, chat

_ABOUT_ONESELF = re.compile(r"\b(?:i|my)\b", re.IGNORECASE)
# Only to find pairs worth labelling: few close statements clash unless one of them denies something.
_DENIAL = re.compile(r"n ?' ?t\b|\b(?:not|no|never|hate)\b", re.IGNORECASE)
_WORDS = range(4, 17)
_LONGEST_TURN = 32
_NEIGHBOURS = 6
_STATEMENTS_PER_PAIR = 5
_SHARE_FROM_THE_USER = 0.35


class _Statement(NamedTuple):
    text: str
    dialogue: int
    asked: str
    turn: str


def true_turns(dialogues: Sequence[Dialogue], count: int, random: Random) -> Iterator[Case]:
    for dialogue in random.choices([dialogue for dialogue in dialogues if len(dialogue.turns) > 3], k=count):
        end = random.randrange(4, len(dialogue.turns) + 1)
        persona = dialogue.partner_persona if end % 2 else dialogue.self_persona
        yield Case("true chat", chat(dialogue.turns[:end][-8:], persona=persona if random.random() < 0.3 else ()))


def borrowed_turns(
    dialogues: Sequence[Dialogue], count: int, embedding: Embedding, teacher: ContradictionFinder, random: Random
) -> Iterator[Case]:
    pairs = list(_close_statements(dialogues, count, embedding, random))
    chances = teacher.chances([([earlier.text], later.text) for earlier, later in pairs])
    for (earlier, later), (chance,) in zip(pairs, chances, strict=True):
        example = chat([earlier.asked, earlier.turn, later.asked, later.turn])
        yield Case("borrowed", example, chance, (earlier.text,), later.text)
        if chance > 0.5 and random.random() < _SHARE_FROM_THE_USER:
            # Two people may differ.
            between = [earlier.asked, later.asked] if random.random() < 0.5 else []
            yield Case("two lives", chat([earlier.turn, *between, later.turn]), 0, (earlier.text,), later.text)


def _close_statements(
    dialogues: Sequence[Dialogue], count: int, embedding: Embedding, random: Random
) -> Iterator[tuple[_Statement, _Statement]]:
    every = {
        normalize(sentence): _Statement(sentence, number, asked, turn)
        for number, dialogue in enumerate(dialogues)
        for asked, turn in zip(dialogue.turns, dialogue.turns[1:], strict=False)
        if max(len(asked.split()), len(turn.split())) <= _LONGEST_TURN
        for sentence in sentences_as_written(turn)
        if _ABOUT_ONESELF.search(sentence) and len(sentence.split()) in _WORDS and not sentence.endswith("?")
    }
    embedded = embedding.sentences(random.sample(list(every), min(len(every), _STATEMENTS_PER_PAIR * count)))
    known = {text: vector / np.linalg.norm(vector) for text, vector in embedded.items() if vector is not None}
    statements, vectors = [every[text] for text in known], np.array(list(known.values()))
    denies = np.array([bool(_DENIAL.search(statement.text)) for statement in statements])
    origins = np.array([statement.dialogue for statement in statements])
    # Half of the pairs start from a denial, and most of those look for a statement without one.
    for index in random.choices(range(len(statements)), 1 / np.where(denies, denies.sum(), (~denies).sum()), k=count):
        unwanted = (origins == origins[index]) | (denies & (denies[index] and random.random() < 0.85))
        closest = np.argsort(np.where(unwanted, 1, -(vectors @ vectors[index])))[:_NEIGHBOURS]
        first, second = random.sample([statements[index], statements[random.choice(closest.tolist())]], 2)
        yield first, second
