"""The score under which a reply is best called bad, and how well that works on replies that had no say in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dialogentail.stats import RESAMPLES, SEED
from dialogentail.stats.bootstrap import Floats, Mean, Undefined, mean_with_interval

FOLDS = 5

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Threshold:
    """`value` is fitted to all `n` rows, of which `bad` are bad. `precision` and `recall` are cross-validated."""

    value: float
    n: int
    bad: int
    precision: Mean | Undefined
    recall: Mean | Undefined


def best_threshold(scores: Floats, bad: Flags) -> float:
    """The cut with the highest F1 for calling bad what scores under it: midway between two scores that occur."""
    levels, level_of_row = np.unique(scores, return_inverse=True)
    if len(levels) == 1:
        return float(levels[0])
    flagged, caught = np.bincount(level_of_row).cumsum()[:-1], np.bincount(level_of_row, bad).cumsum()[:-1]
    best = int(np.argmax(2 * caught / (flagged + bad.sum())))
    return float(levels[best : best + 2].mean())


def cross_validated_threshold(
    scores: Floats, bad: Flags, conversations: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> Threshold | Undefined:
    """Each row is judged by the threshold of the other folds, and a conversation is never split between folds.

    The intervals resample those verdicts, so they leave out how the threshold itself would vary on other data.
    """
    names, conversation_of_row = np.unique(np.asarray(conversations), return_inverse=True)
    for kind, rows in (("bad", bad), ("good", ~bad)):
        if (count := len(set(conversation_of_row[rows]))) < 2:
            return Undefined(f"needs {kind} replies in at least 2 conversations, not {count}")
    if np.ptp(scores) == 0:
        return Undefined("every response has the same score")

    # Dealt out in order of their share of bad replies, so that each fold gets some.
    share_bad = np.bincount(conversation_of_row, bad) / np.bincount(conversation_of_row)
    order = np.lexsort((np.random.default_rng(seed).permutation(len(names)), share_bad))
    fold_of_row = (np.argsort(order) % FOLDS)[conversation_of_row]
    flagged = np.zeros_like(bad)
    for fold in np.unique(fold_of_row):
        held_out = fold_of_row == fold
        flagged[held_out] = scores[held_out] < best_threshold(scores[~held_out], bad[~held_out])

    def share(hits: Flags, among: Flags) -> Mean | Undefined:
        if not among.any():
            return Undefined("no held-out reply was called bad")
        return mean_with_interval(hits[among], conversation_of_row[among], resamples=resamples, seed=seed)

    return Threshold(best_threshold(scores, bad), len(bad), int(bad.sum()), share(bad, flagged), share(flagged, bad))
