import numpy as np
import pytest
from scipy import stats

from dialogentail.stats.slices import Sums, standings


def sums(lengths, broken):
    n, b = np.asarray(lengths), np.asarray(broken)
    return Sums(len(n), *(int(each.sum()) for each in (n, b, n * n, n * b, b * b)))


def singles(count, broken):
    return sums([1] * count, [1] * broken + [0] * (count - broken))


def chats(rng, count, share):
    """Chats of 1 to 20 replies. Most have no fault, and some go wrong throughout."""
    lengths = rng.integers(1, 21, count)
    return sums(lengths, rng.binomial(lengths, rng.beta(share, 1 - share, count)))


@pytest.mark.parametrize(("count", "broken"), [(40, 12), (40, 0), (7, 7)])
def test_single_replies_get_the_exact_interval_and_test(count, broken):
    group, _ = standings([singles(count, broken), singles(400, 20)])
    exact = stats.binomtest(broken, count).proportion_ci()
    assert (group.interval.low, group.interval.high) == pytest.approx((exact.low, exact.high))
    fisher = stats.fisher_exact([[broken, count - broken], [20, 380]], alternative="greater").pvalue
    assert group.p == pytest.approx(min(1, 2 * fisher))


def test_a_mark_takes_more_among_many_groups():
    assert standings([singles(50, 12), singles(1000, 100)])[0].is_worse
    assert not standings([singles(50, 12), *[singles(50, 5)] * 20])[0].is_worse


def test_a_group_of_three_is_not_tested_and_one_chat_has_no_interval():
    three, one, _ = standings([singles(3, 3), sums([30], [30]), singles(1000, 10)])
    assert (three.p, three.interval.high, one.p, one.interval) == (None, 1, None, None)


def test_one_long_bad_chat_does_not_mark_its_group():
    rest = sums([10] * 200, [1] * 100 + [0] * 100)
    assert not standings([sums([40, *[10] * 7], [40, *[0] * 7]), rest])[0].is_worse
    assert standings([sums([10] * 11, [4] * 7 + [3] * 4), rest])[0].is_worse


def test_with_chats_that_stay_wrong_intervals_cover_and_marks_are_rarely_false():
    rng = np.random.default_rng(0)
    runs = [standings([chats(rng, count, 0.1) for count in (5, 8, 15, 30, 60, 200)]) for _ in range(100)]
    assert np.mean([any(group.is_worse for group in run) for run in runs]) <= 0.05
    assert np.mean([group.interval.low <= 0.1 <= group.interval.high for run in runs for group in run]) >= 0.95


def test_a_group_that_is_worse_is_found():
    rng = np.random.default_rng(0)
    runs = [standings([chats(rng, 60, 0.35), *(chats(rng, 60, 0.1) for _ in range(5))]) for _ in range(30)]
    assert np.mean([run[0].is_worse for run in runs]) >= 0.9


def test_no_groups_and_groups_with_nothing_judged():
    assert standings([]) == []
    assert [group.interval is None for group in standings([Sums(), singles(9, 1)])] == [True, False]


def test_a_fault_in_most_chats_of_one_group_is_not_taken_for_chats_that_hang_together():
    days = [
        sums([7, 5, 4, 11, 6, 7, 5, 8], [0, 0, 1, 0, 0, 0, 0, 0]),
        sums([8, 25, 10, 7, 5, 17, 6, 11], [0, 0, 0, 0, 0, 1, 0, 0]),
        sums([6, 11, 4, 9, 8, 11, 7, 21], [4, 0, 1, 1, 1, 3, 1, 5]),
    ]
    assert [day.is_worse for day in standings(days)] == [False, False, True]
