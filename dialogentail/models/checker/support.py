"""Weighs how far each claim of a reply is borne out, by three small logistic regressions.

The first sees which of a claim's words and values the evidence lacks. The network then reads the few claims that look
weakest, and the second adds its verdict. The third turns the claims' chances of being faulty into the reply's score.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dialogentail.io.json_files import read_json
from dialogentail.models.checker.claims import Claim
from dialogentail.models.checker.evidence import Evidence, Genre, stem, words_of
from dialogentail.models.checker.lookup import Lookup
from dialogentail.models.checker.switches import mismatches

if TYPE_CHECKING:
    from dialogentail.models.checker.checker import Verdict
    from dialogentail.models.checker.windows import Window, WindowMaker

Features = dict[str, float]

SHIPPED = Path(__file__).parent / "weights" / "grounding" / "grounding.json"
FORMAT_VERSION = 1
MOST_READ = 4  # claims of one reply, by the network
_SHORTLIST = 8
_SURE = 6.0  # Log-odds past this tell no more.
_CAPITALIZED = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_SPELT_OUT = re.compile(r"\b(?:[A-Z][\w.]{0,20}[ /]){1,6}\(([A-Z]{2,5})\)")


@dataclass
class Weighed:
    """A claim, the window that the network reads it in, and the log-odds that it is faulty."""

    claim: Claim
    window: "Window"
    features: Features
    log_odds: float = 0.0
    verdict: "Verdict | None" = None

    @property
    def chance(self) -> float:
        return _sigmoid(self.log_odds)


@dataclass(frozen=True)
class SupportModel:
    """The weight of each feature, in each of the three regressions."""

    base: str
    words: Mapping[str, float]
    network: Mapping[str, float]
    reply: Mapping[str, float]

    @classmethod
    def read(cls, path: Path = SHIPPED) -> Self:
        stored = read_json(path)
        return cls(stored["base"], stored["words"], stored["network"], stored["reply"])

    def to_read(self, claims: Sequence[Weighed]) -> list[Weighed]:
        """Weigh `claims` by their words, and give those for the network."""
        for each in claims:
            each.log_odds = _dot(self.words, each.features)
        return sorted(claims, key=lambda each: -each.log_odds)[:MOST_READ]

    def add_verdict(self, claim: Weighed, verdict: "Verdict") -> None:
        claim.verdict = verdict
        claim.log_odds = _dot(self.network, network_features(claim, verdict))

    def score(self, claims: Sequence[Weighed]) -> float:
        return _sigmoid(-_dot(self.reply, reply_features(claims))) if claims else 1.0


def weighed(claim: Claim, lookup: Lookup, evidence: Evidence, maker: "WindowMaker") -> Weighed:
    # "Los Angeles (LAX)" says no more than the LAX of a source.
    text = _SPELT_OUT.sub(lambda name: name[1] if evidence.has_word(stem(name[1].lower())) else name[0], claim.states)
    window, covered = maker.claim_window(text, [passage.text for passage in evidence.closest(text, _SHORTLIST)])
    words = words_of(text)
    distinct, pairs = set(words), set(pairwise(words))
    new = {word for word in distinct if not evidence.has_word(word)}
    nearby = {word for sentence in window.earlier for word in words_of(sentence.text)}
    # Each share is of one more than there are, since a word or two tell little.
    features = {
        "constant": 1.0,
        "share of new words": len(new) / (len(distinct) + 1),
        "share of new pairs": sum(not evidence.has_pair(pair) for pair in pairs) / (len(pairs) + 1),
        "share of far words": len(distinct - nearby) / (len(distinct) + 1),
        "share not covered": (1 - covered) * len(distinct) / (len(distinct) + 1),
        "new names": math.log1p(len(new.intersection(words_of(" ".join(_CAPITALIZED.findall(text)))))),
        "missing values": math.log1p(lookup.missing + len(mismatches(claim, evidence))),
        "values": math.log1p(len(claim.values)),
    }
    return Weighed(claim, window, _by_genre(features, evidence.genre))


def network_features(claim: Weighed, verdict: "Verdict") -> Features:
    entailment, contradiction = max(min(verdict.entailment, _SURE), -_SURE), _sigmoid(verdict.contradiction)
    return {"constant": 1.0, "words": claim.log_odds, "entailment": entailment, "contradiction": contradiction}


def reply_features(claims: Sequence[Weighed]) -> Features:
    chances = [each.chance for each in claims]
    return {"constant": 1.0, "sum": math.log(sum(chances)), "mean": math.log(sum(chances) / len(chances))}


def _by_genre(features: Features, genre: Genre) -> Features:
    """Prose about JSON needs words that the JSON lacks, and an agent's talk more still. So these get second weights."""
    others = {
        f"{name}, of {each}": value * (genre == each) for each in ("data", "tools") for name, value in features.items()
    }
    return features | others


def _dot(weights: Mapping[str, float], features: Features) -> float:
    return sum(weight * features[name] for name, weight in weights.items())


def _sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
