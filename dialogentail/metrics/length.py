"""Reply length: the baseline that any metric should beat."""

from collections.abc import Mapping, Sequence

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions, Row


class Length:
    """The number of white-space-separated words in the response."""

    columns = ("length",)
    settings: Mapping[str, str] = {"tokens": "whitespace"}

    def __init__(self, options: MetricOptions) -> None:
        pass

    def score(self, examples: Sequence[Example]) -> list[Row]:
        return [{"length": len(example.response.split()) or None} for example in examples]
