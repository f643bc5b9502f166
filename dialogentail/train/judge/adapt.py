"""Adapts a judge of any format to a user's own ratings, and measures by cross-validation whether that helped."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from random import Random

import numpy as np
import torch
from sklearn.model_selection import GroupKFold

from dialogentail.datasets.rated import RatedSet
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.metrics.base import parts
from dialogentail.models.judge.differences import differences, save_differences
from dialogentail.models.judge.ensemble import MAX_TURNS, CrossEncoder
from dialogentail.models.judge.folder import JudgeFolder
from dialogentail.stats.bootstrap import Undefined
from dialogentail.stats.correlation import Correlation, correlate
from dialogentail.text import normalize
from dialogentail.train.judge.data import GAMING_KINDS, TrainingExample, damaged, with_scores
from dialogentail.train.judge.learner import Learner
from dialogentail.train.judge.loop import Schedule, fit, predict

logger = logging.getLogger(__name__)

FOLDS = 5
FEWEST_ROWS = 20
_TUNED_LAYERS = 3


@dataclass(frozen=True)
class Agreement:
    """With the ratings. `after` pools the folds, each scored by a judge that never saw its conversations."""

    before: Correlation | Undefined
    after: Correlation | Undefined


class Adaptation(ABC):
    """Rows are known by their numbers."""

    def __init__(self, rated: RatedSet, scorable: Sequence[Example]) -> None:
        self._rows, self._targets = _usable_rows(rated, scorable)
        self._all = list(range(len(self._rows)))

    def cross_validate(self, folds: int) -> Agreement:
        after = np.empty(len(self._rows))
        for training, held_out in split(self._rows, folds):
            after[held_out] = self._scores(held_out, tuned_on=training)
        before, conversations = self._scores(self._all, tuned_on=[]), [row.conversation_id for row in self._rows]
        return Agreement(*(correlate(scores, self._targets, conversations) for scores in (before, after)))

    def write(self, folder: Path) -> None:
        """Train on every row, and save the result as a judge."""
        logger.info("Training on all %d rows.", len(self._rows))
        self._write(folder)

    @abstractmethod
    def _scores(self, rows: list[int], tuned_on: list[int]) -> np.ndarray: ...

    @abstractmethod
    def _write(self, folder: Path) -> None: ...


class HeadAdaptation(Adaptation):
    """Tunes the quality heads of a judge of format 2 or 3. The detectors stay, so a loop is still a loop to it."""

    def __init__(self, learner: Learner, rated: RatedSet) -> None:
        has_a_score = (row["coherence"] is not None for row in learner.score(rated.examples))
        super().__init__(rated, list(compress(rated.examples, has_a_score)))
        self._learner = learner

    def _scores(self, rows: list[int], tuned_on: list[int]) -> np.ndarray:
        self._tune(tuned_on)
        return np.array([row["coherence"] for row in self._learner.score([self._rows[row] for row in rows])], float)

    def _write(self, folder: Path) -> None:
        self._tune(self._all)
        self._learner.write(folder)

    def _tune(self, rows: list[int]) -> None:
        self._learner.forget()
        self._learner.tune_quality([self._rows[row] for row in rows], [self._targets[row] for row in rows])


class CrossEncoderAdaptation(Adaptation):
    """Tunes the top layers of a judge of format 1."""

    DEFAULT_SCHEDULE = Schedule(epochs=3, batch_size=16, learning_rate=1e-4)

    def __init__(
        self, start: JudgeFolder, rated: RatedSet, schedule: Schedule, device: torch.device, seed: int
    ) -> None:
        if len(start.bases) > 1:
            raise InputError("is a judge of several networks", remedy="Adapt a judge of one", path=start.path)
        super().__init__(rated, [rated.examples[index] for index, _, _ in parts(rated.examples, ["coherence"])])
        self._schedule, self._seed = schedule, seed
        self._examples = [
            TrainingExample(tuple(map(normalize, row.turns[-MAX_TURNS:])), normalize(row.response), "rated", target)
            for row, target in zip(self._rows, self._targets, strict=True)
        ]
        self._base, self._device = start.bases[0], device
        self._start = _coherence_only(CrossEncoder.load(start, 0))

    def _scores(self, rows: list[int], tuned_on: list[int]) -> np.ndarray:
        network = self._tuned(tuned_on) if tuned_on else self._start
        return predict(network, [self._examples[row] for row in rows], self._device)

    def _write(self, folder: Path) -> None:
        weights = differences(self._tuned(self._all), CrossEncoder(self._base, outputs=1))
        judge = JudgeFolder(folder, (self._base,), ("coherence",))
        save_differences(weights, judge.weights(0))
        judge.write_description()

    def _tuned(self, rows: list[int]) -> CrossEncoder:
        examples = [self._examples[row] for row in rows]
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


def split(rows: Sequence[Example], folds: int) -> Iterator[tuple[list[int], list[int]]]:
    """For each fold, the numbers of the rows to train on and of those held out. No conversation is in both."""
    conversations = [row.conversation_id for row in rows]
    if not 2 <= folds <= (count := len(set(conversations))):
        cause = f"cannot divide {count} rated conversations into {folds} folds"
        raise InputError(cause, remedy="Give --folds from 2 to the number of conversations")
    for fold, (training, held_out) in enumerate(GroupKFold(folds).split(conversations, groups=conversations), start=1):
        logger.info("Fold %d of %d.", fold, folds)
        yield training.tolist(), held_out.tolist()


def _usable_rows(rated: RatedSet, scorable: Sequence[Example]) -> tuple[list[Example], list[float]]:
    """The rows that have a history, a reply and a rating, and their ratings scaled to 0-1."""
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
    return [example for example, _ in rows], [(rating - low) / (high - low) for rating in ratings]


def _coherence_only(network: CrossEncoder) -> CrossEncoder:
    """Tuning moves the layers that any other head reads, so those heads are dropped."""
    network.head.weight = torch.nn.Parameter(network.head.weight.detach()[:1].clone())
    network.head.bias = torch.nn.Parameter(network.head.bias.detach()[:1].clone())
    return network
