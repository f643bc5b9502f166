import numpy as np
import pytest
from scipy import stats

from dialogentail.stats.bootstrap import Undefined, bootstrap
from dialogentail.stats.correlation import correlate, correlate_systems, williams_test
from dialogentail.stats.regression import fit_line

SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


@pytest.fixture
def rows():
    """Scores, ratings with ties, conversations and systems."""
    rng = np.random.default_rng(0)
    systems = np.arange(150) % 10
    scores = rng.normal(size=150) + systems / 5
    return scores, np.round(scores + 2 * rng.normal(size=150)), np.arange(150) // 10, systems


def resampled_rows(conversations, resamples):
    counts = bootstrap(lambda weights: weights, conversations, resamples=resamples).astype(int)
    return [np.repeat(np.arange(len(conversations)), column) for column in counts.T]


@pytest.mark.parametrize("name", SCIPY)
def test_turn_level_matches_scipy_on_the_same_resamples(rows, name):
    scores, ratings, conversations, _ = rows
    found = getattr(correlate(scores, ratings, conversations, resamples=60), name)
    draws = [SCIPY[name](scores[each], ratings[each])[0] for each in resampled_rows(conversations, 60)]
    assert (found.value, found.p) == pytest.approx(SCIPY[name](scores, ratings))
    assert (found.interval.low, found.interval.high) == pytest.approx(np.percentile(draws, [2.5, 97.5]))


@pytest.mark.parametrize("name", SCIPY)
def test_system_level_matches_scipy_on_the_same_resamples(rows, name):
    scores, ratings, conversations, systems = rows

    def of_means(each):
        return SCIPY[name](*(np.bincount(systems[each], column[each]) / 15 for column in (scores, ratings)))

    found = correlate_systems(*rows, resamples=60)
    coefficient = getattr(found, name)
    draws = [of_means(each)[0] for each in resampled_rows(conversations, 60)]
    assert found.n == 10
    assert (coefficient.value, coefficient.p) == pytest.approx(of_means(np.arange(150)))
    assert (coefficient.interval.low, coefficient.interval.high) == pytest.approx(np.percentile(draws, [2.5, 97.5]))


def test_the_line_and_its_band_match_scipy_on_the_same_resamples(rows):
    scores, ratings, conversations, _ = rows

    def at_highest_rating(each):
        fit = stats.linregress(ratings[each], scores[each])
        return fit.intercept + fit.slope * ratings.max()

    line = fit_line(ratings, scores, conversations, resamples=60)
    draws = [at_highest_rating(each) for each in resampled_rows(conversations, 60)]
    assert line.y[-1] == pytest.approx(at_highest_rating(np.arange(150)))
    assert (line.band[-1].low, line.band[-1].high) == pytest.approx(np.percentile(draws, [2.5, 97.5]))


def test_four_systems_in_the_right_order_are_not_significant():
    found = correlate_systems([1, 2, 3, 4], [1, 2, 3, 9], list("aaaa"), list("wxyz")).spearman
    assert (found.value, found.p, found.interval) == (pytest.approx(1), pytest.approx(2 / 24), None)


def test_rows_without_a_score_or_a_rating_are_left_out():
    found = correlate([1, 2, None, 3, 9], [1, 2, 5, 3, np.nan], range(5))
    assert (found.n, found.pearson.value) == (3, pytest.approx(1))


@pytest.mark.parametrize(
    ("scores", "ratings", "reason"),
    [
        ([], [], "needs at least 3 responses with a score and a rating, not 0"),
        ([1, 2, None], [1, 2, 3], "needs at least 3 responses with a score and a rating, not 2"),
        ([0, 0, 0], [1, 2, 3], "every response has the same score"),
        ([1, 2, 3], [0.3, 0.1 + 0.2, 0.3], "every response has the same rating"),
    ],
)
def test_what_has_no_correlation_says_why(scores, ratings, reason):
    assert correlate(scores, ratings, range(len(scores))) == Undefined(reason)


def test_intervals_cover_the_truth_when_conversations_are_alike():
    rng = np.random.default_rng(0)
    conversations, covered = np.arange(400) // 5, 0
    for _ in range(100):
        pairs = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], size=80)[conversations]
        interval = correlate(*pairs.T, conversations, resamples=200).pearson.interval
        covered += interval.low < 0.5 < interval.high
    assert 88 <= covered <= 99


def columns_correlated(matrix, n):
    noise = np.random.default_rng(0).normal(size=(n, 3))
    orthogonal = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return np.linalg.cholesky(matrix) @ orthogonal.T


def test_williams_on_a_worked_example():
    # |R| = 1 - .16 - .25 - .01 + 2(.4)(.5)(.1) = .62
    # t = -.1 sqrt(102 x 1.1 / (2 x .62 x 102/100 + .45^2 x .9^3)) = -.8913
    found = williams_test(*columns_correlated([[1, 0.1, 0.4], [0.1, 1, 0.5], [0.4, 0.5, 1]], 103))
    assert (found.difference, found.t) == pytest.approx((-0.1, -0.8913), abs=1e-4)
    assert found.p == pytest.approx(2 * stats.t.sf(0.8913, 100), abs=1e-4)


def test_williams_calls_equal_metrics_different_one_time_in_twenty():
    truths = np.random.default_rng(0).normal(size=(1000, 4, 50))
    alarms = [williams_test(*(truth + noises)).p < 0.05 for truth, *noises in truths]
    assert 0.03 < np.mean(alarms) < 0.07


def test_williams_refuses_a_metric_and_its_copy():
    assert "linear function" in williams_test([1, 2, 3, 5], [2, 4, 6, 10], [1, 3, 2, 4]).reason
