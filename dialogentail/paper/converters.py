"""Other data as labelled pairs: a response file with its ratings, and SWAG's sentence completions."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import cast

import numpy as np

from dialogentail.dialogue import Label, NliPair
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, atomic_path
from dialogentail.logs.columns import plain_name
from dialogentail.logs.judgments import join_judgments, read_judgments
from dialogentail.logs.response_file import PAPER_SYSTEMS, Sample, sample_examples
from dialogentail.paper.inferconvai import DULL_REPLIES, WORD
from dialogentail.paper.swag import SwagReader
from dialogentail.stats.labels import PAPER_SCALE, RatingScale

logger = logging.getLogger(__name__)


def system_names(count: int, judgments: StrPath | None) -> Sequence[str]:
    """Names for a file's `count` systems: the paper's if the ratings use them, else the ratings' own, as they come."""
    if judgments is None:
        return [f"system {number}" for number in range(1, count + 1)]
    named = list(dict.fromkeys(judgment.system or "" for judgment in read_judgments(judgments)))
    if count == len(PAPER_SYSTEMS) and set(map(plain_name, PAPER_SYSTEMS)) <= set(map(plain_name, named)):
        return PAPER_SYSTEMS
    if len(named) != count:
        remedy = "Mend --n_methods, or list the response file's systems with --generator_types"
        raise InputError(f"rates {len(named)} systems, but --n_methods is {count}", remedy=remedy, path=judgments)
    logger.info("Taking the systems in the order %s; if the file's differs, give --generator_types.", ", ".join(named))
    return named


def ground_truth_pairs(samples: Sequence[Sample]) -> list[NliPair]:
    return [
        NliPair(" ".join(sample.history), sample.ground_truth, "entailment", str(number))
        for number, sample in enumerate(samples)
        if sample.ground_truth
    ]


def rated_pairs(samples: Sequence[Sample], judgments: StrPath) -> list[NliPair]:
    """A pair for each rated response: entailment from a rating of 2, neutral from 1, contradiction below."""
    examples = [example for example in join_judgments(sample_examples(samples), judgments) if example.ratings]
    ratings = np.array([example.rating for example in examples])
    low, high = PAPER_SCALE
    if outside := [rating for rating in ratings if not low <= rating <= high]:
        cause = f"the rating {outside[0]:g} is not on the paper's scale of {low:g} to {high:g}"
        raise InputError(cause, remedy="Map the ratings onto it first", path=judgments)
    labels = cast(list[Label], RatingScale.cut(PAPER_SCALE).labels(ratings).tolist())
    return [
        NliPair(" ".join(example.turns), example.response, label, str(example.id))
        for example, label in zip(examples, labels, strict=True)
    ]


_PROB_DULL = 0.5
_MIN_SALAD_WORDS = 5


def write_swag_dialogues(swag_file: Path, output: Path, seed: int) -> Counter[str]:
    """Write a JSON line for each coherent, poor or bad reply, and return how many have each label."""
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
