"""Which data a run reads. Downloads are off in tests, so the paper's files are there only when put by hand."""

import os
import shutil
from pathlib import Path

import pytest

from dialogentail.datasets.rated.paper import paper_files as places

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def reddit_at_hand(paper_files):
    for source, place in zip((paper_files.responses, paper_files.judgments), places("reddit"), strict=True):
        target = Path(os.environ["DIALOGENTAIL_DATA"], place)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def test_without_the_reddit_files_the_demo_runs_and_says_so(evaluate):
    run = evaluate("--metrics", "length")
    assert run.results["data"] == "demo"
    assert "runs `demo` instead" in run.err
    assert "responses_reddit.txt" in run.err


@pytest.mark.parametrize(
    "flag", [("--response_file", "reddit"), ("--human_judgment", "mine.pkl"), ("--generator_types", "a", "b")]
)
def test_a_data_flag_never_gets_the_demo(evaluate, flag):
    run = evaluate("--metrics", "length", *flag)
    assert (run.status, run.out, run.files) == (2, "", set())
    assert "responses_reddit.txt" in run.err


@pytest.mark.usefixtures("reddit_at_hand")
def test_reddit_is_the_default_and_keeps_its_ratings_to_itself(evaluate, paper_files):
    results = evaluate("--metrics", "length").results
    assert (results["data"], results["agreement"]["n"], results["agreement"]["scale_assumed"]) == ("reddit", 48, False)
    assert evaluate("--metrics", "length", "--response_file", paper_files.responses).results["agreement"] is None


def test_a_rated_set_brings_its_ratings_scale_and_raters(evaluate, public_data):
    run = evaluate("--response_file", "grade-convai2", "--metrics", "length")
    agreement = run.results["agreement"]
    assert (run.results["responses"], run.results["conversations"], agreement["raters"]["n"]) == (600, 258, 600)
    assert (agreement["scale"]["low"], agreement["scale"]["high"]) == (1, 5)
    assert "Krippendorff's alpha" in run.out
