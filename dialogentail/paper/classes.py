"""The 2019 toolkit's four metric classes, whose rows hold ``context_label``, ``SS_Utt_-1``, and so on."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.logs.response_file import Sample, read_response_file
from dialogentail.metrics.base import Metric, MetricOptions, Row, Value
from dialogentail.metrics.entailment import Entailment
from dialogentail.metrics.semantic import Distance, SemanticMetric, Similarity
from dialogentail.models.embedding import DEFAULT_EMBEDDING
from dialogentail.scores import CHUNK_SIZE


class RowsOf2019:
    """Every row has ``i``, ``gen_type``, and a value for the joined history and for each of its turns."""

    def __init__(
        self, metric: Metric, column: str, key: str, *, with_deltas: bool, batch_size: int = CHUNK_SIZE
    ) -> None:
        """`key` makes a row's key of ``context`` or ``Utt_-k``, and the value is the metric's `column`."""
        self._metric, self._column, self._key, self._with_deltas = metric, column, key, with_deltas
        self._batch_size = batch_size

    def compute_metric(
        self, conversation_history: str | Sequence[str], actual_response: str, generated_response: str
    ) -> list[Row]:
        """The ground truth's row and the generated response's."""
        history = (conversation_history,) if isinstance(conversation_history, str) else tuple(conversation_history)
        sample = Sample(history, actual_response, {"unknown": generated_response})
        return self._rows(0, sample, self._scores([sample]))

    def compute_metric_for_file(self, response_file: StrPath, generator_methods: Sequence[str]) -> list[Row]:
        """For each sample, the ground truth's row and then one for each system."""
        samples = list(read_response_file(response_file, generator_methods))
        scores = self._scores(samples)
        return [row for index, sample in enumerate(samples) for row in self._rows(index, sample, scores)]

    def _scores(self, samples: Sequence[Sample]) -> Iterator[Row]:
        """Of each response against each part of its history, in the order in which `_rows` takes them."""
        examples = (
            Example(turns, text) for each in samples for _, text in _responses(each) for turns in _parts(each).values()
        )
        while batch := list(islice(examples, self._batch_size)):
            yield from self._metric.score(batch)

    def _rows(self, index: int, sample: Sample, scores: Iterator[Row]) -> list[Row]:
        keys = [self._key.format(part) for part in _parts(sample)]
        rows: list[Row] = []
        for system, _ in _responses(sample):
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

    `bert_model` names the tokenizer of a folder that holds none. A batch holds at most `batch_size` pairs, and
    fewer if they are long.
    """

    def __init__(
        self,
        model_dir: StrPath,
        separator: str = " ",
        bert_model: str = "bert-base-uncased",
        max_seq_length: int = 128,
        batch_size: int = 16,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"batch_size must be 1 or more, not {batch_size!r}")
        options = MetricOptions(entailment_model=os.fspath(model_dir), max_length=max_seq_length)
        # Left at its default, the tokenizer is told by the size of the vocabulary.
        tokenizer = None if bert_model == "bert-base-uncased" else bert_model
        metric = Entailment(options, separator=separator, fallback_tokenizer=tokenizer)
        super().__init__(metric, "entailment_label", "{}_label", with_deltas=False, batch_size=batch_size)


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


def _responses(sample: Sample) -> list[tuple[str, str]]:
    return [("ground_truth", sample.ground_truth), *sample.responses.items()]


def _parts(sample: Sample) -> dict[str, tuple[Turn, ...]]:
    history = tuple(map(Turn, sample.history))
    return {"context": history} | {f"Utt_-{back}": (history[-back],) for back in range(1, len(history) + 1)}


def _difference(value: Value, truth: Value) -> float | None:
    return value - truth if isinstance(value, float) and isinstance(truth, float) else None
