import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score


@pytest.fixture
def benchmark(cli):
    def run(*words):
        outcome = cli("benchmark", *words, "--json", "--resamples", 200)
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return run


@pytest.fixture
def rated(tmp_path):
    """Writes a rated file with a good metric, a poor one and a constant one beside the ratings."""

    def write(name, seed=0):
        rng = np.random.default_rng(seed)
        ratings = rng.integers(1, 6, size=80)
        table = pd.DataFrame(
            {
                "history": [f"question {row // 2}" for row in range(80)],
                "response": ["word " * count for count in rng.integers(1, 9, size=80)],
                "rating": ratings,
                "good": ratings + rng.normal(size=80),
                "poor": rng.normal(size=80),
                "flat": 1,
            }
        )
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        return tmp_path / f"{name}.csv", table

    return write


def test_figures_their_mean_and_paired_tests(benchmark, rated):
    (first, one), (second, two) = rated("one"), rated("two", seed=1)
    board = benchmark(first, second, "--score_column", "good,poor", "--metrics", "length")["boards"]["spearman"]
    expected = {
        metric: [stats.spearmanr(table[metric], table["rating"])[0] for table in (one, two)]
        for metric in ("good", "poor")
    }
    assert [each["metrics"]["good"]["value"] for each in board["sets"].values()] == pytest.approx(expected["good"])
    lengths = two["response"].str.split().str.len()
    assert board["sets"]["two"]["metrics"]["length"]["value"] == pytest.approx(
        stats.spearmanr(lengths, two["rating"])[0]
    )
    assert board["mean"]["metrics"]["poor"]["value"] == pytest.approx(np.mean(expected["poor"]))
    lead = board["mean"]["first_metric_leads"]["poor"]
    assert lead["value"] == pytest.approx(np.mean(expected["good"]) - np.mean(expected["poor"]))
    assert 0 < lead["interval"]["low"] < lead["value"] < lead["interval"]["high"]
    assert lead["p"] == pytest.approx(2 * 2 / 201), "the least p of 200 resamples, doubled by Holm"


def test_sets_are_resampled_independently_and_metrics_together(benchmark, rated):
    (first, table), (second, _) = rated("one"), rated("two")
    for path in (first, second):
        table.assign(twin=table["poor"] * 2).to_csv(path, index=False)
    board = benchmark(first, second, "--score_column", "poor,twin")["boards"]["spearman"]
    alone, mean = (each["metrics"]["poor"]["interval"] for each in (board["sets"]["one"], board["mean"]))
    assert (mean["high"] - mean["low"]) / (alone["high"] - alone["low"]) == pytest.approx(0.5**0.5, abs=0.12)
    assert board["mean"]["first_metric_leads"]["twin"] == {"value": 0, "interval": {"low": 0, "high": 0}, "p": 1}


def test_gaps_are_said_in_words(cli, rated):
    path, table = rated("one")
    table.assign(good=table["good"].where(table.index > 2)).to_csv(path, index=False)
    out = cli("benchmark", path, "--score_column", "good,flat").out
    assert "No figure for flat on one: every response has the same score." in out
    assert "Responses with no good score are left out: 3 of one." in out


def test_a_distance_is_negated(benchmark, rated):
    path, table = rated("one")
    table.assign(semantic_distance=-table["rating"]).to_csv(path, index=False)
    found = benchmark(path, "--score_column", "semantic_distance")
    assert found["negated"] == ["semantic_distance"]
    assert found["boards"]["spearman"]["mean"]["metrics"]["semantic_distance"]["value"] == pytest.approx(1)


def test_outside_scores_join_by_id_in_any_order(benchmark, rated, tmp_path):
    path, table = rated("one")
    table[["good"]].sample(frac=1, random_state=0).to_csv(tmp_path / "s.csv", index_label="ID", sep=";", decimal=",")
    assert benchmark(path, "--scores", tmp_path / "s.csv") == benchmark(path, "--score_column", "good")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mine\n0.5\n", "has no column named id"),
        ("id,mine\n0,0.5\n", "lacks 79 of the 80 rows of one, first the id '1'"),
        ("id,mine\n0,0.5\n0,0.6\n", "s.csv:3: the id '0' of one comes a second time"),
        ("id,mine\n80,0.5\n", "s.csv:2: one has no row with the id '80'"),
        ("id,mine\n0,high\n", "s.csv:2: the mine score 'high' is not one number"),
        ("set,id,mine\nOne,0,0.5\n", "it has rows of a set called 'One'"),
        ("id,mine\n", "has no rows"),
        ("id,a,b\n0,1,2\n", "Name the scores with --score_column"),
    ],
)
def test_outside_scores_that_do_not_fit_are_refused(cli, rated, tmp_path, text, words):
    (tmp_path / "s.csv").write_text(text)
    run = cli("benchmark", rated("one")[0], "--scores", tmp_path / "s.csv")
    assert run.status == 2
    assert words in run.err


def test_a_file_without_ratings_or_the_column_is_refused(cli, rated):
    path, table = rated("one")
    assert (
        "has no scores named 'god'; it has the further columns 'good'"
        in cli("benchmark", path, "--score_column", "god").err
    )
    table.drop(columns="rating").to_csv(path, index=False)
    assert "has no ratings" in cli("benchmark", path, "--metrics", "length").err


def test_the_demo_is_marked(cli):
    out = cli("benchmark", "demo", "--metrics", "length").out
    assert "demo (model-labelled)" in out
    assert "human" not in out


def test_the_report_sets_stand_beside_the_published_figures(benchmark, public_data, tmp_path):
    board = benchmark("--metrics", "length", "--output", tmp_path / "rows.jsonl")["boards"]["spearman"]
    assert [each["n"] for each in board["sets"].values()] == [240, 300, 375, 600, 300, 300]
    assert board["mean"]["published"]["DEB"] == pytest.approx(0.323, abs=5e-4)
    assert board["mean"]["metrics"]["length"]["value"] == pytest.approx(0.07, abs=0.02)

    again = benchmark("fed-turn", "--scores", tmp_path / "rows.jsonl", "--score_column", "length")
    assert again["boards"]["spearman"]["sets"] == {"fed-turn": board["sets"]["fed-turn"]}


def test_binary_sets_get_roc_auc_and_a_mean_of_their_own(benchmark, public_data, tmp_path):
    boards = benchmark("decode", "fed-turn", "--metrics", "length", "--output", tmp_path / "rows.jsonl")["boards"]
    rows = pd.read_json(tmp_path / "rows.jsonl", lines=True).query("set == 'decode'")
    assert {name: list(board["sets"]) for name, board in boards.items()} == {
        "roc_auc": ["decode"],
        "spearman": ["fed-turn"],
    }
    expected = roc_auc_score(rows["rating"], rows["length"])
    assert boards["roc_auc"]["mean"]["metrics"]["length"]["value"] == pytest.approx(expected)
