"""ROUGE-L (Lin 2004): word overlap by longest common subsequence."""

from collections.abc import Mapping, Sequence

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.metrics.base import MetricOptions, Row
from dialogentail.scorers.rouge.scorer import LCS, Scorer
from dialogentail.scorers.rouge.settings import Settings


class RougeL:
    """ROUGE-1.5.5's F from 0 to 1, without stemming, against the reference that gives the highest."""

    columns = ("rouge_l",)
    settings: Mapping[str, str] = {"tok": "rouge-1.5.5", "stem": "no", "refs": "best-f"}

    def __init__(self, options: MetricOptions) -> None:
        self._scorer = Scorer(Settings())

    def score(self, examples: Sequence[Example]) -> list[Row]:
        return [{"rouge_l": self._score(example)} for example in examples]

    def _score(self, example: Example) -> float | None:
        try:
            response, *references = map(self._scorer.prepare, (example.response, *example.references))
        except InputError:  # past the limit on tokens
            return None
        if not response.sentences:
            return None
        scores = (self._scorer.compare(response, [text])[LCS].f for text in references if text.sentences)
        return max(scores, default=None)
