import numpy as np
import pytest
from scipy import stats

from dialogentail.stats.paired import Sample, conversation_gaps, difference, holm, tie_margin

TIE = 1e-4


def series(scores, first=0):
    return Sample.of(scores, range(first, first + len(scores)))


def assert_equals_scipy(ours, theirs):
    assert ours.p == pytest.approx(theirs.pvalue)
    assert (ours.interval.low, ours.interval.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_one_reply_each_is_the_paired_t_test_over_what_both_answered():
    before, after = np.random.default_rng(0).random((2, 20))
    ours = difference(series(before), Sample.of(after[::-1], range(22, 2, -1)), TIE)
    assert ours.paired
    assert_equals_scipy(ours, stats.ttest_rel(after[:17], before[3:]))


def test_nothing_shared_is_welchs_test():
    rng = np.random.default_rng(0)
    before, after = rng.normal(0, 1, 12), rng.normal(1, 3, 30)
    ours = difference(series(before), series(after, first=100), TIE)
    assert not ours.paired
    assert_equals_scipy(ours, stats.ttest_ind(after, before, equal_var=False))


def test_the_difference_is_that_of_the_means_over_replies():
    before, after = Sample.of([0.0, 0, 0, 1], list("aaab")), Sample.of([0.5, 1, 1], list("abb"))
    assert difference(before, after, TIE).value == pytest.approx(2.5 / 3 - 0.25)
    assert dict(zip(*conversation_gaps(before, after), strict=True)) == {"a": 0.5, "b": 0}


@pytest.mark.parametrize(
    ("baseline", "candidate", "shared", "paired"),
    [(100, 100, 2, False), (100, 100, 79, False), (100, 100, 80, True), (100, 50, 50, True), (100, 49, 49, False)],
)
def test_the_rule_for_pairing(baseline, candidate, shared, paired):
    rng = np.random.default_rng(0)
    before, after = rng.random(baseline), rng.random(candidate)
    found = difference(series(before), series(after, first=baseline - shared), TIE)
    used = (before[-shared:], after[:shared]) if paired else (before, after)
    assert (found.paired, found.value) == (paired, pytest.approx(used[1].mean() - used[0].mean()))


def simulated_logs(rng, *, shared, gain=0.0, conversations=40):
    """Skewed scores in conversations of uneven length, whose replies go well or badly together."""
    difficulty = rng.normal(size=2 * conversations)
    for system in (0, 1):
        names = np.arange(conversations) + system * round((1 - shared) * conversations)
        lengths = rng.integers(1, 9, conversations)
        level = np.repeat(difficulty[names] + rng.normal(size=conversations), lengths) + system * gain
        yield 1 / (1 + np.exp(-1 - level - rng.normal(size=len(level)))), np.repeat(names, lengths)


def simulate(**settings):
    rng = np.random.default_rng(0)
    trials = [list(simulated_logs(rng, **settings)) for _ in range(1000)]
    return trials, [difference(*(Sample.of(*log) for log in logs), TIE) for logs in trials]


# The rates that docs/compare.md states.
@pytest.mark.parametrize(("shared", "different", "failed"), [(1, 0.06, 0.029), (0.5, 0.06, 0.032), (0, 0.051, 0.025)])
def test_equal_systems_are_called_different_about_5_percent_of_the_time(shared, different, failed):
    trials, found = simulate(shared=shared)
    assert np.mean([each.p < 0.05 for each in found]) == pytest.approx(different, abs=0.0015)
    assert np.mean([each.p < 0.05 and each.value < 0 for each in found]) == pytest.approx(failed, abs=0.0015)
    # Treating each reply as independent fails this, so the simulation can tell.
    assert np.mean([stats.ttest_ind(*(scores for scores, _ in logs)).pvalue < 0.05 for logs in trials[:200]]) > 0.09


@pytest.mark.parametrize(
    ("shared", "conversations", "missed"),
    [(1, 40, 0.414), (0.5, 40, 0.522), (0, 40, 0.609), (1, 200, 0), (0.5, 200, 0.004), (0, 200, 0.018)],
)
def test_how_often_a_drop_of_a_tenth_is_missed(shared, conversations, missed):
    _, found = simulate(shared=shared, gain=-0.66, conversations=conversations)
    assert np.mean([each.value for each in found]) == pytest.approx(-0.1, abs=0.005)
    assert np.mean([each.p >= 0.05 or each.value > 0 for each in found]) == pytest.approx(missed, abs=0.0015)


@pytest.mark.parametrize(
    ("before", "after", "p"),
    [
        (series([1, 2]), series([1, 2]), 1),
        (series(range(50)), series(np.arange(50) + 1e-6), 1),
        (series([1, 2]), series([2, 3]), 0),
        (series([0.7, 0.2, 0.9]), series([0.6, 0.1, 0.8]), 0),
        (series([1, 1]), series([2, 2], first=9), 0),
        (series([1, 1]), series([1, 1], first=9), 1),
        (series([1]), series([2]), None),
    ],
)
def test_no_spread_and_too_few(before, after, p):
    assert difference(before, after, TIE).p == pytest.approx(p)


@pytest.mark.parametrize(
    ("scores", "margin"),
    [([2e-9, -2e-9], 2e-13), ([0] * 99 + [50], 5e-3), ([1] * 99 + [1e12], 1e-4), ([0, 0], 0), ([], 0)],
)
def test_ties_follow_the_columns_scale(scores, margin):
    assert tie_margin(scores) == pytest.approx(margin, rel=1e-9, abs=0)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]
    assert holm([]) == []
