"""Loads transformer checkpoints, 2019 folders among them. No code that a checkpoint holds is ever run."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.io.json_files import read_json
from dialogentail.models.transformer.checkpoint import CONFIG_NAMES, Checkpoint, find_checkpoint

LABELS_OF_2019 = ("contradiction", "entailment", "neutral")

_BERT_BY_VOCABULARY_SIZE = {
    28996: "bert-base-cased",
    105879: "bert-base-multilingual-uncased",
    119547: "bert-base-multilingual-cased",
}
_LENGTH_IF_UNSTATED = 512
_LONGEST_REAL_LENGTH = 1_000_000  # A tokenizer that states no limit reports 1e30.


@dataclass(frozen=True)
class Pretrained:
    """A network in float32 on the CPU, in evaluation mode, and its tokenizer."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def max_length(self) -> int:
        """The most tokens, special ones included, that both the tokenizer and the network allow."""
        positions = getattr(self.model.config, "max_position_embeddings", None) or 0
        table = getattr(getattr(self.model.base_model, "embeddings", None), "position_embeddings", None)
        if (padding := getattr(table, "padding_idx", None)) is not None:
            positions -= padding + 1  # RoBERTa's positions start after its padding index.
        limits = (self.tokenizer.model_max_length, positions)
        return min((int(limit) for limit in limits if 0 < limit < _LONGEST_REAL_LENGTH), default=_LENGTH_IF_UNSTATED)


def load_classifier(checkpoint: Checkpoint, *, fallback_tokenizer: str | None = None) -> Pretrained:
    """A trained sequence classifier. `fallback_tokenizer` serves a 2019 folder, which holds none of its own."""
    config = _config(checkpoint)
    model, untrained = _network(checkpoint, transformers.AutoModelForSequenceClassification, config)
    _refuse_untrained(untrained, checkpoint)
    return _with_tokenizer(model, checkpoint, fallback_tokenizer)


def load_encoder(checkpoint: Checkpoint) -> Pretrained:
    """The network without any head."""
    model, untrained = _network(checkpoint, transformers.AutoModel, _config(checkpoint))
    _refuse_untrained([name for name in untrained if not name.startswith("pooler.")], checkpoint)
    return _with_tokenizer(model, checkpoint)


def load_for_fine_tuning(checkpoint: Checkpoint) -> Pretrained:
    """A classifier of three labels: the checkpoint's own if it is one, otherwise its encoder under a new head."""
    config = _config(checkpoint)
    if config.num_labels != len(LABELS):
        config.num_labels, config.problem_type = len(LABELS), None
    model, untrained = _network(checkpoint, transformers.AutoModelForSequenceClassification, config)
    base = f"{model.base_model_prefix}."
    _refuse_untrained([name for name in untrained if name.startswith(base) and ".pooler." not in name], checkpoint)
    return _with_tokenizer(model, checkpoint)


def _from_pretrained(auto_class: Any, checkpoint: Checkpoint, **settings: Any) -> Any:
    """Given a hub name, transformers asks the hub about optional files however much is cached. A folder spares that."""
    source = checkpoint.folder or checkpoint.source
    where = {"revision": checkpoint.revision or "main", "cache_dir": checkpoint.cache_dir}
    with loading_quietly(checkpoint):
        return auto_class.from_pretrained(source, trust_remote_code=False, **where, **settings)


def _config(checkpoint: Checkpoint) -> PreTrainedConfig:
    if settings := _settings_of_2019(checkpoint):
        settings.setdefault("id2label", dict(enumerate(LABELS_OF_2019)))
        with loading_quietly(checkpoint):
            return transformers.BertConfig(**settings)
    config: PreTrainedConfig = _from_pretrained(transformers.AutoConfig, checkpoint)
    return config


