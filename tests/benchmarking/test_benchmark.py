import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from dialogentail.datasets.rated import load_rated
from dialogentail.errors import InputError
from dialogentail.metrics import METRICS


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


def test_todays_sets_have_a_mean_for_each_kind(benchmark, public_data, tmp_path):
    names = ("helpsteer", "mt-bench", "llmbar", "fed-dialogue")
    boards = benchmark(*names, "--metrics", "length", "--output", tmp_path / "rows.jsonl")["boards"]
    assert {name: {s: each["n"] for s, each in board["sets"].items()} for name, board in boards.items()} == {
        "spearman": {"helpsteer": 500},
        "accuracy": {"mt-bench": 872, "llmbar": 419},
        "conversation_spearman": {"fed-dialogue": 125},
    }
    accuracies = []
    for name in ("mt-bench", "llmbar"):
        leads = np.array([len(a.response.split()) - len(b.response.split()) for a, b in load_rated(name).pairs()])
        accuracies.append(np.mean((leads > 0) + (leads == 0) / 2))
    assert boards["accuracy"]["mean"]["metrics"]["length"]["value"] == pytest.approx(np.mean(accuracies))

    rows = pd.read_json(tmp_path / "rows.jsonl", lines=True).query("set == 'fed-dialogue'")
    means = rows.groupby("conversation_id")[["length", "rating"]].mean().round(9)
    found = boards["conversation_spearman"]["mean"]["metrics"]["length"]
    assert found["value"] == pytest.approx(stats.spearmanr(means["length"], means["rating"])[0])


def test_a_tie_counts_a_half_and_a_pair_needs_both_scores(cli, benchmark, public_data, tmp_path):
    ratings = pd.Series([example.rating for example in load_rated("llmbar").examples])
    scores = {"right": ratings.where(ratings.index > 0), "flat": 1, "semantic_distance": ratings}
    pd.DataFrame(scores).to_csv(tmp_path / "s.csv", index_label="id")
    words = ("llmbar", "--scores", tmp_path / "s.csv", "--score_column", ",".join(scores))
    figures = benchmark(*words)["boards"]["accuracy"]["mean"]["metrics"].values()
    assert [(figure["value"], figure["n"]) for figure in figures] == [(1, 418), (0.5, 419), (0, 419)]
    assert "Pairs with no right score are left out: 1 of llmbar." in cli("benchmark", *words).out


def test_a_group_keeps_its_own_mean_among_other_sets(benchmark, public_data):
    alone = benchmark("report", "--metrics", "length")["boards"]["spearman"]
    mixed = benchmark("demo", "report", "--metrics", "length")["boards"]["spearman"]
    assert (alone["groups"], mixed["groups"]) == ({}, {"report": alone["mean"]})


def test_an_aspect_takes_the_sets_of_a_group_that_rate_it(cli, benchmark, public_data):
    (standing,) = benchmark("--aspect", "Relevant", "--metrics", "length")["boards"]["spearman"]["sets"].values()
    assert (standing["metrics"]["length"]["value"], standing["published"]) == (pytest.approx(-0.041, abs=5e-4), {})
    assert "grade-convai2 is not rated for" in cli("benchmark", "grade-convai2", "--aspect", "relevant").err
    assert "Choose from overall, natural" in cli("benchmark", "--aspect", "funny").err


def test_in_a_file_an_aspect_is_a_column(benchmark, rated):
    path, table = rated("one")
    found = benchmark(path, "--aspect", "poor", "--score_column", "good")["boards"]["spearman"]["mean"]
    assert found["metrics"]["good"]["value"] == pytest.approx(stats.spearmanr(table["good"], table["poor"])[0])


@pytest.mark.parametrize(("name", "function"), [("pearson", stats.pearsonr), ("kendall", stats.kendalltau)])
def test_another_correlation_by_response_and_by_system(benchmark, rated, name, function):
    path, table = rated("one")
    table["system"] = [f"bot {row % 5}" if row else None for row in range(80)]
    table.to_csv(path, index=False)
    found = benchmark(path, "--score_column", "good", "--correlation", name)
    by_response, by_system = found["boards"][name]["mean"]["metrics"]["good"], found["system_level"]["one"]["good"]
    assert by_response["value"] == pytest.approx(function(table["good"], table["rating"])[0])
    means = table.groupby("system")[["good", "rating"]].mean()
    assert (by_system["value"], by_system["n"]) == (pytest.approx(function(means["good"], means["rating"])[0]), 5)


