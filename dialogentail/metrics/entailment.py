"""The paper's metric: does the history entail the reply? (Dziri et al. 2019)"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from dialogentail.dialogue import LABELS, Example
from dialogentail.metrics.base import MetricOptions, Row
from dialogentail.metrics.turns import part_names, parts
from dialogentail.models.checkpoint import find_checkpoint

if TYPE_CHECKING:
    from dialogentail.models.nli import NliModel

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"

_SUFFIXES = ("", "_neutral", "_contradiction", "_label")


class Entailment:
    """The three probabilities and the label, with the history as premise and the reply as hypothesis.

    ``entailment_truncated`` is 1 where the pair was too long for the model and lost its oldest history.
    """

    def __init__(self, options: MetricOptions, *, separator: str = " ", fallback_tokenizer: str | None = None) -> None:
        self._parts = part_names("entailment", options.last_turns)
        self.columns = (*(part + suffix for part in self._parts for suffix in _SUFFIXES), "entailment_truncated")
        self._source = (
            _Esim(options.esim_model, options)
            if options.esim_model
            else _Transformer(options, separator, fallback_tokenizer)
        )
        self.settings = self._source.settings

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        if not (scorable := list(parts(examples, self._parts))):
            return rows
        pairs = [(turns, examples[index].response) for index, _, turns in scorable]
        probabilities, cuts = self._source.model.predict_with_cuts(pairs)
        for (index, part, _), three, was_cut in zip(scorable, probabilities.tolist(), cuts, strict=True):
            if math.isfinite(sum(three)):
                values = (*three, LABELS[three.index(max(three))])
                rows[index].update(zip((part + suffix for suffix in _SUFFIXES), values, strict=True))
                if part == "entailment":
                    rows[index]["entailment_truncated"] = int(was_cut)
        return rows


class _Transformer:
    def __init__(self, options: MetricOptions, separator: str, fallback_tokenizer: str | None) -> None:
        self._options, self._separator, self._fallback_tokenizer = options, separator, fallback_tokenizer
        self._checkpoint = find_checkpoint(options.entailment_model or DEFAULT_MODEL)
        self.settings: dict[str, str | int] = {"model": self._checkpoint.identity}
        if options.fast:
            self.settings["precision"] = "fast"
        if options.label_order:
            self.settings["label_order"] = ",".join(options.label_order)
        if options.max_length:
            self.settings["max_length"] = options.max_length

    @cached_property
    def model(self) -> "NliModel":
        from dialogentail.models.transformer_nli import TransformerNli

        return TransformerNli(
            self._checkpoint,
            label_order=self._options.label_order,
            max_length=self._options.max_length,
            separator=self._separator,
            fallback_tokenizer=self._fallback_tokenizer,
            device=self._options.device,
            fast=self._options.fast,
        )


class _Esim:
    def __init__(self, archive: str, options: MetricOptions) -> None:
        from dialogentail.models.allennlp.archive import archive_identity

        self._archive, self._options = archive, options
        self.settings: dict[str, str | int] = {"esim": archive_identity(archive, options.elmo_options)}

    @cached_property
    def model(self) -> "NliModel":
        from dialogentail.models.esim import EsimClassifier

        return EsimClassifier(self._archive, self._options.elmo_options, self._options.device)
