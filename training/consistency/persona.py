"""Cases from open-domain chat: true replies, and one person's turn put in the mouth of another.

No permissive corpus marks where a speaker contradicts itself. So a statement about oneself is paired with a close one
from another dialogue, and an NLI model four times as large as ours gives the label.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dialogentail.dialogue import LABELS, Dialogue
from dialogentail.models.checker.sentences import sentences_as_written
from dialogentail.models.embedding import Embedding
from dialogentail.models.nli import NliModel
from dialogentail.text import normalize
from training.consistency.cases import Case, chat

_ABOUT_ONESELF = re.compile(r"\b(?:i|my)\b", re.IGNORECASE)
# Only to find pairs worth labelling: few close statements clash unless one of them denies something.
_DENIAL = re.compile(r"n ?' ?t\b|\b(?:not|no|never|hate)\b", re.IGNORECASE)
_WORDS = range(4, 17)
_LONGEST_TURN = 32
_NEIGHBOURS = 6
_STATEMENTS_PER_PAIR = 3
_SHARE_OF_SOUND_KEPT, _SHARE_FROM_THE_USER = 0.35, 0.4
# An NLI model calls almost any two unrelated statements a contradiction. Fitted on Dialogue NLI, the log-odds of one
# are the model's + 12 * cosine - 13.
_COSINE_WEIGHT, _BIAS = 12.0, -13.0


class Statement(NamedTuple):
    text: str
    dialogue: int
    place: int


LabelledPair = tuple[Statement, Statement, float]


def true_turns(kind: str, dialogues: Sequence[Dialogue], count: int, random: Random) -> Iterator[Case]:
    """The turns of whoever speaks second."""
    for dialogue in random.choices([dialogue for dialogue in dialogues if len(dialogue.turns) > 1], k=count):
        end = random.randrange(2, len(dialogue.turns) + 1, 2)
        yield Case(kind, chat(dialogue.turns[:end], persona=dialogue.self_persona if random.random() < 0.3 else ()))


def labelled_pairs(
    dialogues: Sequence[Dialogue], count: int, embedding: Embedding, teacher: NliModel, random: Random
) -> list[LabelledPair]:
    pairs = list(_close_statements(dialogues, count, embedding, random))
    verdicts = teacher.predict([([normalize(earlier.text)], normalize(later.text)) for earlier, later, _ in pairs])
    verdicts = verdicts.astype(np.float64) + 1e-12  # In single precision the largest of the three rounds to 1.
    log_odds = logit(verdicts[:, LABELS.index("contradiction")] / verdicts.sum(axis=1))
    return [
        (earlier, later, float(expit(each + _COSINE_WEIGHT * cosine + _BIAS)))
        for (earlier, later, cosine), each in zip(pairs, log_odds, strict=True)
    ]


def borrowed_turns(dialogues: Sequence[Dialogue], pairs: Iterable[LabelledPair], random: Random) -> Iterator[Case]:
    """The later statement in its own dialogue, into which the earlier one is put with the turn that led to it."""
    for earlier, later, chance in pairs:
        # Where the teacher is in doubt, it is wrong as often as right.
        if 0.3 < chance < 0.8 or (chance < 0.1 and random.random() > _SHARE_OF_SOUND_KEPT):
            continue
        asked, said = dialogues[earlier.dialogue].turns[earlier.place - 1 : earlier.place + 1]
        turns = dialogues[later.dialogue].turns[: later.place + 1][-random.choice([2, 2, 4, 6, 10]) :]
        at = len(turns) - random.randrange(2, len(turns) + 1, 2)
        yield Case("borrowed", chat([*turns[:at], asked, said, *turns[at:]]), chance, (earlier.text,), later.text)
        if chance > 0.5 and random.random() < _SHARE_FROM_THE_USER:
            # Two people may differ.
            yield Case("two lives", chat([*turns[: at + 1], asked, said, *turns[at + 1 :]]), claim=later.text)


def _close_statements(
    dialogues: Sequence[Dialogue], count: int, embedding: Embedding, random: Random
) -> Iterator[tuple[Statement, Statement, float]]:
    """Pairs, and the cosine of each."""
    every = {
        normalize(sentence): Statement(sentence, number, place)
        for number, dialogue in enumerate(dialogues)
        for place, turn in enumerate(dialogue.turns)
        if place and max(len(dialogue.turns[place - 1].split()), len(turn.split())) <= _LONGEST_TURN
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
        first, second = random.sample([index, random.choice(closest.tolist())], 2)
        yield statements[first], statements[second], float(vectors[first] @ vectors[second])
