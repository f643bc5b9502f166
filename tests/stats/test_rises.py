import numpy as np
import pytest
from scipy import stats

from dialogentail.stats.rises import rise_p_values


def conversations(*shares, first=0):
    """Each share is a list with a 0 or 1 for each conversation of one reply."""
    return {first + n: [(count, 1) for count in counts] for n, counts in enumerate(zip(*shares, strict=True))}


def test_shared_conversations_give_the_sign_test():
    before, after = [1] * 2 + [0] * 38, [0] * 2 + [1] * 9 + [0] * 29
    (p,) = rise_p_values(conversations(before), conversations(after))
    assert p == pytest.approx(stats.binomtest(9, 11, alternative="greater").pvalue, abs=0.005)


def test_unshared_conversations_give_fishers_test():
    (p,) = rise_p_values(conversations([1] * 2 + [0] * 198), conversations([1] * 2 + [0] * 18, first=500))
    assert p == pytest.approx(stats.fisher_exact([[2, 18], [2, 198]], alternative="greater").pvalue, abs=0.005)


def test_a_share_that_cannot_reach_significance_costs_the_others_nothing():
    none, five, one = [0] * 40, [1] * 5 + [0] * 35, [0] * 39 + [1]
    p = rise_p_values(conversations(none, none, none), conversations(five, five, one))
    assert p[:2] == pytest.approx([1 / 32] * 2, abs=0.005)
    assert p[2] > 0.5


def test_replies_of_one_conversation_are_not_independent_evidence():
    before = {n: [(0, 20)] for n in range(10)}
    assert rise_p_values(before, before | {0: [(20, 20)]}) == pytest.approx([0.5], abs=0.02)


@pytest.mark.parametrize("first", [0, 500])
def test_conversations_of_another_length_are_no_rise(first):
    long = {n: [(0, 10)] for n in range(50)}
    assert rise_p_values(long, {first + n: [(int(n == 0), 3)] for n in range(50)}) > 0.2
    short = {n: [(int(n % 10 == 0), 2)] for n in range(50)}
    assert rise_p_values(short, {first + n: [(n % 2, 10)] for n in range(50)}) > 0.2


def test_a_fall_is_no_rise():
    assert np.all(rise_p_values(conversations([1] * 30), conversations([0] * 30)) == 1)
