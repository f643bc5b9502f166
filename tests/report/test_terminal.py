import pytest

from dialogentail.report.tables import format_table
from dialogentail.report.wording import format_coefficient, format_estimate, format_p
from dialogentail.stats.bootstrap import Interval


def test_numbers_line_up_whatever_follows_them():
    rows = [
        ("007", format_estimate(0.4912, Interval(0.42, 0.55)), 1.5, "yes"),
        ("  日本", format_estimate(-0.05, Interval(-0.2, -0.01)), None, "no"),
    ]
    assert format_table(rows, ["name", "rho", "mean", "kept"]).splitlines() == [
        "name                   rho    mean  kept",
        "------  ------------------  ------  ------",
        "007      .491 [.42, .55]     1.500  yes",
        "  日本  -.050 [-.20, -.01]       -  no",
    ]


def test_a_cell_cannot_command_the_terminal():
    assert format_table([["a\x1b[2J\nb"]], ["x\ry"]).splitlines()[::2] == ["x y", r"a\x1b[2J b"]


@pytest.mark.parametrize(("value", "text"), [(-0.0001, ".000"), (0.9996, "1.000"), (-1, "-1.000")])
def test_coefficients(value, text):
    assert format_coefficient(value) == text


@pytest.mark.parametrize(("p", "text"), [(0, "<.001"), (0.001, ".001"), (0.25, ".250")])
def test_p_values(p, text):
    assert format_p(p) == text
