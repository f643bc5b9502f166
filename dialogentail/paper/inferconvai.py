"""InferConvAI: entailment pairs made from dialogues, by the recipe of Dziri et al. (NAACL 2019)."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from dialogentail.datasets.overlap import turn_key
from dialogentail.dialogue import LABELS, Dialogue, Label, NliPair
from dialogentail.io.files import StrPath
from dialogentail.logs.nli import read_nli_pairs
from dialogentail.text import normalize

logger = logging.getLogger(__name__)

# Stock replies that fit any conversation and add nothing to it.
DULL_REPLIES = (
    "I don't know.",
    "I don't know what you mean.",
    "I don't know what to say.",
    "I don't know what you're talking about.",
    "I do not know much about that.",
    "I really don't know.",
    "I'm not sure.",
    "I'm not sure what you mean.",
    "I am not sure about that.",
    "I'm not sure I follow.",
    "I have no idea.",
    "I have no idea what that is.",
    "I don't understand.",
    "Sorry, I don't understand the question.",
    "I can't say.",
    "I couldn't tell you.",
    "I have nothing to say about that.",
    "I haven't thought about it.",
    "It's hard to say.",
    "Maybe, maybe not.",
    "No idea, sorry.",
    "Who knows?",
    "What do you mean?",
    "If you say so.",
)

_TOKEN = re.compile(r"\d+(?:[.,:]\d+)+|\w+(?:['’]\w+)*|\S")
_SPACED_MARK = re.compile(r" (?=[.,!?;:](?!\d))")
_ATTACHED_MARK = re.compile(r"\w[.,!?;:](?!\d)")


@dataclass(frozen=True, slots=True)
class Style:
    """How a dialogue is written. Added text is made to match, so that case and spacing do not give a label away.

    ConvAI2 is `lower_case` and `spaced`: ``hi , how are you ?``.
    """

    lower_case: bool
    spaced: bool

    @classmethod
    def of(cls, turns: Iterable[str]) -> "Style":
        text = "\n".join(turns)
        return cls(text.islower(), len(_SPACED_MARK.findall(text)) > len(_ATTACHED_MARK.findall(text)))

    def apply(self, text: str) -> str:
        if self.lower_case:
            text = text.lower()
        elif text.islower():
            text = normalize(text)
        else:
            text = text[:1].upper() + text[1:]
        return " ".join(_TOKEN.findall(text)) if self.spaced else _SPACED_MARK.sub("", " ".join(text.split()))


WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_TURNS_IN_A_SALAD = 3


@dataclass(frozen=True, slots=True)
class Recipe:
    """The defaults are the paper's. Poor samples are a dialogue's other turns; broken ones are word salads."""

    context_size: int = 2
    prob_dull_samples: float = 0.33
    n_dull_samples: int = 2
    prob_broken_samples: float = 0.30
    max_broken_samples: int = 3
    max_poor_samples: int = 3


def synthesize_pairs(dialogues: Iterable[Dialogue], recipe: Recipe, seed: int) -> Iterator[NliPair]:
    """Each window's pairs, in the dialogues' order, the true turn first.

    An id reads ``<dialogue>-<true turn>-<pair>``, each counted from 0.
    """
    rng = Random(seed)
    for number, dialogue in enumerate(dialogues):
        turns = [" ".join(turn.split()) for turn in dialogue.turns if turn.strip()]
        for position, premise, hypotheses in _windows(turns, recipe, rng):
            for index, (hypothesis, label) in enumerate(hypotheses):
                yield NliPair(premise, hypothesis, label, f"{number}-{position}-{index}")


def _windows(turns: list[str], recipe: Recipe, rng: Random) -> Iterator[tuple[int, str, list[tuple[str, Label]]]]:
    if len(turns) < 2:
        return
    style = Style.of(turns)
    keys = [turn_key(turn) for turn in turns]
    distinct_turns = list(dict(zip(keys, turns, strict=True)).items())
    size = min(recipe.context_size, len(turns) - 1)
    for position in range(size, len(turns)):
        premise, truth = " ".join(turns[position - size : position]), turns[position]
        taken = set(keys[position - size : position + 1])
        others = _draw(distinct_turns, max(recipe.max_poor_samples, _TURNS_IN_A_SALAD), taken, rng)

        neutral = others[: _one_to(recipe.max_poor_samples, rng)]
        if rng.random() < recipe.prob_dull_samples:
            neutral += _draw(_dull_replies(style), recipe.n_dull_samples, {keys[position]}, rng)
        salads = []
        if rng.random() < recipe.prob_broken_samples:
            words = [WORD.findall(text) for text in (truth, premise, " ".join(others))]
            salads = [style.apply(_salad(words, rng)) for _ in range(_one_to(recipe.max_broken_samples, rng))]

        hypotheses: list[tuple[str, Label]] = [(truth, "entailment")]
        hypotheses += [(text, "neutral") for text in neutral]
        hypotheses += [(text, "contradiction") for text in salads if turn_key(text) not in ("", keys[position])]
        yield position, premise, hypotheses


def _draw(keyed_texts: Sequence[tuple[str, str]], most: int, taken: set[str], rng: Random) -> list[str]:
    """Up to `most` random texts whose keys are not taken, in time that does not grow with the dialogue."""
    drawn = rng.sample(keyed_texts, min(most + len(taken), len(keyed_texts)))
    return [text for key, text in drawn if key not in taken][:most]


def _salad(words: list[list[str]], rng: Random) -> str:
    """3-5 words of the true turn, 3-5 of the window and 3-6 of other turns, or as many as each has."""
    salad = []
    for source, most in zip(words, (5, 5, 6), strict=True):
        salad += rng.sample(source, min(rng.randint(3, most), len(source)))
    rng.shuffle(salad)
    return " ".join(salad).lower()


def _one_to(most: int, rng: Random) -> int:
    return rng.randint(1, most) if most else 0


@cache
def _dull_replies(style: Style) -> list[tuple[str, str]]:
    return [(turn_key(reply), style.apply(reply)) for reply in DULL_REPLIES]


@dataclass(frozen=True, slots=True)
class MixIn:
    """A file of other NLI pairs, and how many of each label to mix in with those made from dialogues."""

    path: StrPath
    counts: Mapping[Label, int]


def sample_pairs(mix_in: MixIn, source: str, styles: Sequence[Style], rng: Random) -> list[NliPair]:
    """Distinct rows of the file, each rewritten in the style of a random dialogue. Their genre is `source`."""
    pairs = read_nli_pairs(mix_in.path)
    chosen: list[NliPair] = []
    for label in LABELS:
        wanted = mix_in.counts[label]
        candidates = [pair for pair in pairs if pair.label == label and pair.premise and pair.hypothesis]
        if len(candidates) < wanted:
            message = "%s has %d %s pairs, fewer than the %d asked for: taking them all."
            logger.warning(message, mix_in.path, len(candidates), label, wanted)
        chosen += rng.sample(candidates, min(wanted, len(candidates)))
    return [
        NliPair(style.apply(pair.premise), style.apply(pair.hypothesis), pair.label, f"{source}-{number}", source)
        for number, (pair, style) in enumerate(zip(chosen, rng.choices(styles, k=len(chosen)), strict=True))
    ]
