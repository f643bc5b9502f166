"""Rebuilds both shipped judges from public data. A step whose file is already in the work folder is not run again."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
import torch
from scipy.special import expit

from dialogentail.errors import InputError
from dialogentail.formats.files import write_text
from dialogentail.models.checkpoint import find_checkpoint
from dialogentail.models.judge.differences import Tensors, save_differences
from dialogentail.models.judge.folder import Base, JudgeFolder
from dialogentail.models.judge.panel import Panel
from dialogentail.models.transformer_embedder import TransformerEmbedder
from dialogentail.train.judge.candidates import STUDENT_MIX, TEACHER_MIX, Candidates, with_scores
from dialogentail.train.judge.generation import Writer
from dialogentail.train.judge.lessons import Lesson, read_lessons, write_lessons
from dialogentail.train.judge.lookalikes import Lookalikes
from dialogentail.train.judge.sources import Sources, exchanges, rated_lessons
from dialogentail.train.judge.student import OUTPUTS, entailment_lessons, train_student
from dialogentail.train.judge.teacher import train_teacher

logger = logging.getLogger(__name__)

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
    work: Path
    device: torch.device
    seed: int = 0
    permissive_only: bool = False
    share: float = 1.0

    def run(self) -> None:
        self._claim_folder()
        self.draw_lessons()
        self.write_replies()
        for index in range(len(TEACHERS)):
            self.train_teacher(index)
        self.large.write_description()
        self.label()
        self.synthesize()
        self.distil()

    @property
    def large(self) -> JudgeFolder:
        return JudgeFolder(self.work / "coherence_large", TEACHERS, ("coherence",))

    @property
    def small(self) -> JudgeFolder:
        return JudgeFolder(self.work / "coherence", (STUDENT,), OUTPUTS)

    def draw_lessons(self) -> None:
        if self._file("drawn").exists():
            return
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
        for stage, (file, wrong_each, mix) in enumerate([("teacher", 2, TEACHER_MIX), ("drawn", 3, STUDENT_MIX)]):
            lessons: list[Lesson] = []
            for name, drawer in drawers.items():
                lessons += drawer.draw(self._scaled(_HISTORIES[name][stage]), wrong_each, mix)
            write_lessons(self._file(file), lessons)

    def write_replies(self) -> None:
        def written() -> list[Lesson]:
            histories = [lesson.history for lesson in self._read("drawn") if lesson.kind == "true"]
            histories = Random(self.seed).sample(histories, min(self._scaled(_WRITTEN_REPLIES), len(histories)))
            replies = self._writer.chat_replies(histories)
            return [
                Lesson(history, reply, "written") for history, reply in zip(histories, replies, strict=True) if reply
            ]

        self._make_lessons("written", written)

    def train_teacher(self, index: int) -> None:
        self._make_weights(
            self.large.weights(index),
            lambda: train_teacher(TEACHERS[index], self._read("teacher"), *self._rated, self.device, self.seed),
        )

    def label(self) -> None:
        def labelled() -> list[Lesson]:
            lessons = self._read("drawn") + self._read("written")
            panel = Panel(self.large, str(self.device), fast=self.device.type == "cuda")
            logits, _ = panel.logits([(lesson.history, lesson.reply) for lesson in lessons])
            return with_scores(lessons, expit(logits[:, 0]))

        self._make_lessons("labelled", labelled)

    def synthesize(self) -> None:
        def synthesized() -> list[Lesson]:
            dialogues = [dialogue for corpus in self._sources.training.values() for dialogue in corpus]
            count = self._scaled(_ENTAILMENT_PAIRS)
            return entailment_lessons(dialogues, count, self.seed, multinli=not self.permissive_only)

        self._make_lessons("entailment", synthesized)

    def distil(self) -> None:
        def distilled() -> Tensors:
            lessons = self._read("labelled") + self._read("entailment")
            return train_student(STUDENT, lessons, *self._rated, self.device, self.seed)

        self._make_weights(self.small.weights(0), distilled)
        self.small.write_description()

    def _claim_folder(self) -> None:
        """Above all, a permissive build must never go on from the steps of an unrestricted one."""
        settings = f"--seed {self.seed} --share {self.share}" + " --permissive_only" * self.permissive_only
        note = self.work / "settings.txt"
        if note.exists() and (earlier := note.read_text(encoding="utf-8")) != settings:
            remedy = "Give those flags to go on with it, or another --output_dir"
            raise InputError(f"holds a build made with {earlier}", remedy=remedy, path=self.work)
        write_text(note, settings)

    @cached_property
    def _sources(self) -> Sources:
        return Sources(permissive_only=self.permissive_only, share=self.share)

    @property
    def _writer(self) -> Writer:
        return Writer(self.device, self.seed)

    @cached_property
    def _rated(self) -> tuple[list[Lesson], list[Lesson]]:
        training, held_out = rated_lessons()
        # The rated sets state no terms, and most of their text is DailyDialog's.
        return [] if self.permissive_only else training, held_out

    def _unit_vectors(self, embedder: TransformerEmbedder, texts: list[str]) -> torch.Tensor:
        vectors = embedder.embed_sentences(texts)
        nothing = np.zeros_like(next(vector for vector in vectors if vector is not None))
        stacked = np.stack([nothing if vector is None else vector for vector in vectors])
        return torch.nn.functional.normalize(torch.from_numpy(stacked).to(self.device))

    def _scaled(self, count: int) -> int:
        return max(round(count * self.share), 1)

    def _file(self, name: str) -> Path:
        return self.work / "lessons" / f"{name}.json.gz"

    def _read(self, name: str) -> list[Lesson]:
        return read_lessons(self._file(name))

    def _make_lessons(self, name: str, make: Callable[[], list[Lesson]]) -> None:
        if not self._file(name).exists():
            write_lessons(self._file(name), lessons := make())
            logger.info("%s: %d lessons", name, len(lessons))

    def _make_weights(self, path: Path, make: Callable[[], Tensors]) -> None:
        if not path.exists():
            save_differences(make(), path)
