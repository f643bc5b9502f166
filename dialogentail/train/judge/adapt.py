"""Adapts the small judge to a user's own ratings, and measures by cross-validation whether that helped."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch
from sklearn.model_selection import GroupKFold

from dialogentail.datasets.rated import RatedSet
from dialogentail.errors import InputError
from dialogentail.metrics.base import parts
from dialogentail.models.judge.differences import differences, save_differences
from dialogentail.models.judge.ensemble import MAX_TURNS, CrossEncoder
from dialogentail.models.judge.folder import JudgeFolder
from dialogentail.stats.bootstrap import Undefined
from dialogentail.stats.correlation import Correlation, correlate
from dialogentail.text import normalize
from dialogentail.train.judge.candidates import GAMING_KINDS, damaged, with_scores
from dialogentail.train.judge.data import TrainingExample
from dialogentail.train.judge.loop import Schedule, fit, predict

logger = logging.getLogger(__name__)

FEWEST_ROWS = 20
_TUNED_LAYERS = 3


@dataclass(frozen=True)
class Agreement:
    """With the ratings. `after` pools the folds, each scored by a judge that never saw its conversations."""

    before: Correlation | Undefined
    after: Correlation | Undefined


class Adaptation:
    def __init__(
        self, start: JudgeFolder, rated: RatedSet, schedule: Schedule, device: torch.device, seed: int
    ) -> None:
        if len(start.bases) > 1:
            raise InputError("is a judge of several networks", remedy="Adapt a judge of one", path=start.path)
        self._examples, self._conversations = _rated_examples(rated)
        self._base, self._schedule, self._device, self._seed = start.bases[0], schedule, device, seed
        self._start = _coherence_only(CrossEncoder.load(start, 0))

    def cross_validate(self, folds: int) -> Agreement:
        if not 2 <= folds <= (conversations := len(set(self._conversations))):
            cause = f"cannot divide {conversations} rated conversations into {folds} folds"
            raise InputError(cause, remedy="Give --folds from 2 to the number of conversations")
        after = np.empty(len(self._examples))
        splits = GroupKFold(folds).split(after, groups=self._conversations)
        for fold, (training, held_out) in enumerate(splits, start=1):
            logger.info("Fold %d of %d.", fold, folds)
            network = self._tuned([self._examples[row] for row in training])
            after[held_out] = predict(network, [self._examples[row] for row in held_out], self._device)
        before = predict(self._start, self._examples, self._device)
        ratings = [example.target for example in self._examples]
        return Agreement(*(correlate(scores, ratings, self._conversations) for scores in (before, after)))

    def write(self, folder: Path) -> None:
        """Train on every row, and save the result as a judge."""
        logger.info("Training on all %d rows.", len(self._examples))
        weights = differences(self._tuned(self._examples), CrossEncoder(self._base, outputs=1))
        judge = JudgeFolder(folder, (self._base,), ("coherence",))
        save_differences(weights, judge.weights(0))
        judge.write_description()

    def _tuned(self, examples: Sequence[TrainingExample]) -> CrossEncoder:
        network = copy.deepcopy(self._start)
        network.encoder.requires_grad_(False)
        network.encoder.encoder.layer[-_TUNED_LAYERS:].requires_grad_(True)
        fit(network, [*examples, *self._rehearsal(examples)], self._schedule, self._device, self._seed)
        return network

    def _rehearsal(self, examples: Sequence[TrainingExample]) -> list[TrainingExample]:
        """Gamed replies, which rated rows seldom hold: without them the judge would forget to score them low."""
        random = Random(self._seed)
        gamed = []
        for history, reply, *_ in examples[::3]:
            kind = random.choice(sorted(GAMING_KINDS))
            if (spoiled := history[-1] if kind == "echo" else damaged(kind, reply, reply, random)) != reply:
                gamed.append(TrainingExample(history, spoiled, kind))
        return with_scores(gamed, predict(self._start, gamed, self._device))


def _rated_examples(rated: RatedSet) -> tuple[list[TrainingExample], list[str]]:
    """The rows that have a history, a reply and a rating, scaled to 0-1, and the conversation of each."""
    scorable = [rated.examples[index] for index, _, _ in parts(rated.examples, ["coherence"])]
    rows = [(example, example.rating) for example in scorable if example.rating is not None]
    if len(rows) < FEWEST_ROWS:
        cause = f"has {len(rows)} rows with a history, a reply and a rating, and at least {FEWEST_ROWS} are needed"
        raise InputError(cause, remedy="Rate more rows, or name the rating column with --columns", path=rated.name)
    ratings = [rating for _, rating in rows]
    if min(ratings) == max(ratings):
        raise InputError(f"every rating is {ratings[0]:g}", remedy="Rate both good and bad replies", path=rated.name)
    if left_out := len(rated.examples) - len(rows):
        logger.info("Left out %d of the rows, for want of a history, a reply or a rating.", left_out)
    low, high = rated.scale or (min(ratings), max(ratings))
    examples = [
        TrainingExample(
            tuple(normalize(turn) for turn in example.turns[-MAX_TURNS:]),
            normalize(example.response),
            "rated",
            (rating - low) / (high - low),
        )
        for example, rating in rows
    ]
    return examples, [example.conversation_id for example, _ in rows]


def _coherence_only(network: CrossEncoder) -> CrossEncoder:
    """Tuning moves the layers that any other head reads, so those heads are dropped."""
    network.head.weight = torch.nn.Parameter(network.head.weight.detach()[:1].clone())
    network.head.bias = torch.nn.Parameter(network.head.bias.detach()[:1].clone())
    return network
