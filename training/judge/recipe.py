"""Rebuilds both shipped judges from public data. A step whose file is already in the workspace is not run again."""

import gzip
import json
import logging
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from scipy.special import expit

from dialogentail.io.files import atomic_path
from dialogentail.models.judge.differences import save_differences
from dialogentail.models.judge.ensemble import Ensemble
from dialogentail.models.judge.folder import Base, JudgeFolder
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.embedder import TransformerEmbedder
from dialogentail.train.judge.data import TrainingExample, with_scores
from training.judge.candidates import STUDENT_MIX, TEACHER_MIX, Candidates, Lookalikes
from training.judge.distillation import OUTPUTS, entailment_examples, train_student, train_teacher
from training.judge.generation import Writer
from training.judge.sources import Sources, exchanges, rated_examples
from training.steps import BuildFolder, Step

logger = logging.getLogger(__name__)

_EXAMPLES_FOLDER = "lessons"  # Part of the format: builds that are under way hold this name.


class Workspace(BuildFolder):
    results = ("coherence", "coherence_large", _EXAMPLES_FOLDER)

    @property
    def small_judge(self) -> Path:
        return self.path / "coherence"

    @property
    def large_judge(self) -> Path:
        return self.path / "coherence_large"

    def examples_file(self, name: str) -> Path:
        return self.path / _EXAMPLES_FOLDER / f"{name}.json.gz"

    def read(self, name: str) -> list[TrainingExample]:
        with gzip.open(self.examples_file(name), "rt", encoding="utf-8") as stream:
            return [TrainingExample(tuple(history), *rest) for history, *rest in json.load(stream)]


def _write(path: Path, examples: list[TrainingExample]) -> None:
    with atomic_path(path) as scratch, gzip.open(scratch, "wt", encoding="utf-8", compresslevel=1) as stream:
        stream.write(json.dumps(examples))
    logger.info("Wrote %s examples to %s.", f"{len(examples):,}", path)


TEACHERS = (
    Base("FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59", layers=24),
    Base("cross-encoder/nli-deberta-v3-base@6c749ce3425cd33b46d187e45b92bbf96ee12ec7", layers=12),
)
STUDENT = Base("sentence-transformers/all-MiniLM-L12-v2@a50ef00143b4d5391434df20ae11632588ac25be", layers=9)
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

# Histories drawn from each corpus, for the large judge and for the small one.
_HISTORIES = {
    "convai2": (16_000, 30_000),
    "topical-chat": (22_000, 35_000),
    "dailydialog": (14_000, 24_000),
    "empathetic": (15_000, 30_000),
    "dailydialog-pp": (32_000, 40_000),
    "assistant": (5_000, 14_000),
}
_ASSISTANT_DIALOGUES, _WRITTEN_REPLIES, _ENTAILMENT_PAIRS = 15_000, 30_000, 150_000


@dataclass(frozen=True)
class Build:
    work: Workspace
    device: torch.device
    seed: int = 0
    permissive_only: bool = False
    share: float = 1.0

    @property
    def large(self) -> JudgeFolder:
        return JudgeFolder(self.work.large_judge, TEACHERS, ("coherence",))

    @property
    def small(self) -> JudgeFolder:
        return JudgeFolder(self.work.small_judge, (STUDENT,), OUTPUTS)

    def run(self) -> None:
        examples = self.work.examples_file
        steps = [
            Step("draw true and wrong replies", examples("drawn"), self._draw_examples),
            Step("have a language model write replies", examples("written"), self._write_replies),
            *(
                Step(f"train {base.name}", self.large.weights(index), partial(self._train_teacher, base))
                for index, base in enumerate(TEACHERS)
            ),
            Step("score the replies with the large judge", examples("labelled"), self._label),
            Step("synthesize entailment pairs", examples("entailment"), self._synthesize),
            Step("distil the small judge", self.small.weights(0), self._distil),
        ]
        flags = f"--seed {self.seed} --share {self.share}" + " --permissive_only" * self.permissive_only
        self.work.run(steps, flags, self.seed)
        self.large.write_description()
        self.small.write_description()

    def _draw_examples(self, path: Path) -> None:
        corpora = self._sources.training_exchanges()
        corpora["assistant"] = exchanges(self._writer.assistant_dialogues(self._scaled(_ASSISTANT_DIALOGUES)))
        embedder = TransformerEmbedder(find_checkpoint(EMBEDDER), str(self.device))
        drawers = {}
        for name, corpus in corpora.items():
            if not corpus:  # A small share may leave nothing of it.
                continue
            last_turns = self._unit_vectors(embedder, [exchange.history[-1] for exchange in corpus])
            replies = self._unit_vectors(embedder, [exchange.truths[0] for exchange in corpus])
            drawers[name] = Candidates(corpus, Lookalikes(corpus, last_turns, replies), Random(f"{self.seed} {name}"))
        stages = [(self.work.examples_file("teacher"), 2, TEACHER_MIX), (path, 3, STUDENT_MIX)]
        for stage, (file, wrong_each, mix) in enumerate(stages):
            examples: list[TrainingExample] = []
            for name, drawer in drawers.items():
                examples += drawer.draw(self._scaled(_HISTORIES[name][stage]), wrong_each, mix)
            _write(file, examples)

    def _write_replies(self, path: Path) -> None:
        histories = [example.history for example in self.work.read("drawn") if example.kind == "true"]
        histories = Random(self.seed).sample(histories, min(self._scaled(_WRITTEN_REPLIES), len(histories)))
        written = zip(histories, self._writer.chat_replies(histories), strict=True)
        _write(path, [TrainingExample(history, reply, "written") for history, reply in written if reply])

    def _train_teacher(self, base: Base, path: Path) -> None:
        weights = train_teacher(base, self.work.read("teacher"), *self._rated, self.device, self.seed)
        save_differences(weights, path)

    def _label(self, path: Path) -> None:
        examples = self.work.read("drawn") + self.work.read("written")
        ensemble = Ensemble(self.large, str(self.device), fast=self.device.type == "cuda")
        logits, _ = ensemble.logits([(example.history, example.reply) for example in examples])
        _write(path, with_scores(examples, expit(logits[:, 0])))

    def _synthesize(self, path: Path) -> None:
        dialogues = [dialogue for corpus in self._sources.training.values() for dialogue in corpus]
        count = self._scaled(_ENTAILMENT_PAIRS)
        _write(path, entailment_examples(dialogues, count, self.seed, multinli=not self.permissive_only))

    def _distil(self, path: Path) -> None:
        examples = self.work.read("labelled") + self.work.read("entailment")
        save_differences(train_student(STUDENT, examples, *self._rated, self.device, self.seed), path)

    @cached_property
    def _sources(self) -> Sources:
        return Sources(permissive_only=self.permissive_only, share=self.share)

    @property
    def _writer(self) -> Writer:
        return Writer(self.device, self.seed)

    @cached_property
    def _rated(self) -> tuple[list[TrainingExample], list[TrainingExample]]:
        training, held_out = rated_examples(self.share)
        # The rated sets state no terms, and most of their text is DailyDialog's.
        return [] if self.permissive_only else training, held_out

    def _unit_vectors(self, embedder: TransformerEmbedder, texts: list[str]) -> torch.Tensor:
        vectors = embedder.embed_sentences(texts)
        nothing = np.zeros_like(next(vector for vector in vectors if vector is not None))
        stacked = np.stack([nothing if vector is None else vector for vector in vectors])
        return torch.nn.functional.normalize(torch.from_numpy(stacked).to(self.device))

    def _scaled(self, count: int) -> int:
        return max(round(count * self.share), 1)
