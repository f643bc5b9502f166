"""A response file's ground truths, and its rated responses, as entailment pairs."""

import logging
from collections.abc import Sequence
from typing import cast

import numpy as np

from dialogentail.dialogue import Label, NliPair
from dialogentail.errors import InputError
from dialogentail.formats.columns import plain_name
from dialogentail.formats.files import StrPath
from dialogentail.formats.judgments import join_judgments, read_judgments
from dialogentail.formats.response_file import PAPER_SYSTEMS, Sample, sample_examples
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