def _network(checkpoint: Checkpoint, auto_class: Any, config: PreTrainedConfig) -> tuple[PreTrainedModel, list[str]]:
    """The network, and the names of the weights that the checkpoint did not supply."""
    model, report = _from_pretrained(
        auto_class,
        checkpoint,
        config=config,
        dtype=torch.float32,
        weights_only=True,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    return model, sorted({*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])})


def _refuse_untrained(names: list[str], checkpoint: Checkpoint) -> None:
    if names:
        raise InputError(
            f"has no weights of the right shape for {', '.join(names[:3])}, so its output would be random",
            remedy="Name a checkpoint trained for this job; `dialogentail train bert` makes one for entailment",
            path=checkpoint.source,
        )


def _with_tokenizer(model: PreTrainedModel, checkpoint: Checkpoint, fallback: str | None = None) -> Pretrained:
    if _settings_of_2019(checkpoint):
        default = _BERT_BY_VOCABULARY_SIZE.get(model.config.vocab_size, "bert-base-uncased")
        tokenizer = _tokenizer_of_2019(checkpoint, fallback or default)
    else:
        tokenizer = load_tokenizer(checkpoint)
    rows = model.get_input_embeddings().get_parameter("weight").shape[0]
    if not len(tokenizer.all_special_ids) < tokenizer.vocab_size <= rows:
        raise InputError(
            f"its tokenizer has {tokenizer.vocab_size} tokens but its network has {rows}",
            remedy="Put the tokenizer that it was trained with (tokenizer.json or vocab.txt) in the folder",
            path=checkpoint.source,
        )
    return Pretrained(model.eval(), tokenizer)


def _settings_of_2019(checkpoint: Checkpoint) -> dict[str, Any] | None:
    """The config of a folder from before checkpoints named their architecture and labels; None for any other."""
    if checkpoint.revision:
        return None
    path = next(path for name in CONFIG_NAMES if (path := Path(checkpoint.source, name)).is_file())
    settings = read_json(path)
    if isinstance(settings, dict) and "model_type" in settings:
        return None
    if not isinstance(settings, dict) or "hidden_size" not in settings:
        raise InputError("is not a transformer's config", remedy="For an ESIM folder, use --esim_model", path=path)
    return settings


def load_tokenizer(checkpoint: Checkpoint) -> PreTrainedTokenizerBase:
    tokenizer: PreTrainedTokenizerBase = _from_pretrained(transformers.AutoTokenizer, checkpoint)
    return tokenizer


def _tokenizer_of_2019(checkpoint: Checkpoint, fallback: str) -> PreTrainedTokenizerBase:
    if not any(Path(checkpoint.source, file).is_file() for file in ("vocab.txt", "tokenizer.json")):
        return load_tokenizer(find_checkpoint(fallback, checkpoint.cache_dir))
    with loading_quietly(checkpoint):
        tokenizer: PreTrainedTokenizerBase = transformers.BertTokenizer.from_pretrained(checkpoint.source)
        # A vocab.txt does not say whether it is cased, but its words do.
        if any(word.isascii() and word.isalpha() and word.istitle() for word in tokenizer.get_vocab()):
            tokenizer = transformers.BertTokenizer.from_pretrained(checkpoint.source, do_lower_case=False)
    return tokenizer


@contextmanager
def loading_quietly(checkpoint: Checkpoint) -> Iterator[None]:
    """Silence transformers' loading reports, and turn its failures into one message."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except pickle.UnpicklingError as error:
        raise InputError(
            "its weights file is damaged, or holds pickled objects other than tensors, which are never run",
            remedy="Copy it again, or save the weights as safetensors",
            path=checkpoint.source,
        ) from error
    except Exception as error:  # A damaged file surfaces as almost any type, bare Exception included.
        reason = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        remedy = "Check the network, or name a folder that holds the model" if checkpoint.revision else None
        raise InputError(
            f"cannot be loaded ({reason})",
            remedy=remedy or "Check that its config, weights and tokenizer are all there and whole",
            path=checkpoint.source,
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
