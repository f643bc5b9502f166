"""Revision 1 of consistency: finds the earlier text that a reply contradicts, with an off-the-shelf NLI model.

Such a model calls almost any two unrelated statements a contradiction, so its verdict counts for more the closer
the two are in meaning. Each earlier text is compared with the reply twice, sentence by sentence and as a whole,
since the first finds one clash among many facts and the second keeps what the sentences say together.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dialogentail.dialogue import LABELS
from dialogentail.models.embedding import Embedding
from dialogentail.models.nli import NliModel
from dialogentail.text import sentences

TextPair = tuple[str, str]

# Fitted on the Dialogue NLI fit set: log-odds of a contradiction = the NLI model's + 12 * cosine - 13.
_COSINE_WEIGHT, _BIAS = 12.0, -13.0
_UNRELATED_BELOW = 0.2
_FEWEST_WORDS = 3
_MOST_STATEMENTS, _MOST_PAIRS = 40, 4
_FIRST_PERSON = re.compile(r"\b(?:i|me|my|mine|we|our)\b", re.IGNORECASE)


class _Comparison(NamedTuple):
    whole: TextPair
    related_sentences: list[TextPair]


class ContradictionFinder:
    def __init__(self, nli: NliModel, embedding: Embedding) -> None:
        self._nli, self._embedding = nli, embedding

    def chances(self, cases: Sequence[tuple[Sequence[str], str]]) -> list[list[float]]:
        """For each (earlier texts, reply), the chance that the reply contradicts each of those texts."""
        split = cache(statements)
        texts = {text for earlier, reply in cases if earlier for text in (*earlier, reply)}
        vectors = self._unit_vectors(part for text in texts for part in (*split(text), " ".join(split(text))))

        def cosine(pair: TextPair) -> float:
            first, second = (vectors.get(text) for text in pair)
            return 0.0 if first is None or second is None else float(first @ second)

        def compare(said: str, reply: str) -> _Comparison:
            pairs = product(_informative(split(said)), _informative(split(reply)))
            closest = sorted(pairs, key=cosine, reverse=True)[:_MOST_PAIRS]
            whole = " ".join(split(said)), " ".join(split(reply))
            return _Comparison(whole, [pair for pair in closest if cosine(pair) >= _UNRELATED_BELOW])

        comparisons = [[compare(said, reply) for said in earlier] for earlier, reply in cases]
        related = [each for case in comparisons for each in case if each.related_sentences]
        pairs = list(dict.fromkeys(pair for whole, by_sentence in related for pair in (whole, *by_sentence)))
        evidence = {
            pair: log_odds + _COSINE_WEIGHT * cosine(pair) + _BIAS
            for pair, log_odds in zip(pairs, self._log_odds(pairs), strict=True)
        }

        def chance(whole: TextPair, by_sentence: list[TextPair]) -> float:
            if not by_sentence:
                return 0.0
            return float(expit((evidence[whole] + max(evidence[pair] for pair in by_sentence)) / 2))

        return [[chance(*each) for each in case] for case in comparisons]

    def _unit_vectors(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        vectors = self._embedding.sentences(sorted(set(texts)))
        return {text: vector / np.linalg.norm(vector) for text, vector in vectors.items() if vector is not None}

    def _log_odds(self, pairs: Sequence[TextPair]) -> list[float]:
        if not pairs:
            return []
        probabilities = self._nli.predict([([said], reply) for said, reply in pairs]).astype(np.float64) + 1e-12
        # Divided by the sum, since in single precision the largest probability rounds to 1.
        log_odds: list[float] = logit(probabilities[:, LABELS.index("contradiction")] / probabilities.sum(1)).tolist()
        return log_odds


def statements(text: str) -> list[str]:
    """The sentences that may state something: a question does not, unless its speaker is in it."""
    stating = [each for each in sentences(text) if not each.endswith("?") or _FIRST_PERSON.search(each)]
    return stating[:_MOST_STATEMENTS]


def _informative(statements: Sequence[str]) -> list[str]:
    """Apart from their turn, the likes of "No." or "Oh, yes!" say nothing."""
    return [statement for statement in statements if len(statement.split()) >= _FEWEST_WORDS]
