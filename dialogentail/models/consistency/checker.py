"""An NLI cross-encoder, tuned to tell whether a passage of a reply contradicts an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.consistency.folder import ConsistencyFolder
from dialogentail.models.consistency.passages import PassagePair, sentences_as_written
from dialogentail.models.judge.differences import add_differences
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.loading import load_classifier
from dialogentail.models.transformer.nli import label_columns
from dialogentail.models.transformer.pairs import PairTokenizer

_MAX_TOKENS = 320  # Four passages of the usual length take about half of this.


class Finding(NamedTuple):
    chance: float
    pair: PassagePair


class PairClassifier:
    """An NLI checkpoint, and how training and scoring both read a pair with it."""

    def __init__(self, base: str) -> None:
        checkpoint = find_checkpoint(base)
        pretrained = load_classifier(checkpoint)
        self.model = pretrained.model
        self.encode = PairTokenizer(pretrained.tokenizer, min(_MAX_TOKENS, pretrained.max_length)).encode
        names = [str(name) for _, name in sorted((self.model.config.id2label or {}).items())]
        self._columns = dict(zip(LABELS, label_columns(names, None, checkpoint), strict=True))

    def log_odds(self, logits: torch.Tensor) -> torch.Tensor:
        """(pairs, labels) to (pairs,): contradiction against the other two."""
        entailment, neutral, contradiction = (logits[:, self._columns[label]] for label in LABELS)
        return contradiction - torch.logaddexp(entailment, neutral)


class Checker:
    def __init__(self, folder: ConsistencyFolder, device: str = "auto", fast: bool = False) -> None:
        self._classifier, self._biases = PairClassifier(folder.base), folder.biases
        try:
            add_differences(self._classifier.model, load_file(folder.weights))
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            remedy = "Copy the model's folder again, whole"
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=folder.weights) from error
        self._encoder = Encoder(self._classifier.model, device, fast)

    def likeliest(self, groups: Sequence[Sequence[PassagePair]]) -> list[Finding | None]:
        """The likeliest contradiction in each group of pairs, or None for an empty group.

        The biases set each source's rate of false alarms. They have no say in which pair is blamed, since a reply
        that defies the request can make any pair that carries the request look somewhat at fault.
        """
        if not (pairs := [pair for group in groups for pair in group]):
            return [None] * len(groups)
        logits = self._encoder.logits(self._classifier.encode([pair.texts for pair in pairs]))
        biases = torch.tensor([self._biases.get(pair.earlier.source, 0.0) for pair in pairs])
        log_odds = self._classifier.log_odds(torch.from_numpy(logits).double())
        sizes = [len(group) for group in groups]
        return [
            Finding(float(chances.max()), group[int(evidence.argmax())]) if group else None
            for group, evidence, chances in zip(
                groups, log_odds.split(sizes), (log_odds + biases).sigmoid().split(sizes), strict=True
            )
        ]

    def quotes(self, contradictions: Sequence[PassagePair]) -> list[str]:
        """The sentence of each reply that is a contradiction by itself or, if none is, the whole passage."""
        split = [sentences_as_written(pair.reply) for pair in contradictions]
        groups = [
            [replace(pair, reply=sentence) for sentence in sentences if len(sentences) > 1]
            for pair, sentences in zip(contradictions, split, strict=True)
        ]
        return [
            alone.pair.reply if alone and alone.chance > 0.5 else pair.reply
            for pair, alone in zip(contradictions, self.likeliest(groups), strict=True)
        ]
