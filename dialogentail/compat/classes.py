"""The 2019 toolkit's four metric classes, whose rows hold ``context_label``, ``SS_Utt_-1``, and so on."""

import os
from collections.abc import Sequence

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.response_file import Sample, read_response_file
from dialogentail.metrics.base import Metric, MetricOptions, Row, Value
from dialogentail.metrics.entailment import Entailment
from dialogentail.metrics.semantic import Distance, SemanticMetric, Similarity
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


class BertCoherence(RowsOf2019):
    """Labels from an NLI checkpoint.

    `bert_model` names the tokenizer of a folder that holds none. `batch_size` is accepted but unused: batches are
    sized by their tokens.
    """

    def __init__(
        self,
        model_dir: StrPath,
        separator: str = " ",
        bert_model: str = "bert-base-uncased",
        max_seq_length: int = 128,
        batch_size: int = 16,
    ) -> None:
        options = MetricOptions(entailment_model=os.fspath(model_dir), max_length=max_seq_length)
        # Left at its default, the tokenizer is told by the size of the vocabulary.
        tokenizer = None if bert_model == "bert-base-uncased" else bert_model
        metric = Entailment(options, separator=separator, fallback_tokenizer=tokenizer)
        super().__init__(metric, "entailment_label", "{}_label", with_deltas=False)


class ESIMCoherence(RowsOf2019):
    """Labels from an AllenNLP ESIM archive."""

    def __init__(self, model_archive: StrPath) -> None:
        metric = Entailment(MetricOptions(esim_model=os.fspath(model_archive)))
        super().__init__(metric, "entailment_label", "{}_label", with_deltas=False)


class SemanticSimilarity(SemanticRowsOf2019):
    """Rows hold ``SS_context``, ``SS_Utt_-1``, and so on, and each one's ``delta_`` from the ground truth."""

    _metric_class = Similarity


class SemanticDistance(SemanticRowsOf2019):
    """Rows hold ``SS_context``, ``SS_Utt_-1``, and so on, and each one's ``delta_`` from the ground truth."""

    _metric_class = Distance


def _difference(value: Value, truth: Value) -> float | None:
    return value - truth if isinstance(value, float) and isinstance(truth, float) else None
