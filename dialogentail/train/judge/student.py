"""The small judge: every layer trained, over the hub model's frozen word embeddings."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from random import Random

import torch

from dialogentail.datasets.download import fetch
from dialogentail.dialogue import LABELS, Dialogue, NliPair
from dialogentail.formats.nli import read_nli_pairs
from dialogentail.models.judge.differences import Tensors, differences
from dialogentail.models.judge.folder import Base
from dialogentail.models.judge.member import Member
from dialogentail.synthesis.inferconvai import Recipe, synthesize_pairs
from dialogentail.text import normalize
from dialogentail.train.judge.lessons import Lesson
from dialogentail.train.judge.loop import Schedule, fit, log_agreement, predict

OUTPUTS = ("coherence", *LABELS)
DISTILLING = Schedule(epochs=3, batch_size=512, learning_rate=2e-4)

_PASSES_OVER_RATINGS = 3
# The paper's recipe with fewer neutral turns, which would otherwise be the likeliest label even for a true reply.
_RECIPES = [Recipe(context_size=size, max_poor_samples=1, n_dull_samples=1) for size in (1, 2, 4)]


def entailment_lessons(dialogues: Sequence[Dialogue], count: int, seed: int, *, multinli: bool) -> list[Lesson]:
    """`count` InferConvAI pairs, and as in the paper MultiNLI's contradictions, at most as many again."""
    pairs = list(chain.from_iterable(synthesize_pairs(dialogues, recipe, seed) for recipe in _RECIPES))
    pairs = Random(seed).sample(pairs, min(count, len(pairs)))
    if multinli:
        pairs += islice(_multinli_contradictions(), count)
    return [Lesson((normalize(pair.premise),), normalize(pair.hypothesis), pair.label) for pair in pairs]


def train_student(
    base: Base,
    lessons: Sequence[Lesson],
    rated: Sequence[Lesson],
    held_out: Sequence[Lesson],
    device: torch.device,
    seed: int,
) -> Tensors:
    """Returns the member's differences from `base`. `held_out` is only reported on."""
    member = Member(base, len(OUTPUTS))
    member.encoder.get_input_embeddings().requires_grad_(False)
    fit(member, [*lessons, *[*rated] * _PASSES_OVER_RATINGS], DISTILLING, device, seed)
    log_agreement(f"{base.name}, distilled", predict(member, held_out, device), held_out)
    return differences(member, Member(base, len(OUTPUTS)))


def _multinli_contradictions() -> Iterator[NliPair]:
    return (pair for pair in read_nli_pairs(fetch("nli/taxinli10k.tsv")) if pair.label == "contradiction")
