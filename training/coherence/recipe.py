"""Builds `coherence` and `coherence_open` from public data. What is already in the folder is not computed again."""

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from dialogentail.io.files import atomic_path, write_text
from dialogentail.models.judge.ensemble import Ensemble
from dialogentail.models.judge.folder import JUDGE, OPEN_JUDGE, SMALL_JUDGE, HeadsFolder, JudgeFolder
from dialogentail.models.judge.heads import (
    FOLDS,
    REASONS,
    Detectors,
    Head,
    Readers,
    load_weights,
    save_weights,
)
from dialogentail.models.judge.judge import Evidence, FirstJudge, Measured
from dialogentail.models.judge.vectors import Embed, PassageEncoder, read
from dialogentail.train.runs import BuildFolder
from training.coherence import fitting
from training.coherence.sources import CHAT_CORPORA, HELD_OUT, PERMISSIVE_RATINGS, Ratings, Sample, Sources
from training.coherence.spoilers import WRITTEN, plant_faults
from training.coherence.stores import Stored

logger = logging.getLogger(__name__)

ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_ALL_FOLDS = (HELD_OUT, *range(FOLDS))
_ONE_CHAT_TURN_IN = 7


class Workspace(BuildFolder):
    results = (JUDGE.name, OPEN_JUDGE.name, "steps")


