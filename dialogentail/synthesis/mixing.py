"""Samples of other NLI data, to mix in with the pairs made from dialogues."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from dialogentail.dialogue import LABELS, Label, NliPair
from dialogentail.formats.files import StrPath
from dialogentail.formats.nli import read_nli_pairs
from dialogentail.synthesis.style import Style

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class MixIn:
    """A file of pairs, and how many of each label to take from it."""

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
