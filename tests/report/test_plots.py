import matplotlib
import numpy as np
import pytest

from dialogentail.report import plots, style
from dialogentail.report.plots import Category, Layout
from dialogentail.report.style import plain_label, render
from dialogentail.stats.bootstrap import Interval
from dialogentail.stats.regression import fit_line

LAYOUT = Layout([Category("a"), Category("b"), Category("c")], "title", "value", horizontal=True)


def test_jitter_moves_the_dots_but_not_the_line():
    ratings = np.array([1.0, 1, 2, 2, 3, np.nan])
    scores = 2 * ratings + 1
    line = fit_line(ratings, scores, range(6))
    (axes,) = plots.regression_plot(ratings, scores, line, title="", note="", x_label="", y_label="").axes
    moved = np.abs(axes.collections[0].get_offsets()[:, 0] - ratings)
    assert 0 < moved.min() <= moved.max() <= 0.1
    assert axes.lines[0].get_xydata()[[0, -1]] == pytest.approx(np.array([[1, 3], [3, 7]]))


def test_an_empty_category_keeps_its_place():
    (axes,) = plots.line_plot(LAYOUT, [(0.5, Interval(0.25, 0.75)), None, (1.0, None)]).axes
    line, interval = (each.get_xydata().tolist() for each in axes.lines[:2])
    assert (line, interval) == ([[0.5, 0], [1, 2]], [[0.25, 0], [0.75, 0]])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b", "c"]


def test_a_pdf_embeds_its_fonts_repeats_exactly_and_leaves_the_callers_settings():
    before = dict(matplotlib.rcParams)
    groups = [np.array([1.0, 2, np.nan]), np.array([]), np.array([3.0])]
    first, second = (render(plots.box_plot(LAYOUT, groups), "pdf") for _ in range(2))
    assert first == second
    assert b"/FontFile2" in first
    assert b"/Type3" not in first
    assert dict(matplotlib.rcParams) == before


def test_long_names_keep_both_ends():
    assert plain_label("checkpoints/" + "x" * 40 + "/step-9000") == "checkpoints/xxx…xxxxxx/step-9000"


def test_a_label_is_drawn_with_an_installed_font_or_else_there_is_a_notice(monkeypatch, caplog):
    def figure(name):
        return plots.bar_plot(Layout([Category(name)], "", ""), [1])

    # Of matplotlib's own fonts, STIX has this kana and the default has none.
    stix = matplotlib.font_manager.findfont("STIXGeneral")
    monkeypatch.setattr(matplotlib.font_manager, "findSystemFonts", lambda: [stix])
    style._fallback_fonts.cache_clear()
    assert b"STIXGeneral" in render(figure("の"), "svg")
    assert not caplog.text
    assert "模型</text>" in render(figure("模型"), "svg").decode()
    assert "No installed font has 型模" in caplog.text
    style._fallback_fonts.cache_clear()
