"""A network ready to train: pretrained parts read from their files, the rest drawn as the config says."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dialogentail.errors import InputError
from dialogentail.models.allennlp.config import EmbeddingConfig
from dialogentail.models.allennlp.elmo.hdf5 import load_bilm
from dialogentail.models.allennlp.elmo_options import read_elmo_options
from dialogentail.models.allennlp.esim.network import Esim
from dialogentail.models.allennlp.vocabulary import Vocabulary
from dialogentail.models.word_vectors import vectors_in_file
from dialogentail.train.esim.config import Experiment, InitializerConfig

logger = logging.getLogger(__name__)


def initial_network(experiment: Experiment, vocabulary: Vocabulary, files: Mapping[str, Path]) -> Esim:
    """`files` holds ``options_file`` and ``weight_file`` for ELMo, and any ``pretrained_file`` of word vectors."""
    torch.manual_seed(experiment.pytorch_seed)
    bilm = load_bilm(read_elmo_options(files["options_file"]), files["weight_file"]) if experiment.elmo else None
    network = Esim(experiment, vocabulary, bilm)
    with torch.no_grad():
        for key, embedder in experiment.model.text_field_embedder.token_embedders.items():
            if isinstance(embedder, EmbeddingConfig) and embedder.pretrained_file:
                table = network.get_parameter(f"_text_field_embedder.token_embedder_{key}.weight")
                _fill_from_vectors(table, vocabulary.words, files["pretrained_file"])
        for name, parameter in network.named_parameters():
            matching = (initializer for regex, initializer in experiment.model.initializer if regex.search(name))
            if initializer := next(matching, None):
                _initialize(name, parameter, initializer)
    return network


def _fill_from_vectors(table: Tensor, words: Sequence[str], path: Path) -> None:
    """Words that the file lacks get random vectors on the scale of those it has."""
    lookup = vectors_in_file(path)
    vectors = {row: vector for row, word in enumerate(words) if (vector := lookup(word)) is not None}
    if not vectors:
        raise InputError("has none of the training data's words", remedy="Use vectors of its language", path=path)
    known = torch.from_numpy(np.array(list(vectors.values())))
    if (size := known.shape[1]) != (expected := table.shape[1]):
        remedy = "Set embedding_dim, and the encoder's input_size, to fit"
        raise InputError(f"has vectors of {size} values, but embedding_dim is {expected}", remedy=remedy, path=path)
    table.normal_(float(known.mean()), float(known.std(correction=0)))
    table[list(vectors)] = known
    logger.info("%s has vectors for %d of the %d words.", path, len(vectors), len(words))


def _open_forget_gate(bias: Tensor) -> None:
    bias.zero_().chunk(4)[1].fill_(1)


def _initialize(name: str, parameter: Tensor, initializer: InitializerConfig) -> None:
    own: dict[str, Callable[..., object]] = {"zero": nn.init.zeros_, "lstm_hidden_bias": _open_forget_gate}
    try:
        (own.get(initializer.type) or getattr(nn.init, f"{initializer.type}_"))(parameter, **initializer.arguments)
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        cause = f"model.initializer: {initializer.type} cannot set {name} ({error})"
        raise InputError(cause, remedy="Mend its pattern or its arguments") from error
