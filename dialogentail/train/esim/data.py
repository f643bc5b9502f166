"""What a run starts from: tokenized pairs, the vocabulary counted from them, and the untrained network."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.logs.nli import read_nli_pairs
from dialogentail.models.allennlp.archive import PADDING, UNKNOWN, Vocabulary
from dialogentail.models.allennlp.config import EmbeddingConfig, read_elmo_options
from dialogentail.models.allennlp.elmo import MAX_TOKENS, load_bilm
from dialogentail.models.allennlp.esim import Esim, Tokens
from dialogentail.models.word_vectors import vectors_in_file
from dialogentail.text import tokenize
from dialogentail.train.classification import training_sample
from dialogentail.train.esim.config import Experiment, InitializerConfig

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    pairs: list[tuple[Tokens, Tokens]]
    labels: list[int]
    """Indices into `LABELS`."""

    @property
    def lengths(self) -> list[int]:
        """A sort key for each pair: the premise's length, then the hypothesis's."""
        return [len(premise) * (MAX_TOKENS + 1) + len(hypothesis) for premise, hypothesis in self.pairs]

    def sample(self) -> "Split":
        rows = training_sample(range(len(self.pairs)))
        return Split([self.pairs[row] for row in rows], [self.labels[row] for row in rows])


def read_split(path: Path, name: str) -> Split:
    """`name` is ``train``, ``validation`` or ``test``."""

    # A million pairs repeat far fewer texts and words, so each is kept once.
    @cache
    def tokens(text: str) -> Tokens:
        return tuple(map(sys.intern, tokenize(text)))

    split, empty, cut = Split([], []), 0, 0
    for pair in tqdm(read_nli_pairs(path, split=name), f"reading {name}", unit="pair", leave=False, disable=None):
        premise, hypothesis = tokens(pair.premise), tokens(pair.hypothesis)
        if not (premise and hypothesis):
            empty += 1
            continue
        cut += max(len(premise), len(hypothesis)) > MAX_TOKENS
        split.pairs.append((premise[-MAX_TOKENS:], hypothesis[:MAX_TOKENS]))
        split.labels.append(LABELS.index(pair.label))
    if not split.pairs:
        raise InputError("holds no usable pair", remedy="Make some with `dialogentail synthesize`", path=path)
    if empty or cut:
        logger.warning("%s: pairs skipped for an empty text: %d; cut to %d tokens: %d.", path, empty, MAX_TOKENS, cut)
    return split


def count_vocabulary(experiment: Experiment, splits: Mapping[str, Split]) -> Vocabulary:
    """Labels and words, the most frequent first. As in AllenNLP, every split counts unless the config names some."""
    counted = [split for name, split in splits.items() if name in (experiment.datasets_for_vocab_creation or splits)]
    label_counts = Counter(LABELS[label] for split in counted for label in split.labels)
    labels = tuple(sorted(LABELS, key=lambda label: -label_counts[label]))
    if experiment.word_indexer is None:
        return Vocabulary(labels)

    words = (word for split in counted for pair in split.pairs for text in pair for word in text)
    counts = Counter(map(str.lower, words) if experiment.word_indexer.lowercase_tokens else words)
    limit, min_count = experiment.vocabulary.max_vocab_size, experiment.vocabulary.min_count.get("tokens", 1)
    commonest = counts.most_common(limit.get("tokens") if isinstance(limit, dict) else limit)
    # A lone surrogate, which JSON can spell, cannot be written to the vocabulary's file.
    kept = (word for word, count in commonest if count >= min_count and word.isprintable())
    return Vocabulary(labels, tuple(dict.fromkeys((PADDING, UNKNOWN, *kept))))


def initial_network(experiment: Experiment, vocabulary: Vocabulary, files: Mapping[str, Path]) -> Esim:
    """Pretrained parts are read from their files, and the rest drawn as the config says.

    `files` holds ``options_file`` and ``weight_file`` for ELMo, and any ``pretrained_file`` of word vectors.
    """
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
