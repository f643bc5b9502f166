import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from dialogentail.stats import weighted
from dialogentail.stats.bootstrap import Undefined, bootstrap, mean_with_interval, p_of_zero, percentile_interval

ROWS = st.lists(st.tuples(st.integers(-3, 40), st.integers(0, 9), st.integers(0, 3)), min_size=3, max_size=60)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(weighted.pearson, stats.pearsonr), (weighted.spearman, stats.spearmanr), (weighted.kendall, stats.kendalltau)],
)
@given(ROWS)
def test_weights_give_what_scipy_gives_for_repeated_rows(ours, theirs, rows):
    x, y, counts = np.array(rows).T
    repeated = np.repeat(x / 7, counts), np.repeat(y / 3, counts)
    assume(all(len(set(column)) > 1 for column in repeated))
    assert ours(x / 7, y / 3, counts[:, None] * 1.0)[0] == pytest.approx(theirs(*repeated)[0], abs=1e-9)


@given(ROWS)
def test_weighted_auc_is_scikit_learns(rows):
    scores, y, counts = np.array(rows, dtype=float).T
    labels = y % 2
    assume(counts @ labels and counts @ (1 - labels))
    expected = roc_auc_score(labels, scores, sample_weight=counts)
    assert weighted.roc_auc(scores, labels, counts[:, None])[0] == pytest.approx(expected)


@pytest.mark.parametrize("coefficient", [weighted.pearson, weighted.spearman, weighted.kendall])
def test_a_constant_resample_has_no_coefficient(coefficient):
    with np.errstate(invalid="ignore"):
        found = coefficient(np.array([0.1, 0.1, 0.7]), np.array([1.0, 2, 3]), np.array([[3.0], [4], [0]]))
    assert np.isnan(found).all()


def test_rows_of_a_conversation_are_drawn_together():
    weights = bootstrap(lambda weights: weights, ["b", "a", "b", "c"], resamples=50)
    assert (weights[0] == weights[2]).all()
    assert (weights[1:].sum(axis=0) == 3).all()
    assert len({tuple(resample) for resample in weights.T}) > 5


def test_the_interval_depends_on_the_seed_but_not_on_the_order_of_rows():
    values, conversations = np.random.default_rng(0).integers(100, size=40), np.arange(40) // 2
    first = mean_with_interval(values, conversations)
    assert mean_with_interval(values[::-1], conversations[::-1]) == first
    assert mean_with_interval(values, conversations, seed=1).interval != first.interval


def test_copies_within_a_conversation_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=50)
    once = mean_with_interval(values, range(50)).interval
    tenfold = mean_with_interval(values.repeat(10), np.arange(500) // 10).interval
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_the_interval_of_a_mean_is_scipys():
    values = np.random.default_rng(0).exponential(size=200)
    ours = mean_with_interval(values, range(200), resamples=5000).interval
    theirs = stats.bootstrap([values], np.mean, method="percentile", random_state=1).confidence_interval
    assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.015)


def test_missing_values_are_left_out_and_never_zero():
    mean = mean_with_interval([1, None, 3, np.nan], list("abcd"))
    assert (mean.value, mean.n) == (2, 2)
    assert mean_with_interval([None], ["a"]) == Undefined("no row has a score")


def test_one_conversation_gives_no_interval():
    assert mean_with_interval([1, 2, 3], list("aaa")).interval is None


def test_resamples_that_mostly_have_no_value_give_no_interval_and_no_p():
    draws = np.array([np.nan, np.nan, 1.0])
    assert percentile_interval(draws) is None
    assert p_of_zero(draws) is None


@pytest.mark.parametrize(("draws", "p"), [([1] * 99, 0.02), ([-1] * 95 + [1] * 4, 0.1), ([0] * 99, 1)])
def test_p_is_twice_the_far_side_and_never_zero(draws, p):
    assert p_of_zero(np.array(draws, dtype=float)) == pytest.approx(p)
