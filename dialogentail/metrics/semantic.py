"""Semantic similarity and distance between a reply and its history (Dziri et al. 2019)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions, Row, part_names, parts
from dialogentail.metrics.dull import DEFAULT_PATTERNS, DullPatterns
from dialogentail.models.embedding import find_embedding
from dialogentail.models.fingerprint import identify
from dialogentail.models.transformer.pairs import recent_turns

HISTORY_WORDS = 512


class SemanticMetric(ABC):
    """The cosine of the two mean-pooled vectors, made worse for a dull reply unless `penalize_dull` is off."""

    name: str

    def __init__(self, options: MetricOptions, *, separator: str = " ", penalize_dull: bool = True) -> None:
        self.columns = tuple(part_names(self.name, options.last_turns))
        self._separator = separator
        self._embedding = find_embedding(options.embedding, options.device, options.fast)
        patterns = Path(options.dull_responses or DEFAULT_PATTERNS).expanduser()
        self._dull = DullPatterns(patterns) if penalize_dull else None
        self.settings = {**self._embedding.settings, "dull": identify(patterns) if penalize_dull else "none"}

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        scorable = [
            (index, column, self._separator.join(recent_turns(turns, HISTORY_WORDS)[0]), examples[index].response)
            for index, column, turns in parts(examples, self.columns)
        ]
        vectors = self._embedding.sentences(text for _, _, *texts in scorable for text in texts)
        penalties = {e.response: self._dull.penalty(e.response) for e in examples} if self._dull else {}
        for index, column, history, reply in scorable:
            if (similarity := cosine(vectors[history], vectors[reply])) is not None:
                rows[index][column] = self._value(similarity, penalties.get(reply, 0.0))
        return rows

    @abstractmethod
    def _value(self, similarity: float, penalty: float) -> float: ...


class Similarity(SemanticMetric):
    name = "semantic_similarity"

    def _value(self, similarity: float, penalty: float) -> float:
        return similarity * (1 - penalty)


class Distance(SemanticMetric):
    name = "semantic_distance"

    def _value(self, similarity: float, penalty: float) -> float:
        return (1 - similarity) * (1 + penalty)


class Cosine(Similarity):
    """With no penalty for a dull reply: the baseline that a judge should beat."""

    name = "cosine"

    def __init__(self, options: MetricOptions) -> None:
        super().__init__(options, penalize_dull=False)


def cosine(first: np.ndarray | None, second: np.ndarray | None) -> float | None:
    """None where either vector is missing or has no direction."""
    if first is None or second is None:
        return None
    first, second = first.astype(np.float64), second.astype(np.float64)
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return max(-1.0, min(float(first @ second) / lengths, 1.0)) if lengths > 0 else None
