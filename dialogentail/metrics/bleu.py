"""Sentence BLEU (Papineni et al. 2002): the word-overlap baseline."""

from collections.abc import Mapping, Sequence

import sacrebleu

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions, Row


class Bleu:
    """What ``sacrebleu.sentence_bleu`` gives with its defaults, from 0 to 100, against all references at once."""

    columns = ("bleu",)
    settings: Mapping[str, str] = {"case": "mixed", "eff": "yes", "tok": "13a", "smooth": "exp"}

    def __init__(self, options: MetricOptions) -> None:
        self._bleu = sacrebleu.BLEU(effective_order=True)

    def score(self, examples: Sequence[Example]) -> list[Row]:
        return [{"bleu": self._score(example)} for example in examples]

    def _score(self, example: Example) -> float | None:
        references = [reference for reference in example.references if reference.strip()]
        if not references or not example.response.strip():
            return None
        # Rounding inside sacrebleu gives a perfect match 100.00000000000004.
        return min(self._bleu.sentence_score(example.response, references).score, 100.0)
