"""A metric's scores as the rows that the 2019 toolkit's classes returned."""

import os
from collections.abc import Sequence

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.response_file import Sample, read_response_file
from dialogentail.metrics.base import Metric, MetricOptions, Row, Value
from dialogentail.metrics.semantic import SemanticMetric
from dialogentail.models.embedding import DEFAULT_EMBEDDING


class RowsOf2019:
    """Every row has ``i``, ``gen_type``, and a value for the joined history and for each of its turns."""

    def __init__(self, metric: Metric, column: str, key: str, *, with_deltas: bool) -> None:
        """`key` makes a row's key of ``context`` or ``Utt_-k``, and the value is the metric's `column`."""
        self._metric, self._column, self._key, self._with_deltas = metric, column, key, with_deltas

    def compute_metric(
        self, conversation_history: str | Sequence[str], actual_response: str, generated_response: str
    ) -> list[Row]:
        """The ground truth's row and the generated response's."""
        history = (conversation_history,) if isinstance(conversation_history, str) else tuple(conversation_history)
        return self._rows(0, Sample(history, actual_response, {"unknown": generated_response}))

    def compute_metric_for_file(self, response_file: StrPath, generator_methods: Sequence[str]) -> list[Row]:
        """For each sample, the ground truth's row and then one for each system."""
        samples = read_response_file(response_file, generator_methods)
        return [row for index, sample in enumerate(samples) for row in self._rows(index, sample)]

    def _rows(self, index: int, sample: Sample) -> list[Row]:
        history = tuple(map(Turn, sample.history))
        parts = {"context": history} | {f"Utt_-{back}": (history[-back],) for back in range(1, len(history) + 1)}
        keys = [self._key.format(part) for part in parts]
        responses = [("ground_truth", sample.ground_truth), *sample.responses.items()]
        scores = iter(self._metric.score([Example(turns, text) for _, text in responses for turns in parts.values()]))
        rows: list[Row] = []
        for system, _ in responses:
            rows.append({"i": index, "gen_type": system})
            rows[-1] |= {key: next(scores)[self._column] for key in keys}
            if self._with_deltas:
                rows[-1] |= {f"delta_{key}": _difference(rows[-1][key], rows[0][key]) for key in keys}
        return rows


class SemanticRowsOf2019(RowsOf2019):
    _metric_class: type[SemanticMetric]

    def __init__(
        self,
        embedding_method: StrPath = DEFAULT_EMBEDDING,
        separator: str = "[SEP]",
        boost_factor: bool = True,
        dull_responses_file: StrPath | None = None,
    ) -> None:
        """`embedding_method` is anything that ``--embedding`` takes; `boost_factor` marks dull replies down."""
        patterns = os.fspath(dull_responses_file) if dull_responses_file else None
        options = MetricOptions(embedding=os.fspath(embedding_method), dull_responses=patterns)
        metric = self._metric_class(options, separator=f" {separator} ", penalize_dull=boost_factor)
        super().__init__(metric, metric.name, "SS_{}", with_deltas=True)

    def compute_metric_for_file(
        self, response_file: StrPath, generator_methods: Sequence[str], cache_dir: StrPath | None = None
    ) -> list[Row]:
        """For each sample, the ground truth's row and then one for each system. `cache_dir` is accepted but unused."""
        return super().compute_metric_for_file(response_file, generator_methods)


def _difference(value: Value, truth: Value) -> float | None:
    return value - truth if isinstance(value, float) and isinstance(truth, float) else None
