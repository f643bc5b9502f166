"""SWAG's sentence completions as coherent, poor and bad replies."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from dialogentail.formats.files import atomic_path
from dialogentail.formats.swag import SwagReader
from dialogentail.synthesis.dull_replies import DULL_REPLIES
from dialogentail.synthesis.inferconvai import WORD

_PROB_DULL = 0.5
_MIN_SALAD_WORDS = 5


def write_swag_dialogues(swag_file: Path, output: Path, seed: int) -> Counter[str]:
    """Write a JSON line for each reply, and return how many have each label."""
    rng = Random(seed)
    counts: Counter[str] = Counter()
    with atomic_path(output) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as stream:
        for fold, sentence, distractors, gold in SwagReader(swag_file):
            for reply, label in _labelled_replies(distractors, gold, rng):
                record = {"pairID": counts.total(), "fold_ind": fold, "gold_label": label}
                print(json.dumps(record | {"sentence1": sentence, "sentence2": reply}), file=stream)
                counts[label] += 1
    return counts


def _labelled_replies(distractors: list[str], gold: str | None, rng: Random) -> Iterator[tuple[str, str]]:
    if gold is None:
        yield from ((ending, "") for ending in distractors)
        return
    yield gold, "coherent"
    yield from ((ending, "poor") for ending in distractors)
    if rng.random() < _PROB_DULL:
        yield rng.choice(DULL_REPLIES), "poor"
    vocabulary = list(dict.fromkeys(WORD.findall(" ".join(distractors).lower())))
    if len(vocabulary) >= _MIN_SALAD_WORDS:
        most_words = max(_MIN_SALAD_WORDS, len(vocabulary) // 2)
        for _ in range(rng.randint(0, len(distractors) // 2)):
            yield " ".join(rng.sample(vocabulary, rng.randint(_MIN_SALAD_WORDS, most_words))), "bad"
