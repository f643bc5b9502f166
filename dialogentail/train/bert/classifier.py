"""Loads the classifier to train or to evaluate, with its outputs in `LABELS` order."""

import logging
from contextlib import suppress

import torch
from transformers import PreTrainedModel

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.transformer.checkpoint import Checkpoint
from dialogentail.models.transformer.loading import Pretrained, load_classifier, load_for_fine_tuning
from dialogentail.models.transformer.nli import label_columns

logger = logging.getLogger(__name__)


def classifier_to_train(checkpoint: Checkpoint, seed: int) -> Pretrained:
    """An encoder gets a new head; an entailment model keeps the one that it has."""
    torch.manual_seed(seed)
    pretrained = load_for_fine_tuning(checkpoint)
    with suppress(InputError):  # outputs that are not named after the labels have no order to keep
        _sort_outputs(pretrained.model, checkpoint)
    config, names = pretrained.model.config, list[str](LABELS)
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}
    config.problem_type = "single_label_classification"
    return pretrained


def classifier_to_evaluate(checkpoint: Checkpoint, fallback_tokenizer: str | None) -> Pretrained:
    pretrained = load_classifier(checkpoint, fallback_tokenizer=fallback_tokenizer)
    try:
        _sort_outputs(pretrained.model, checkpoint)
    except InputError as error:
        error.remedy = f"Its config.json must name {', '.join(LABELS)} in id2label"
        raise
    return pretrained


def usable_length(pretrained: Pretrained, wanted: int) -> int:
    if wanted > pretrained.max_length:
        logger.info("The model reads at most %d tokens, not the %d asked for.", pretrained.max_length, wanted)
    return min(wanted, pretrained.max_length)


@torch.no_grad()
def _sort_outputs(model: PreTrainedModel, checkpoint: Checkpoint) -> None:
    names = [str(name) for _, name in sorted((model.config.id2label or {}).items())]
    columns = label_columns(names, None, checkpoint)
    *_, output_layer = (m for m in model.modules() if isinstance(m, torch.nn.Linear) and m.out_features == len(LABELS))
    for parameter in output_layer.parameters():
        parameter.copy_(parameter[columns])
