import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dialogentail.stats.paired import conversation_gaps, difference, holm


def series(scores, first=0):
    return pd.Series(scores, index=range(first, first + len(scores)), dtype=float)


def assert_equals_scipy(ours, theirs):
    assert ours.p == pytest.approx(theirs.pvalue)
    assert (ours.interval.low, ours.interval.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_one_reply_each_is_the_paired_t_test_over_what_both_answered():
    before, after = np.random.default_rng(0).random((2, 20))
    ours = difference(series(before), series(after, first=5).sample(frac=1, random_state=0))
    assert ours.paired
    assert_equals_scipy(ours, stats.ttest_rel(after[:15], before[5:]))


def test_nothing_shared_is_welchs_test():
    rng = np.random.default_rng(0)
    before, after = rng.normal(0, 1, 12), rng.normal(1, 3, 30)
    ours = difference(series(before), series(after, first=100))
    assert not ours.paired
    assert_equals_scipy(ours, stats.ttest_ind(after, before, equal_var=False))


def test_the_difference_is_that_of_the_means_over_replies():
    before, after = pd.Series([0.0, 0, 0, 1], list("aaab")), pd.Series([0.5, 1, 1], list("abb"))
    assert difference(before, after).value == pytest.approx(2.5 / 3 - 0.25)
    assert conversation_gaps(before, after).to_dict() == {"a": 0.5, "b": 0}


def simulated_logs(rng, *, paired, gain=0.0, conversations=40):
    """Skewed scores in conversations of uneven length, whose replies go well or badly together."""
    difficulty = rng.normal(size=2 * conversations)
    for system in (0, 1):
        names = np.arange(conversations) + (0 if paired else system * conversations)
        lengths = rng.integers(1, 9, conversations)
        level = np.repeat(difficulty[names] + rng.normal(size=conversations), lengths) + system * gain
        yield pd.Series(1 / (1 + np.exp(-1 - level - rng.normal(size=len(level)))), np.repeat(names, lengths))


@pytest.mark.parametrize("paired", [True, False])
def test_equal_systems_are_called_different_about_5_percent_of_the_time(paired):
    rng = np.random.default_rng(0)
    trials = [list(simulated_logs(rng, paired=paired)) for _ in range(1000)]
    assert 0.035 < np.mean([difference(*logs).p < 0.05 for logs in trials]) < 0.07
    # Treating each reply as independent fails this, so the simulation can tell.
    assert np.mean([stats.ttest_ind(*(log.to_numpy() for log in logs)).pvalue < 0.05 for logs in trials[:200]]) > 0.09


def test_a_real_gain_is_found():
    rng = np.random.default_rng(0)
    assert np.mean([difference(*simulated_logs(rng, paired=True, gain=1.2)).p < 0.05 for _ in range(50)]) > 0.9


@pytest.mark.parametrize(
    ("before", "after", "p"),
    [
        (series([1, 2]), series([1, 2]), 1),
        (series(range(50)), series(range(50)) + 1e-6, 1),
        (series([1, 2]), series([2, 3]), 0.5),
        (series(range(8)), series(range(1, 9)), 2 / 2**8),
        (series([1, 1]), series([2, 2], first=9), 2 / 6),
        (series([1]), series([2]), None),
    ],
)
def test_no_spread_and_too_few(before, after, p):
    assert difference(before, after).p == pytest.approx(p)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]
    assert holm([]) == []