@dataclass(frozen=True)
class Build:
    work: Workspace
    device: str = "auto"
    seed: int = 0
    share: float = 1.0
    open_only: bool = False
    encoder: str = ENCODER

    @property
    def judges(self) -> list[HeadsFolder]:
        """The open one is finished before the first judge is even loaded, so it can learn nothing from that."""
        both = [HeadsFolder(self.work.path / path.name, self.encoder, path == JUDGE) for path in (OPEN_JUDGE, JUDGE)]
        return both[:1] if self.open_only else both

    def run(self) -> None:
        self.work.claim(f"--seed {self.seed} --share {self.share} --encoder {self.encoder}")
        steps: list[tuple[str, Path, Callable[[Path], None]]] = [
            ("encode every passage", self._step("encoded"), self._encode),
            *(
                (
                    f"fit the networks that read vectors, less fold {fold}",
                    self._copy(fold),
                    partial(self._fit_copy, fold),
                )
                for fold in range(FOLDS)
            ),
            ("fit a detector for each fault", self._step("detectors.safetensors"), self._fit_detectors),
        ]
        for judge in self.judges:
            name = judge.path.name
            steps.append((f"fit {name} to the ratings", judge.quality, partial(self._fit_quality, judge)))
            steps.append((f"try {name} on held-out data", self.work.path / f"{name}.json", partial(self._try, judge)))
        with self.work.locked():
            for number, (title, result, make) in enumerate(steps, start=1):
                logger.info("Step %d of %d: %s%s.", number, len(steps), title, " (done before)" * result.exists())
                if not result.exists():
                    torch.manual_seed(1000 * self.seed + number)
                    make(result)

    # Steps. Each writes its result last.

    def _encode(self, done: Path) -> None:
        samples = (*self._turns, *self._planted, *(sample for rated in self._ratings for sample in rated.samples))
        read([sample.exchange for sample in samples], self._embed)
        write_text(done, "")

    def _fit_copy(self, fold: int, path: Path) -> None:
        others = [other for other in range(FOLDS) if other != fold]
        kinds = dict(fitting.corpus_kinds([sample for sample in self._sound if sample.fold in others]))
        for other in others:
            kinds |= self._plantings[other][1]
        readers = Readers(self._embed(list(kinds)[:1]).shape[1])
        fitting.fit_classifier(readers.classifier, kinds, self._embed)
        # The corpora's replies are among the turns already; those of the rated sets and the model-written ones are not.
        further = [s for s in self._sound if s.source in PERMISSIVE_RATINGS]
        further += [s for s in self._planted if s.source.startswith(WRITTEN) and not s.fault]
        fitting.fit_relevance(readers.relevance, [s for s in (*self._turns, *further) if s.fold in others], self._embed)
        save_weights(readers, path)

    def _fit_detectors(self, path: Path) -> None:
        rows = [row for row, sample in enumerate(self._planted) if sample.fold != HELD_OUT]
        samples, measured = [self._planted[row] for row in rows], self._planted_measures.select(rows)
        faults: dict[str, Head] = {reason: fitting.fit_detector(reason, samples, measured) for reason in REASONS}
        save_weights(Detectors(self._readers, faults), path)

    def _fit_quality(self, judge: HeadsFolder, path: Path) -> None:
        head = fitting.fit_quality([(rated, found.inputs) for rated, found in self._evidence(judge, held_out=False)])
        with atomic_path(judge.detectors) as scratch:
            shutil.copyfile(self._step("detectors.safetensors"), scratch)
        judge.write_description()
        save_weights(head, path)

    def _try(self, judge: HeadsFolder, path: Path) -> None:
        head = load_weights(Head.like, judge.quality)
        figures = {rated.name: _figures(rated, found, head) for rated, found in self._evidence(judge, held_out=True)}
        for name, each in figures.items():
            logger.info("  %s: %s", name, ", ".join(f"{what} {round(value, 3):g}" for what, value in each.items()))
        write_text(path, json.dumps(figures, indent=2) + "\n")

    # Data. A resumed run draws the same again.

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.share)

    @cached_property
    def _turns(self) -> list[Sample]:
        return self._sources.turns()

    @cached_property
    def _sound(self) -> list[Sample]:
        chat = [sample for sample in self._turns if sample.source in CHAT_CORPORA]
        return [*self._sources.assistant_replies(), *chat[::_ONE_CHAT_TURN_IN]]

    @cached_property
    def _plantings(self) -> dict[int, tuple[list[Sample], dict[str, str]]]:
        return {fold: plant_faults([s for s in self._sound if s.fold == fold], fold, self.seed) for fold in _ALL_FOLDS}

    @cached_property
    def _planted(self) -> list[Sample]:
        held_out, *folds = (samples for samples, _ in self._plantings.values())
        return [*Random(self.seed).sample(held_out, len(held_out) // 5), *(sample for fold in folds for sample in fold)]

    @property
    def _ratings(self) -> list[Ratings]:
        return self._sources.ratings

    # What the networks make of it

    @cached_property
    def _embed(self) -> Embed:
        return Stored(PassageEncoder(self.encoder, self.device, fast=True), self._step("vectors"), shard_size=2048)

    @cached_property
    def _first_judge(self) -> FirstJudge:
        ensemble = Ensemble(JudgeFolder.read(SMALL_JUDGE), self.device, fast=True)
        return Stored(ensemble.raw_logits, self._step("first_judge"), shard_size=1024)

    @cached_property
    def _readers(self) -> list[Readers]:
        return [load_weights(Readers.like, self._copy(fold)) for fold in range(FOLDS)]

    def _measure(self, samples: Sequence[Sample]) -> Measured:
        """Each by the copy of the networks that never saw its fold; held-out ones by all, as in scoring."""
        parts, order = [], []
        for fold in _ALL_FOLDS:
            if rows := [row for row, sample in enumerate(samples) if sample.fold == fold]:
                readers = self._readers if fold == HELD_OUT else [self._readers[fold]]
                parts.append(Measured.of([samples[row].exchange for row in rows], self._embed, readers))
                order += rows
        return Measured.joined(parts).select(np.argsort(order).tolist())

    @cached_property
    def _planted_measures(self) -> Measured:
        return self._measure(self._planted)

    @cached_property
    def _rated_measures(self) -> list[tuple[Ratings, Measured]]:
        """Each rated set, and as one more a sample of the planted faults, with all that are held out."""
        random = Random(self.seed)
        rows = [row for row, s in enumerate(self._planted) if s.fold == HELD_OUT or random.random() < _share_rated(s)]
        samples = [replace(self._planted[row], rating=float(not self._planted[row].fault)) for row in rows]
        planted = Ratings(fitting.PLANTED, samples), self._planted_measures.select(rows)
        return [*((rated, self._measure(rated.samples)) for rated in self._ratings), planted]

    def _evidence(self, judge: HeadsFolder, *, held_out: bool) -> list[tuple[Ratings, Evidence]]:
        detectors = load_weights(Detectors.like, self._step("detectors.safetensors"))
        first = self._first_judge if judge.builds_on_v1 else None
        found = []
        for rated, measured in self._rated_measures:
            allowed = held_out or judge.builds_on_v1 or rated.name in (*PERMISSIVE_RATINGS, fitting.PLANTED)
            rows = [row for row, sample in enumerate(rated.samples) if (sample.fold == HELD_OUT) == held_out]
            if allowed and rows:
                part = replace(rated, samples=[rated.samples[row] for row in rows])
                exchanges = [sample.exchange for sample in part.samples]
                found.append((part, Evidence.of(exchanges, measured.select(rows), detectors, first)))
        return found

    def _copy(self, fold: int) -> Path:
        return self._step(f"copy{fold}.safetensors")

    def _step(self, name: str) -> Path:
        return self.work.path / "steps" / name


def _share_rated(sample: Sample) -> float:
    """Above all, the quality head must learn that short answers and code are sound, and what is off the topic."""
    if sample.fault:
        return 0.12 if sample.fault == "off_topic" else 0.03
    return 0.45 if sample.source.startswith(WRITTEN) else 0.09


def _figures(rated: Ratings, evidence: Evidence, head: Head) -> dict[str, float]:
    scores, ratings = evidence.scores(head), np.array([sample.rating for sample in rated.samples])
    if rated.pairs:
        wins = (scores[::2] - scores[1::2]) * (ratings[::2] - ratings[1::2]) > 0
        return {"pairs": len(wins), "accuracy": wins.mean()}
    if rated.name != fitting.PLANTED:
        return {"rows": len(scores), "Spearman": spearmanr(scores, ratings).statistic}
    right = np.array([named == s.fault for named, s in zip(evidence.reasons(scores), rated.samples, strict=True)])
    sound = ratings == 1
    return {
        "rows": len(scores),
        "AUC": roc_auc_score(sound, scores),
        "faults named": right[~sound].mean(),
        "sound with a reason": 1 - right[sound].mean(),
        "sound from 0.5 up": (scores[sound] >= 0.5).mean(),
    }
