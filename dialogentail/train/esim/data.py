"""Tokenized training pairs, and the vocabulary counted from them."""

import logging
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tqdm import tqdm

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.formats.nli import read_nli_pairs
from dialogentail.models.allennlp.elmo.inference import MAX_TOKENS
from dialogentail.models.allennlp.esim.embedders import Tokens
from dialogentail.models.allennlp.vocabulary import PADDING, UNKNOWN, Vocabulary
from dialogentail.text import tokenize
from dialogentail.train.esim.config import Experiment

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
