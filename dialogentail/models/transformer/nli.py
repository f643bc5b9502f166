"""Entailment by a Hugging Face sequence classifier."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.nli import Pair
from dialogentail.models.transformer.batching import prepared_ahead
from dialogentail.models.transformer.checkpoint import Checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.loading import load_classifier
from dialogentail.models.transformer.pairs import PairTokenizer

logger = logging.getLogger(__name__)

_LABEL_BY_STEM = {"entail": "entailment", "neutral": "neutral", "contradict": "contradiction"}


class TransformerNli:
    """An `NliModel` whose premise is the history's turns, joined by `separator`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        *,
        label_order: Sequence[str] | None = None,
        max_length: int | None = None,
        separator: str = " ",
        fallback_tokenizer: str | None = None,
        device: str = "auto",
        fast: bool = False,
    ) -> None:
        pretrained = load_classifier(checkpoint, fallback_tokenizer=fallback_tokenizer)
        names = pretrained.model.config.id2label or {}
        self._columns = label_columns([str(name) for _, name in sorted(names.items())], label_order, checkpoint)
        if pretrained.model.config.is_encoder_decoder:
            # BART and T5 find a pair's end by counting </s>, so one that the text holds has to stay text.
            pretrained.tokenizer.split_special_tokens = True
        limit = pretrained.max_length
        if max_length and max_length > limit:
            logger.info("%s reads at most %d tokens, not the %d asked for.", checkpoint.source, limit, max_length)
        self._tokenizer = PairTokenizer(pretrained.tokenizer, min(max_length or limit, limit), separator)
        self._encoder = Encoder(pretrained.model, device, fast)

    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        return self.predict_with_cuts(pairs)[0]

    def predict_with_cuts(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        logits = [self._encoder.logits([])]
        truncated: list[bool] = []
        for sequences in prepared_ahead(self._tokenizer.encode, pairs):
            logits.append(self._encoder.logits(sequences))
            truncated += (sequence.truncated for sequence in sequences)
        return torch.from_numpy(np.concatenate(logits)[:, self._columns]).softmax(-1).numpy(), truncated


def label_columns(names: Sequence[str], label_order: Sequence[str] | None, checkpoint: Checkpoint) -> list[int]:
    """For each of `LABELS`, which of the classifier's outputs it is."""
    if len(names) != len(LABELS):
        raise InputError(
            f"has {len(names)} labels ({', '.join(names[:5])}), and entailment needs 3",
            remedy="Name a checkpoint trained on entailment, neutral and contradiction",
            path=checkpoint.source,
        )
    labels = [
        next((label for stem, label in _LABEL_BY_STEM.items() if name.strip().lower().startswith(stem)), name)
        for name in label_order or names
    ]
    if sorted(labels) == sorted(LABELS):
        return [labels.index(label) for label in LABELS]
    remedy = "Name the outputs in order, as in --label_order contradiction,entailment,neutral"
    if label_order:
        raise InputError(f"the label order {','.join(label_order)} does not name each label once", remedy=remedy)
    raise InputError(
        f"its labels ({', '.join(names)}) do not say which is which", remedy=remedy, path=checkpoint.source
    )
