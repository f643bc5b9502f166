"""Builds the judge of `coherence` from public data. What is already in the folder is not computed again."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from dialogentail.io.files import write_text
from dialogentail.models.judge.folder import JUDGE, MULTILINGUAL, Features, HeadsFolder
from dialogentail.models.judge.heads import FOLDS
from dialogentail.models.judge.judge import REFUSED, Evidence
from training.coherence import fitting
from training.coherence.networks import ALL_FOLDS, Networks, TrainingData
from training.coherence.sources import (
    CHAT_CORPORA,
    FOREIGN_LOGS,
    HELD_OUT,
    PERMISSIVE_RATINGS,
    THRESHOLD_LOGS,
    Ratings,
    Sample,
    Sources,
)
from training.coherence.spoilers import Spoiler, plain_answers, plant_faults
from training.coherence.writer import WRITTEN
from training.steps import BuildFolder, Step

ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MULTILINGUAL_ENCODER = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
_LANGUAGES = (  # from its model card
    "ar bg ca cs da de el es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nl no pl pt ro ru "
    "sk sl sq sr sv th tr uk ur vi zh"
)

# Shown everything, a detector would learn the accidents of our planted faults.
_TOPIC = ("size", "prompt", "kinds", "similarity", "overlap")
_ENGLISH: Features = {
    "loop": ("loop",),
    "repeat": ("repeat", "prompt", "novelty"),
    "garbled": ("size", "garbled"),
    "forgot": ("size", "kinds", "voice", "forgot"),
    "no_answer": ("size", "prompt", "kinds", "substance", "novelty", "echo", "unsaid"),
    "stale": (*_TOPIC, "turn", "lag", "unsaid"),
    "drift": ("size", "prompt", "drift"),
    "off_topic": (*_TOPIC, "substance", "role"),
    REFUSED: ("length", "kinds", "refusal", "demurral"),
    "quality": (
        *(*_TOPIC, "substance", "novelty", "echo", "voice", "redundancy", "turn", "lag", "role"),
        *("repeat", "loop", "garbled", "closeness", "rating", "off_topic"),
    ),
}
# Only what is alike in every language: no list of English words, no punctuation, no word order.
_ANY_LANGUAGE: Features = {
    "loop": ("loop",),
    "repeat": ("repeat", "prompt"),
    "no_answer": ("length", "prompt", "kinds", "substance", "echo"),
    "stale": ("length", "prompt", "kinds", "similarity", "turn"),
    "off_topic": ("length", "relevance"),
    REFUSED: ("length", "kinds", "refusal"),
    "quality": ("length", "prompt", "kinds", "relevance", "off_topic"),
}

_ONE_CHAT_TURN_IN = 7
_ONE_ENGLISH_CHAT_IN = 8  # is read by the multilingual encoder too, which costs twice as much
_LONGEST_MULTILINGUAL = 2000  # characters of a reply or a prompt
_ALWAYS_SHARED = ("oasst1", "tulu", "mtrag")  # Long answers are few, and the chats in other languages have none.
_MOST_PASSAGES_OF_A_KIND = 300  # in a fold, for that encoder


class Workspace(BuildFolder):
    results = (JUDGE.name, "steps")


@dataclass(frozen=True)
class Build:
    work: Workspace
    device: str = "auto"
    seed: int = 0
    share: float = 1.0
    encoder: str = ENCODER
    multilingual_encoder: str = MULTILINGUAL_ENCODER

    @property
    def judge(self) -> HeadsFolder:
        return HeadsFolder(self.work.path / JUDGE.name, self.encoder, _ENGLISH)

    def run(self) -> None:
        steps = [
            *self.english.steps("English"),
            *self.multilingual.steps("other languages"),
            Step("try the judge on held-out data", self.work.path / "held_out.json", self._try),
        ]
        flags = f"--seed {self.seed} --share {self.share} --encoder {self.encoder}"
        self.work.run(steps, f"{flags} --multilingual_encoder {self.multilingual_encoder}", self.seed)

    @cached_property
    def english(self) -> Networks:
        return Networks(self.judge, self.work.path / "steps", self.device, self._english_data, self._rated_by_people)

    @cached_property
    def multilingual(self) -> Networks:
        languages = tuple(_LANGUAGES.split())
        folder = HeadsFolder(self.judge.path / MULTILINGUAL, self.multilingual_encoder, _ANY_LANGUAGE, languages)
        steps = self.work.path / "steps" / MULTILINGUAL
        return Networks(folder, steps, self.device, self._multilingual_data, self._rated_by_the_english_judge)

    # Data. A resumed run draws the same again.

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.share)

    @cached_property
    def _assistant_replies(self) -> list[Sample]:
        return self._sources.assistant_replies()

    def _english_data(self) -> TrainingData:
        turns = self._sources.turns()
        chat = [sample for sample in turns if sample.source in CHAT_CORPORA]
        sound = [*self._assistant_replies, *chat[::_ONE_CHAT_TURN_IN]]
        planted, kinds = [], []
        for fold in ALL_FOLDS:
            some = [sample for sample in sound if sample.fold == fold]
            samples, written = plant_faults(some, fold, self.seed)
            planted += Random(self.seed).sample(samples, len(samples) // 5) if fold == HELD_OUT else samples
            kinds += [] if fold == HELD_OUT else [dict(fitting.corpus_kinds(some)) | written]
        # Small talk answers a question with a pleasantry, and is sound all the same.
        asked = [s for at, s in enumerate(chat) if at % _ONE_CHAT_TURN_IN and "?" in s.exchange.prompt]
        planted += [s for at, s in enumerate(asked) if len(s.exchange.earlier) < 2 or at % 3 == 0]
        # The corpora's replies are among the turns already; those of logs, rated sets and our own writing are not.
        turns += [s for s in sound if s.source in PERMISSIVE_RATINGS or s.source.endswith("-train")]
        turns += [s for s in planted if s.source.startswith(WRITTEN) and not (s.fault or s.refuses)]
        return TrainingData(turns, kinds, planted, self._sources.logs(THRESHOLD_LOGS))

    def _multilingual_data(self) -> TrainingData:
        """Mostly English, as the encoder gives a translation nearly the same vector."""
        english, foreign = self.english.data, self._sources.logs(FOREIGN_LOGS)
        planted = [s for s in english.planted if _is_shared(s) and s.fault in (None, *_ANY_LANGUAGE)]
        for fold in range(FOLDS):
            some = [sample for sample in foreign if sample.fold == fold]
            spoiler = Spoiler(some, fold, self.seed)
            faults = (("off_topic", some[::2]), ("loop", some[::10]), ("repeat", some[::10]))
            planted += [*some, *filter(None, (spoiler.spoiled(s, fault) for fault, each in faults for s in each))]
            planted += plain_answers([s for s in self._assistant_replies if s.fold == fold], fold, self.seed)
        kinds = []
        for fold, passages in enumerate(english.kinds):
            known = dict(fitting.corpus_kinds([s for s in planted if s.fold == fold and fitting.is_real_and_sound(s)]))
            for kind in sorted(set(passages.values()) - {"garbled"}):
                texts = [text for text, its in passages.items() if its == kind]
                known |= dict.fromkeys(Random(self.seed).sample(texts, len(texts))[:_MOST_PASSAGES_OF_A_KIND], kind)
            kinds.append({text: kind for text, kind in known.items() if text.isascii()})
        return TrainingData([*filter(_is_shared, english.turns), *foreign], kinds, planted, english.real[::2])

    def _rated_by_people(self) -> list[Ratings]:
        return self._sources.ratings

    def _rated_by_the_english_judge(self) -> list[Ratings]:
        """So that a reply scores about the same in any language. A translation gets the score of its original."""
        samples = [s for s in self.multilingual.data.planted if s.source not in FOREIGN_LOGS and s.fold != HELD_OUT]
        samples = [s for s in samples if s.fault in (None, "off_topic")]
        originals, translations = self._sources.translations()
        chances = 1 / (1 + np.exp(-self.english.evidence([*samples, *originals]).logits))
        rows = zip([*samples, *translations], chances.tolist(), strict=True)
        return [Ratings(fitting.TAUGHT, [replace(sample, rating=chance) for sample, chance in rows])]

    def _try(self, path: Path) -> None:
        figures = {}
        for rated in self._sources.ratings:
            if samples := [sample for sample in rated.samples if sample.fold == HELD_OUT]:
                figures[rated.name] = _agreement(replace(rated, samples=samples), self.english.evidence(samples))
        for name, networks in (("planted", self.english), ("planted, multilingual", self.multilingual)):
            samples = [sample for sample in networks.data.planted if sample.fold == HELD_OUT]
            figures[name] = _faults_found(samples, networks.evidence(samples))
        write_text(path, json.dumps(figures, indent=2) + "\n")


def _is_shared(sample: Sample) -> bool:
    """Whole conversations are taken, since their turns share passages."""
    exchange = sample.exchange
    drawn = zlib.crc32((exchange.prompt, *exchange.earlier)[-1].encode()) % _ONE_ENGLISH_CHAT_IN
    is_short = max(len(exchange.reply), len(exchange.prompt)) <= _LONGEST_MULTILINGUAL
    is_drawn = drawn <= (sample.source == "dolly" or sample.source.startswith(WRITTEN))
    return is_short and (is_drawn or sample.source in _ALWAYS_SHARED)


def _agreement(rated: Ratings, evidence: Evidence) -> dict[str, float]:
    scores, ratings = evidence.scores(), np.array([sample.rating for sample in rated.samples])
    if rated.pairs:
        wins = (scores[::2] - scores[1::2]) * (ratings[::2] - ratings[1::2]) > 0
        return {"pairs": len(wins), "accuracy": wins.mean()}
    return {"rows": len(scores), "Spearman": spearmanr(scores, ratings).statistic}


def _faults_found(samples: Sequence[Sample], evidence: Evidence) -> dict[str, float]:
    scores, sound = evidence.scores(), np.array([not sample.fault for sample in samples])
    right = np.array([found.reason == s.fault for found, s in zip(evidence.verdicts(), samples, strict=True)])
    return {
        "rows": len(scores),
        "AUC": roc_auc_score(sound, scores),
        "faults named": right[~sound].mean(),
        "sound with a reason": 1 - right[sound].mean(),
        "sound from 0.5 up": (scores[sound] >= 0.5).mean(),
    }