def test_published_figures_stand_only_beside_spearman(benchmark, public_data):
    found = benchmark("fed-turn", "--metrics", "length", "--correlation", "pearson")
    assert found["boards"]["pearson"]["mean"]["published"] == {}


def test_a_threshold_is_in_the_metrics_own_direction(cli, benchmark, rated):
    path, table = rated("one")
    table.assign(good=table["rating"] / 10, semantic_distance=6 - table["rating"]).to_csv(path, index=False)
    words = (path, "--score_column", "good,semantic_distance,flat", "--bad_at", 3)
    found = benchmark(*words)["thresholds"]["one"]["metrics"]
    assert [found[metric]["value"] for metric in ("good", "semantic_distance")] == pytest.approx([0.35, 2.5])
    assert (found["good"]["bad"], found["good"]["recall"]["value"]) == ((table["rating"] <= 3).sum(), 1)
    out = cli("benchmark", *words).out
    assert all(text in out for text in ("under 0.35", "over 2.5", "No threshold for flat: every response has the"))


def test_only_a_users_file_gets_a_threshold_unasked(benchmark, rated):
    thresholds = benchmark(rated("one")[0], "demo", "--metrics", "length")["thresholds"]
    assert {name: (each["bad_at"], each["bad_at_assumed"]) for name, each in thresholds.items()} == {
        "one": (pytest.approx(7 / 3), True)
    }


def test_a_small_sample_gets_a_warning_beside_its_intervals(cli, rated):
    path, table = rated("one")
    assert cli("benchmark", path, "--score_column", "good").out.count("Warning: small sample") == 2
    pd.concat([table, table.assign(history=table["history"] + "!")]).to_csv(path, index=False)
    assert "Warning" not in cli("benchmark", path, "--score_column", "good").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("demo", "--bad_at", 3), "--bad_at 3 does not divide the ratings, which run from 0 to 3"),
        (("demo", "--bad_at", "nan"), "expected a number"),
        (("llmbar", "--bad_at", 0), "a threshold needs a rating of each reply"),
        (("llmbar", "--correlation", "kendall"), "Leave out --correlation"),
        (("fed-turn", "--columns", "rating=nonsense"), "--columns cannot apply"),
        (("mine.csv", "--columns", "rating=a", "--aspect", "b"), "both name the rating"),
    ],
)
def test_a_flag_that_cannot_be_heeded_is_refused(cli, public_data, words, message):
    run = cli("benchmark", *words, "--metrics", "length")
    assert (run.status, message in run.err) == (2, True)


@pytest.fixture
def stand_in_models(monkeypatch):
    """The judge is `length` under another name; the result sets how the cosine's encoder behaves."""
    monkeypatch.setitem(METRICS, "coherence", replace(METRICS["length"], name="coherence", alias_of="length"))

    def encoder(sentences):
        embedding = SimpleNamespace(settings={}, sentences=sentences)
        monkeypatch.setattr("dialogentail.metrics.semantic.find_embedding", lambda *_: embedding)

    return encoder


def test_baselines_stand_beside_a_judge_and_cost_other_tests_no_power(benchmark, stand_in_models):
    stand_in_models(lambda texts: {text: np.array([len(text), text.count("e")]) for text in texts})
    beside, alone = (benchmark("demo", "--metrics", "coherence,bleu", *more) for more in ((), ["--no_baselines"]))
    assert (beside["baselines"], alone["baselines"]) == (["length", "cosine"], [])
    beside, alone = (each["boards"]["spearman"]["mean"] for each in (beside, alone))
    assert list(beside["metrics"]) == ["coherence", "bleu", "length", "cosine"]
    assert beside["first_metric_leads"]["bleu"] == alone["first_metric_leads"]["bleu"]
    assert benchmark("demo", "--metrics", "bleu")["baselines"] == []


def test_a_judge_is_measured_even_where_the_cosines_model_cannot_be_had(cli, stand_in_models):
    def offline(_):
        raise InputError("cannot be loaded")

    stand_in_models(offline)
    run = cli("benchmark", "demo", "--json")
    assert json.loads(run.out)["baselines"] == ["length"]
    assert "The cosine baseline is left out: cannot be loaded" in run.err
