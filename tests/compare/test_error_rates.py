"""How often ``compare --fail_on_regression`` errs as a whole, on a few seeded trials of the benchmark's simulation."""

import pytest

from benchmarks.gate_errors import failure_rate


@pytest.mark.parametrize("shared", [1, 0])
def test_the_same_bot_seldom_fails(shared):
    assert failure_rate(conversations=40, shared=shared, trials=40) <= 0.05


def test_a_bot_that_breaks_a_fifth_of_its_replies_is_caught():
    assert failure_rate(conversations=40, shared=1, trials=20, broken=0.2) >= 0.9
