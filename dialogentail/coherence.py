"""The 2019 toolkit's entailment classes. Their rows hold ``context_label``, ``Utt_-1_label``, and so on."""

import os

from dialogentail.compat.rows import RowsOf2019
from dialogentail.formats.files import StrPath
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.entailment import Entailment

__all__ = ["BertCoherence", "ESIMCoherence"]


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
