"""Trains the large judge's networks, which are the teachers, and the small judge on their scores.

Both trainers only report on `held_out`; nothing is chosen by it.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from random import Random

import numpy as np
import torch
from scipy.stats import spearmanr
from sklearn.metrics import confusion_matrix

from dialogentail.datasets.download import fetch
from dialogentail.dialogue import LABELS, Dialogue, NliPair
from dialogentail.logs.nli import read_nli_pairs
from dialogentail.models.judge.differences import Tensors, differences
from dialogentail.models.judge.ensemble import CrossEncoder
from dialogentail.models.judge.folder import Base
from dialogentail.paper.inferconvai import Recipe, synthesize_pairs
from dialogentail.text import normalize
from dialogentail.train.classification import training_sample, warn_of_neglected_labels
from dialogentail.train.judge.data import TrainingExample, with_scores
from dialogentail.train.judge.loop import Schedule, fit, predict, predict_logits
from training.lora import add_adapters, as_stored

logger = logging.getLogger(__name__)

ON_CORPORA = Schedule(epochs=1, batch_size=160, learning_rate=8e-4)
ON_RATINGS = Schedule(epochs=1, batch_size=64, learning_rate=3e-4)

_RANK = 8
_TEACHER_PASSES_OVER_RATINGS = 4
# Halving the logits puts true and random replies about where people put them, at 0.8 and 0.2.
_TEMPERATURE = 2


def train_teacher(
    base: Base,
    examples: Sequence[TrainingExample],
    rated: Sequence[TrainingExample],
    held_out: Sequence[TrainingExample],
    device: torch.device,
    seed: int,
) -> Tensors:
    """One network of the large judge, as low-rank adapters trained on corpora, then on ratings."""
    torch.manual_seed(seed)
    network = CrossEncoder(base, outputs=1)
    weights = add_adapters(network, "encoder", _RANK)

    fit(network, examples, ON_CORPORA, device, seed)
    for parameter in network.head.parameters():
        parameter.data /= _TEMPERATURE
    _log_agreement(f"{base.name}, before any rating", predict(network, held_out, device), held_out)

    if rated:
        # Rehearsing its own scores keeps a few thousand ratings from undoing what the corpora taught.
        rehearsal = Random(seed).sample(examples, min(len(examples), _TEACHER_PASSES_OVER_RATINGS * len(rated)))
        rehearsal = with_scores(rehearsal, predict(network, rehearsal, device))
        fit(network, [*rated] * _TEACHER_PASSES_OVER_RATINGS + rehearsal, ON_RATINGS, device, seed)
        _log_agreement(f"{base.name}, after the ratings", predict(network, held_out, device), held_out)

    return as_stored(weights | {f"head.{name}.delta": weight for name, weight in network.head.named_parameters()})


OUTPUTS = ("coherence", *LABELS)
DISTILLING = Schedule(epochs=3, batch_size=512, learning_rate=2e-4)

_STUDENT_PASSES_OVER_RATINGS = 3
# The paper's recipe with fewer neutral turns, which would otherwise be the likeliest label even for a true reply.
_RECIPES = [Recipe(context_size=size, max_poor_samples=1, n_dull_samples=1) for size in (1, 2, 4)]


def entailment_examples(
    dialogues: Sequence[Dialogue], count: int, seed: int, *, multinli: bool
) -> list[TrainingExample]:
    """`count` InferConvAI pairs, and as in the paper MultiNLI's contradictions, at most as many again."""
    pairs = list(chain.from_iterable(synthesize_pairs(dialogues, recipe, seed) for recipe in _RECIPES))
    pairs = Random(seed).sample(pairs, min(count, len(pairs)))
    if multinli:
        pairs += islice(_multinli_contradictions(), count)
    return [TrainingExample((normalize(pair.premise),), normalize(pair.hypothesis), pair.label) for pair in pairs]


def train_student(
    base: Base,
    examples: Sequence[TrainingExample],
    rated: Sequence[TrainingExample],
    held_out: Sequence[TrainingExample],
    device: torch.device,
    seed: int,
) -> Tensors:
    """The small judge's differences from `base`: every layer is trained, over frozen word embeddings."""
    network = CrossEncoder(base, len(OUTPUTS))
    network.encoder.get_input_embeddings().requires_grad_(False)
    fit(network, [*examples, *[*rated] * _STUDENT_PASSES_OVER_RATINGS], DISTILLING, device, seed)
    _log_agreement(f"{base.name}, distilled", predict(network, held_out, device), held_out)
    pairs = training_sample([example for example in examples if example.kind in LABELS])
    predicted = [LABELS[column] for column in predict_logits(network, pairs, device)[:, 1:].argmax(dim=1).tolist()]
    confusion = confusion_matrix([pair.kind for pair in pairs], predicted, labels=LABELS)
    warn_of_neglected_labels(confusion, "Build it from a larger --share before you use it for entailment")
    return differences(network, CrossEncoder(base, len(OUTPUTS)))


def _log_agreement(title: str, scores: np.ndarray, rated: Sequence[TrainingExample]) -> None:
    """Spearman's correlation with the ratings, within each set."""
    sets, ratings = np.array([example.kind for example in rated]), np.array([example.target for example in rated])
    by_set = {name: spearmanr(scores[sets == name], ratings[sets == name]).statistic for name in np.unique(sets)}
    figures = ", ".join(f"{name} {value:.3f}" for name, value in by_set.items())
    logger.info("%s: mean %.3f (%s)", title, np.mean(list(by_set.values())), figures)


def _multinli_contradictions() -> Iterator[NliPair]:
    return (pair for pair in read_nli_pairs(fetch("nli/taxinli10k.tsv")) if pair.label == "contradiction")
