"""What a user's labels have taught a judge, as files in its folder that `train judge` writes and scoring heeds.

A bot's accepted *phrases* are taken out of a reply before it is judged, so that a real fault beside one is still found.
Labelled replies are *precedents*: they move each detector, and the quality, for replies that mean nearly the same.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from dialogentail.dialogue import Example, Generation, Turn
from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import write_text
from dialogentail.io.json_files import read_json
from dialogentail.metrics.checks import Fault, find_fault
from dialogentail.metrics.checks.reply import sentences

if TYPE_CHECKING:
    from dialogentail.models.judge.judge import Evidence

FORMAT_VERSION = 1
PHRASES, PRECEDENTS = "corrections.json", "corrections.safetensors"

_RECENT_TURNS = 40  # as many as the judge reads
_SLOT = re.compile(r"\w*\d[\w.:/-]*(?<![.:])|(?<=[\w,] )(?!None\b|NaN\b)[A-Z][a-z]+\b(?!')")
# The cosines between which a precedent comes into force. It takes more to accuse a reply than to excuse it.
_NEAR_TO_EXCUSE, _NEAR_TO_ACCUSE = (0.65, 0.8), (0.8, 0.92)
_SURE = 1.0  # the margin, or the logit of quality, that a precedent pulls to


class Precedents(NamedTuple):
    """The columns of `votes` and `errors` are the judge's reasons, and then low quality."""

    meanings: np.ndarray  # (replies, size), of unit length
    votes: np.ndarray  # 1 where the label says that the reply has the fault, -1 that it has not, 0 neither
    errors: np.ndarray  # where the judge has to be moved to agree

    def moved(self, evidence: "Evidence") -> "Evidence":
        """Only errors pull, and only as far as the labels around the reply agree. All steps are smooth."""
        cosines = evidence.meanings @ self.meanings.T
        near, nearer = (np.interp(cosines, ramp, (0, 1)) for ramp in (_NEAR_TO_EXCUSE, _NEAR_TO_ACCUSE))
        balance = near @ self.votes / (near @ np.abs(self.votes) + 1e-6)
        margins = np.column_stack([evidence.margins, -evidence.logits]).clip(-1e3)
        for column in np.flatnonzero(self.errors.any(0)):
            for vote, nearness in ((-1, near), (1, nearer)):
                pull = nearness[:, self.errors[:, column] & (self.votes[:, column] == vote)].max(1, initial=0)
                pull *= np.clip(2 * vote * balance[:, column], 0, 1)
                margins[:, column] += vote * pull * np.maximum(_SURE - vote * margins[:, column], 0)
        return replace(evidence, margins=margins[:, :-1], logits=-margins[:, -1])


@dataclass(frozen=True)
class Corrections:
    """Empty for a judge that no labels have taught.

    `phrases` are sentences as `phrase_of` gives them, and `terms` are words such as ``{STOP}``. `unheeded` names the
    exact checks that do not hold for this bot. `precedents` has an entry for the judge of English, or of the rest.
    """

    phrases: frozenset[str] = frozenset()
    terms: frozenset[str] = frozenset()
    unheeded: frozenset[str] = frozenset()
    precedents: Mapping[str, Precedents] = field(default_factory=dict)

    def checked(self, example: Example) -> tuple[Example, Fault | None]:
        """The example as the networks are to read it, and what the exact checks find in it."""
        if not (self.phrases or self.terms):
            return example, find_fault(example, self.unheeded)
        rest = _without(example.response, self.phrases, self.terms)
        if not rest:  # A greeting may be accepted beside an answer, and yet be none by itself: the networks decide.
            has_ended_badly = replace(example.generation, response_format=None, removed=()) != Generation()
            return example, find_fault(example, self.unheeded) if has_ended_badly else None
        history = [
            Turn(_without(turn.content, self.phrases, self.terms) or turn.content, turn.role)
            for turn in example.history[-_RECENT_TURNS:]
        ]
        example = replace(example, history=history, response=rest)
        return example, find_fault(example, self.unheeded)

    def moved(self, judge: str, evidence: "Evidence") -> "Evidence":
        return self.precedents[judge].moved(evidence) if judge in self.precedents else evidence

    def exact(self, quote: str | None, example: Example) -> str | None:
        """A quote may run across a phrase that was taken out: then its longest part that the reply has."""
        if not (quote and (self.phrases or self.terms)) or quote in example.response + (
            example.generation.ran_on or ""
        ):
            return quote
        start, _, size = SequenceMatcher(None, quote, example.response, autojunk=False).find_longest_match()
        return quote[start : start + size].strip()

    def write(self, folder: Path) -> None:
        lists = {name: sorted(getattr(self, name)) for name in ("phrases", "terms", "unheeded")}
        write_text(folder / PHRASES, json.dumps({"format_version": FORMAT_VERSION, **lists}, indent=2) + "\n")
        arrays = {
            f"{judge}.{name}": np.ascontiguousarray(array)
            for judge, precedents in self.precedents.items()
            for name, array in precedents._asdict().items()
        }
        (folder / PRECEDENTS).write_bytes(save(arrays))

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not ((folder / PHRASES).exists() or (folder / PRECEDENTS).exists()):
            return cls()
        remedy = "Copy the judge's folder again, whole"
        match read_json(folder / PHRASES):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise newer_format("what labels taught", version, FORMAT_VERSION, folder / PHRASES)
            case {"format_version": 1, "phrases": [*phrases], "terms": [*terms], "unheeded": [*unheeded]} if all(
                isinstance(text, str) and text for text in (*phrases, *terms, *unheeded)
            ):
                pass
            case _:
                raise InputError("does not list what labels taught", remedy=remedy, path=folder / PHRASES)
        try:
            arrays = load((folder / PRECEDENTS).read_bytes())
            judges = {name.partition(".")[0] for name in arrays}
            precedents = {
                judge: Precedents(*(arrays[f"{judge}.{name}"] for name in Precedents._fields)) for judge in judges
            }
        except (OSError, SafetensorError, KeyError) as error:
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=folder / PRECEDENTS) from error
        return cls(frozenset(phrases), frozenset(terms), frozenset(unheeded), precedents)


def phrase_of(sentence: str) -> str:
    """The same for each use of a stock sentence: its numbers and names become ``_``, unless it has little else."""
    plain = " ".join(sentence.split())
    pattern, slots = _SLOT.subn("_", plain)
    return (pattern if 2 * slots < len(plain.split()) else plain).lower()


@lru_cache(maxsize=2**12)  # A reply is in the history of the next ones.
def _without(text: str, phrases: frozenset[str], terms: frozenset[str]) -> str:
    """A phrase that is said twice stays, as that is a loop."""
    parts = [(part, phrase) for part in sentences(text) if (phrase := phrase_of(part[0])) in phrases]
    uses = Counter(phrase for _, phrase in parts)
    pieces, kept_from = [], 0
    for part, phrase in parts:
        if uses[phrase] == 1:
            pieces.append(text[kept_from : part.start()].rstrip(" "))
            kept_from = part.end()
    text = "".join([*pieces, text[kept_from:]])
    for term in sorted(terms):
        text = text.replace(term, "it")
    return text.strip()
