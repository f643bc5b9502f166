"""The steps that fit all the small networks over one frozen encoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from dialogentail.io.files import write_text
from dialogentail.models.judge.folder import HeadsFolder
from dialogentail.models.judge.heads import FOLDS, Detectors, Head, Readers, Relevance, load_weights, save_weights
from dialogentail.models.judge.judge import Evidence, Judge, Measured, detect, inputs_of, measure
from dialogentail.models.judge.vectors import Batch, Embed, PassageEncoder
from training.coherence import fitting
from training.coherence.sources import HELD_OUT, RATED_CHAT, Ratings, Sample
from training.coherence.stores import Stored
from training.coherence.support import SUPPORT
from training.coherence.writer import WRITTEN
from training.steps import Step

ALL_FOLDS = (HELD_OUT, *range(FOLDS))

_BATCH = 8192
_TRUSTED = ("relevance", "closeness", "rating", "off_topic")  # the quality head's last groups


class TrainingData(NamedTuple):
    turns: list[Sample]  # true replies, to be told from each other
    kinds: list[dict[str, str]]  # for each fold, passages with which of `KINDS` they are
    planted: list[Sample]  # faults beside sound replies
    real: list[Sample]  # of real logs, for the thresholds alone


@dataclass(frozen=True)
class Networks:
    """The judge goes to `folder`, and what leads to it to `scratch`. Data is drawn only for a step that is not done."""

    folder: HeadsFolder
    scratch: Path
    device: str
    draw_data: Callable[[], TrainingData]
    draw_ratings: Callable[[], list[Ratings]]

    def steps(self, language: str) -> list[Step]:
        title = f"{language}: fit the networks that read vectors, less fold"
        return [
            Step(f"{language}: encode every passage", self.scratch / "encoded", self._encode),
            *(Step(f"{title} {fold}", self._copy(fold), partial(self._fit_copy, fold)) for fold in range(FOLDS)),
            Step(f"{language}: fit a detector for each fault", self.folder.detectors, self._fit_detectors),
            Step(f"{language}: fit the quality head", self.folder.quality, self._fit_quality),
        ]

    @cached_property
    def data(self) -> TrainingData:
        return self.draw_data()

    def evidence(self, samples: Sequence[Sample]) -> Evidence:
        """By the finished judge."""
        judge = Judge(self.folder, self._embed, self._detectors, load_weights(Head.like, self.folder.quality))
        return judge.weigh([sample.exchange for sample in samples], self._measure(samples))

    def _encode(self, done: Path) -> None:
        for _ in self._batches([*self.data.turns, *self.data.planted, *self.data.real]):
            pass
        write_text(done, "")

    def _fit_copy(self, fold: int, path: Path) -> None:
        others = [other for other in range(FOLDS) if other != fold]
        kinds = {text: kind for other in others for text, kind in self.data.kinds[other].items()}
        vectors = torch.from_numpy(self._embed(list(kinds)))
        rows = [row for row, sample in enumerate(self.data.turns) if sample.fold in others]
        turn_vectors = self._turn_vectors[rows]
        _reseed()
        readers = Readers(vectors[0].numel(), vectors.shape[2], rates="rating" in self.folder.features["quality"])
        fitting.fit_classifier(readers.classifier, vectors.flatten(1), kinds.values())
        fitting.fit_relevance(readers.relevance, turn_vectors, [self.data.turns[row] for row in rows])
        if readers.rater:
            sets = [[s for s in r.samples if s.fold in others] for r in self.draw_ratings() if r.name in RATED_CHAT]
            fitting.fit_rater(readers.rater, [(samples, self._vectors(samples)) for samples in sets])
        save_weights(readers, path)

    def _fit_detectors(self, path: Path) -> None:
        rows = [row for row, sample in enumerate(self.data.planted) if sample.fold != HELD_OUT]
        samples, measured = [self.data.planted[row] for row in rows], self._planted_measures.select(rows)
        sound = [measured.select([row for row, sample in enumerate(samples) if fitting.is_real_and_sound(sample)])]
        sound += [self._measure(self.data.real)] if self.data.real else []
        heads = {}
        _reseed()
        for name, groups in self.folder.features.items():
            if name != "quality":
                heads[name] = fitting.fit_detector(name, samples, inputs_of(measured.groups, groups))
            if name in fitting.FALSE_ALARMS:
                fitting.set_threshold(
                    heads[name], fitting.FALSE_ALARMS[name], [inputs_of(m.groups, groups) for m in sound]
                )
        save_weights(Detectors(self._readers, heads), path)

    def _fit_quality(self, path: Path) -> None:
        sets = []
        for rated in self.draw_ratings():
            if samples := [sample for sample in rated.samples if sample.fold != HELD_OUT]:
                sets.append((replace(rated, samples=samples), self._measure(samples)))
        random, planted = Random(0), self.data.planted
        rows = [row for row, s in enumerate(planted) if s.fold != HELD_OUT and random.random() < _share_rated(s)]
        samples = [replace(planted[row], rating=float(not planted[row].fault)) for row in rows]
        sets.append((Ratings(fitting.PLANTED, samples), self._planted_measures.select(rows)))
        features = self.folder.features
        groups = [detect(self._detectors, features, measured)[1] for _, measured in sets]
        inputs = [(rated, inputs_of(each, features["quality"])) for (rated, _), each in zip(sets, groups, strict=True)]
        _reseed()
        head = fitting.fit_quality(
            inputs, trusted=inputs_of(groups[0], [name for name in _TRUSTED if name in features["quality"]]).shape[1]
        )
        self.folder.write_description()
        save_weights(head, path)

    @cached_property
    def _embed(self) -> Embed:
        encoder = PassageEncoder(self.folder.encoder, self.device, fast=True, multilingual=bool(self.folder.languages))
        return Stored(encoder, self.scratch / "vectors", shard_size=2048)

    def _batches(self, samples: Sequence[Sample]) -> Iterator[Batch]:
        for start in range(0, len(samples), _BATCH):
            exchanges = [sample.exchange for sample in samples[start : start + _BATCH]]
            yield Batch(exchanges, self._embed, bool(self.folder.languages))

    @cached_property
    def _turn_vectors(self) -> torch.Tensor:
        return self._vectors(self.data.turns)

    def _vectors(self, samples: Sequence[Sample]) -> torch.Tensor:
        parts = []
        for batch in self._batches(samples):
            inputs, places = zip(*((Relevance.inputs(each), each.places) for each in batch.readings()), strict=True)
            parts.append(torch.cat(inputs)[np.argsort(np.concatenate(places))])
        return torch.cat(parts)

    @cached_property
    def _readers(self) -> list[Readers]:
        return [load_weights(Readers.like, self._copy(fold)) for fold in range(FOLDS)]

    @cached_property
    def _detectors(self) -> Detectors:
        return load_weights(Detectors.like, self.folder.detectors)

    def _measure(self, samples: Sequence[Sample]) -> Measured:
        """Each by the copy of the networks that never saw its fold; held-out ones by all, as in scoring."""
        parts, order = [], []
        for fold in ALL_FOLDS:
            if rows := [row for row, sample in enumerate(samples) if sample.fold == fold]:
                readers = self._readers if fold == HELD_OUT else [self._readers[fold]]
                parts.append(measure([samples[row].exchange for row in rows], self.folder, self._embed, readers))
                order += rows
        return Measured.joined(parts).select(np.argsort(order).tolist())

    @cached_property
    def _planted_measures(self) -> Measured:
        return self._measure(self.data.planted)

    def _copy(self, fold: int) -> Path:
        return self.scratch / f"copy{fold}.safetensors"


def _reseed() -> None:
    """Loading a network draws random numbers, and a resumed build loads them in other steps than a whole one."""
    torch.manual_seed(torch.initial_seed())


def _share_rated(sample: Sample) -> float:
    """Above all, the quality head must learn that short answers and code are sound, and what is off the topic."""
    if sample.fault:
        return 0.15 if sample.fault == "off_topic" else 0.03
    return 0.45 if sample.source.startswith(WRITTEN) and sample.source != SUPPORT else 0.09
