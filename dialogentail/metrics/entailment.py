"""The paper's metric: does the history entail the reply? (Dziri et al. 2019)"""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from dialogentail.dialogue import LABELS, Example
from dialogentail.errors import InputError
from dialogentail.metrics.base import MetricOptions, Row, part_names, parts
from dialogentail.models.fingerprint import precision_setting
from dialogentail.models.judge.folder import SMALL_JUDGE, JudgeFolder, holds_judge, read_judge
from dialogentail.models.transformer.checkpoint import find_checkpoint

if TYPE_CHECKING:
    from dialogentail.models.nli import NliModel

logger = logging.getLogger(__name__)

_SUFFIXES = ("", "_neutral", "_contradiction", "_label")


class Entailment:
    """The three probabilities and the label, with the history as premise and the reply as hypothesis.

    ``entailment_truncated`` is 1 where the pair was too long for the model and lost its oldest history.
    """

    def __init__(self, options: MetricOptions, *, separator: str = " ", fallback_tokenizer: str | None = None) -> None:
        self._parts = part_names("entailment", options.last_turns)
        self.columns = (*(part + suffix for part in self._parts for suffix in _SUFFIXES), "entailment_truncated")
        self._source: _Esim | _Transformer | _JudgesHead
        if options.esim_model and not options.entailment_model:
            self._source = _Esim(options.esim_model, options)
        elif options.entailment_model and not holds_judge(options.entailment_model):
            self._source = _Transformer(options.entailment_model, options, separator, fallback_tokenizer)
        else:
            self._source = _JudgesHead(options)
        self.settings = self._source.settings
        if not isinstance(self._source, _JudgesHead):
            self.terms = None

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


def by_esim(options: MetricOptions) -> Entailment:
    """`Entailment` by the ESIM archive, even where a transformer is named too."""
    if not options.esim_model:
        raise InputError("entailment_esim needs an ESIM archive", remedy="Name one with --esim_model")
    return Entailment(replace(options, entailment_model=None))


class _JudgesHead:
    """A small judge's second head, which learned InferConvAI's three labels."""

    def __init__(self, options: MetricOptions) -> None:
        if options.max_length or (options.label_order and not options.consistency_model):
            cause = "--max_length and --label_order do not apply to a judge's entailment head"
            raise InputError(cause, remedy="Leave them out, or name a checkpoint with --bert_dir")
        self._folder, self._options = _judge_with_labels(options), options
        self.settings: dict[str, str | int] = {**self._folder.settings, **precision_setting(options.fast)}

    @cached_property
    def model(self) -> "NliModel":
        from dialogentail.models.judge.ensemble import Ensemble

        return Ensemble(self._folder, self._options.device, self._options.fast)


def _judge_with_labels(options: MetricOptions) -> JudgeFolder:
    """A user's own judge comes before the one that ships, whose terms they may have built it to avoid."""
    folder = read_judge(options.entailment_model or options.coherence_model or SMALL_JUDGE)
    if isinstance(folder, JudgeFolder) and set(LABELS) <= set(folder.outputs):
        return folder
    if options.entailment_model:
        remedy = "Name the coherence folder that training/judge.sh wrote, or an NLI checkpoint"
        raise InputError("is a judge with no entailment head", remedy=remedy, path=folder.path)
    logger.info("%s has no entailment head, so entailment comes from the judge that ships.", folder.path)
    return JudgeFolder.read(SMALL_JUDGE)


class _Transformer:
    def __init__(self, name: str, options: MetricOptions, separator: str, fallback_tokenizer: str | None) -> None:
        self._options, self._separator, self._fallback_tokenizer = options, separator, fallback_tokenizer
        self._checkpoint = find_checkpoint(name)
        self.settings: dict[str, str | int] = {"model": self._checkpoint.identity, **precision_setting(options.fast)}
        if options.label_order:
            self.settings["label_order"] = ",".join(options.label_order)
        if options.max_length:
            self.settings["max_length"] = options.max_length

    @cached_property
    def model(self) -> "NliModel":
        from dialogentail.models.transformer.nli import TransformerNli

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
        from dialogentail.models.allennlp.esim import EsimClassifier

        return EsimClassifier(self._archive, self._options.elmo_options, self._options.device)
