import numpy as np
import pytest
from sklearn.metrics import f1_score

from dialogentail.stats.bootstrap import Undefined
from dialogentail.stats.threshold import best_threshold, cross_validated_threshold


@pytest.mark.parametrize("seed", range(3))
def test_no_cut_has_a_higher_f1(seed):
    rng = np.random.default_rng(seed)
    bad = rng.random(60) < 0.3
    scores = np.round(rng.normal(size=60) - bad, 1)
    best = max(f1_score(bad, scores < cut) for cut in np.unique(scores)[1:])
    assert f1_score(bad, scores < best_threshold(scores, bad)) == pytest.approx(best)


def test_a_clean_split_is_found_midway():
    scores = np.tile([0.1, 0.3, 0.7, 0.9], 10)
    found = cross_validated_threshold(scores, scores < 0.5, np.arange(40), resamples=50)
    assert (found.value, found.n, found.bad, found.precision.value, found.recall.value) == (0.5, 40, 20, 1, 1)


def test_scores_that_know_nothing_are_not_flattered():
    """A threshold that is fitted and judged on the same 30 rows would seem to beat the share of bad replies."""
    rng, bad = np.random.default_rng(0), np.arange(30) < 6
    fitted, held_out = [], []
    for scores in rng.random((80, 30)):
        fitted.append(bad[scores < best_threshold(scores, bad)].mean())
        held_out.append(cross_validated_threshold(scores, bad, np.arange(30), resamples=1).precision.value)
    assert np.mean(held_out) < 0.23 < 0.3 < np.mean(fitted)


def test_a_conversation_is_not_split_between_folds():
    """Copies of a row would otherwise vouch for each other."""
    scores, bad = np.array([0.1, 0.45, 0.5, 0.9]), np.array([True, True, False, False])
    once = cross_validated_threshold(scores, bad, np.arange(4), resamples=1)
    copied = cross_validated_threshold(*(np.repeat(each, 10) for each in (scores, bad, np.arange(4))), resamples=1)
    assert once.recall.value == copied.recall.value == 0.5


@pytest.mark.parametrize(
    ("scores", "bad", "reason"),
    [
        ([1, 2, 3, 4], [1, 0, 0, 0], "needs bad replies in at least 2 conversations, not 1"),
        ([1, 2, 3, 4], [1, 1, 1, 1], "needs good replies in at least 2 conversations, not 0"),
        ([1, 1, 1, 1], [1, 1, 0, 0], "every response has the same score"),
    ],
)
def test_what_cannot_give_a_threshold_says_why(scores, bad, reason):
    assert cross_validated_threshold(np.array(scores, float), np.array(bad, bool), np.arange(4)) == Undefined(reason)
