"""The embedding metrics of Liu et al. (2016), which compare a reply's words with a reference's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions, Row
from dialogentail.metrics.semantic import cosine
from dialogentail.models.embedding import find_embedding


class WordLevelMetric(ABC):
    """The best score over the references; None if the reply, or every reference, has no known word."""

    columns: tuple[str]

    def __init__(self, options: MetricOptions) -> None:
        self._embedding = find_embedding(options.embedding, options.device, options.fast)
        self.settings = self._embedding.settings

    def score(self, examples: Sequence[Example]) -> list[Row]:
        words = self._embedding.words(text for e in examples if e.references for text in (e.response, *e.references))
        rows: list[Row] = []
        for example in examples:
            pairs = [(words[example.response], words[reference]) for reference in example.references]
            scores = (self._compare(reply, reference) for reply, reference in pairs if len(reply) and len(reference))
            rows.append({self.columns[0]: max((score for score in scores if score is not None), default=None)})
        return rows

    @abstractmethod
    def _compare(self, reply: np.ndarray, reference: np.ndarray) -> float | None:
        """Both have the shape (words, dimensions), with at least one word."""


class Average(WordLevelMetric):
    """The cosine of the two mean word vectors."""

    columns = ("average",)

    def _compare(self, reply: np.ndarray, reference: np.ndarray) -> float | None:
        return cosine(reply.mean(axis=0), reference.mean(axis=0))


class Greedy(WordLevelMetric):
    """Each word's best cosine in the other text, averaged over words and then over the two directions."""

    columns = ("greedy",)

    def _compare(self, reply: np.ndarray, reference: np.ndarray) -> float | None:
        cosines = (_directions(reply) @ _directions(reference).T).clip(-1, 1)
        return float(cosines.max(axis=1).mean() + cosines.max(axis=0).mean()) / 2


class Extrema(WordLevelMetric):
    """The cosine of the vectors that keep each dimension's value of largest magnitude."""

    columns = ("extrema",)

    def _compare(self, reply: np.ndarray, reference: np.ndarray) -> float | None:
        return cosine(_extrema(reply), _extrema(reference))


def _directions(words: np.ndarray) -> np.ndarray:
    directions: np.ndarray = words / np.linalg.norm(words, axis=1, keepdims=True)
    return directions


def _extrema(words: np.ndarray) -> np.ndarray:
    highest, lowest = words.max(axis=0), words.min(axis=0)
    extrema: np.ndarray = np.where(highest >= -lowest, highest, lowest)
    return extrema
