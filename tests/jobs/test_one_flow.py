"""What all four jobs share: the choice of metrics, revisions, the score table, notices and the output guard."""

import csv
import json
import os
import sys
from dataclasses import replace

import pytest

import dialogentail
from dialogentail.metrics import METRICS, MetricSpec, choose_metrics, column_spec
from dialogentail.metrics.base import MetricOptions


class Vowels:
    """Counts a reply's vowels, and reads only its first 12 characters."""

    columns = ("vowels", "vowels_truncated")
    letters = "aeiou"

    def __init__(self, options):
        self.settings = {}

    def score(self, examples):
        return [
            {"vowels": sum(map(e.response[:12].count, self.letters)), "vowels_truncated": int(len(e.response) > 12)}
            for e in examples
        ]


class VowelsAndY(Vowels):
    letters = "aeiouy"


@pytest.fixture(autouse=True)
def vowels(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(METRICS, "vowels", MetricSpec("vowels", Vowels, better="lower", range=(0, 12)))
    with (tmp_path / "mine.csv").open("w", newline="") as file:
        rows = [
            (f"question {n}", s, "ay " * (n % 3 + words), n % 3 + words)
            for s, words in [("a", 1), ("b", 3)]
            for n in range(9)
        ]
        csv.writer(file).writerows([("history", "system", "response", "rating"), *rows])


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr("dialogentail.jobs.evaluate.Gallery", lambda *_: [])


@pytest.fixture
def run(cli):
    """A job's JSON, on the file given."""

    def job(name, path, *flags):
        source = ["--response_file", path, "--plots_dir", "plots", "--last_turns", 0] if name == "evaluate" else [path]
        outcome = cli(name, *source, *flags, "--json", *(["--resamples", 20] if name != "score" else []))
        assert outcome.status == 0, outcome.err
        outcome.json = json.loads(outcome.out)
        return outcome

    return job


JOBS = ["score", "compare", "benchmark", "evaluate"]
WRITERS = {"score": ["--output", "out.csv"], "benchmark": ["--output", "out.csv"], "evaluate": []}


@pytest.mark.parametrize("job", JOBS)
def test_one_row_of_the_table_reaches_every_job_with_the_same_notice(run, tmp_path, job):
    outcome = run(job, "mine.csv", "--metrics", "vowels")
    assert outcome.json["signatures"]["vowels"].startswith("vowels|")
    assert "vowels: 3 rows had to be cut to fit the model.\n" in outcome.err
    assert (job == "evaluate") == (tmp_path / "plots" / "mine_vowels_correlation.pdf").exists()


def test_it_reaches_python_too():
    assert dialogentail.score(["hi"], "banana", metrics="vowels").vowels == 3
    assert list(dialogentail.score_batch("mine.csv", metrics="vowels")["vowels"][:3]) == [1, 2, 3]


@pytest.mark.parametrize(("metric", "outcome", "status"), [("vowels", "worse", 1), ("length", "higher", 2)])
def test_direction_comes_from_the_spec(cli, run, metric, outcome, status):
    result = run("compare", "mine.csv", "--metrics", metric).json
    assert result["pairs"][0]["outcome"] == outcome
    assert result["verdict"].startswith(f"b is {outcome} than a")
    assert cli("compare", "mine.csv", "--metrics", metric, "--fail_on_regression").status == status


def test_no_length_is_best(run):
    verdict = run("compare", "demo", "--metrics", "length").json["verdict"]
    assert "has the highest mean length" in verdict
    assert "better" not in verdict


def test_a_metrics_further_columns_have_its_direction():
    assert column_spec("semantic_distance_turn1").better == "lower"
    assert column_spec("rating").better == "higher"


@pytest.mark.parametrize(
    "words",
    [
        ["benchmark", "mine.csv", "--output", "mine.csv"],
        ["benchmark", "mine.csv", "--output", "link.csv"],
        ["benchmark", "demo", "--scores", "mine.csv", "--output", "./mine.csv"],
        ["score", "-", "--output", "mine.csv"],
        ["score", "--report", "mine.csv"],
        ["score", "demo", "--dull_responses", "mine.csv", "--output", "mine.csv"],
        ["score", "--responses", "link.csv", "--output", "mine.csv"],
        ["compare", "-", "demo", "--report", "mine.csv"],
        ["evaluate", "--response_file", "link.html", "--report", "link.html"],
        ["evaluate", "--response_file", "demo", "--human_judgment", "mine.csv", "--report", "link.html"],
    ],
    ids=" ".join,
)
def test_no_output_replaces_an_input(cli, tmp_path, monkeypatch, words):
    before = (tmp_path / "mine.csv").read_bytes()
    os.link("mine.csv", "link.csv")
    (tmp_path / "link.html").symlink_to("mine.csv")
    with (tmp_path / "mine.csv").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        outcome = cli(*words, "--metrics", "length")
    assert outcome.status == 2
    assert "would replace an input" in outcome.err
    assert (tmp_path / "mine.csv").read_bytes() == before


@pytest.mark.usefixtures("no_plots")
def test_evaluate_keeps_its_own_scores_when_they_are_the_input(cli, run):
    run("evaluate", "mine.csv", "--metrics", "length")
    assert "would replace an input" in cli("--response_file", "plots/scores.csv", "--metrics", "vowels").err


def test_a_name_that_says_no_format_is_refused_before_scoring(cli, monkeypatch):
    monkeypatch.delattr(Vowels, "score")
    assert "which format" in cli("benchmark", "mine.csv", "--metrics", "vowels", "--output", "rows.txt").err


def test_a_new_version_keeps_the_cache_and_the_baselines(run, monkeypatch, tmp_path):
    run("score", "mine.csv", "--metrics", "vowels", "--output", "old.jsonl")
    monkeypatch.setattr("dialogentail.scores.signatures.__version__", "9.9")
    monkeypatch.delattr(Vowels, "score")
    again = run("score", "mine.csv", "--metrics", "vowels", "--output", "new.jsonl")
    assert again.json["signatures"] == {"vowels": "vowels|dialogentail:9.9"}
    assert not run("compare", "old.jsonl", "new.jsonl").json["regression"]
    (tmp_path / "both.jsonl").write_text((tmp_path / "old.jsonl").read_text() + (tmp_path / "new.jsonl").read_text())
    assert len(dialogentail.read_scores("both.jsonl")) == 36


def test_a_baseline_of_an_earlier_revision_is_scored_again(cli, run, monkeypatch):
    first = METRICS["vowels"]
    old = run("score", "mine.csv", "--metrics", "vowels", "--output", "old.csv").json
    run("score", "mine.csv", "--metrics", "vowels", "--output", "short.csv", "--history_turns", 0)
    monkeypatch.setitem(METRICS, "vowels", replace(first, builder=VowelsAndY, revision=2))
    new = run("score", "mine.csv", "--metrics", "vowels", "--output", "new.csv").json
    assert new["metrics"]["vowels"]["mean"] == 2 * old["metrics"]["vowels"]["mean"]
    assert new["signatures"]["vowels"].startswith("vowels|revision:2|")

    for pair in [("old.csv", "mine.csv"), ("old.csv", "new.csv"), ("new.csv", "mine.csv")]:
        outcome = run("compare", *pair, "--no_cache")
        means = [system["mean"] for system in outcome.json["systems"]]
        assert (means[:2], outcome.json["signatures"]) == (means[2:], new["signatures"])
        assert ("its stored text is scored again" in outcome.err) == ("old.csv" in pair)
    assert "its history was shortened" in cli("compare", "short.csv", "mine.csv").err
    monkeypatch.setitem(METRICS, "vowels", first)
    assert "upgrade dialogentail" in cli("compare", "new.csv", "mine.csv").err


@pytest.mark.parametrize(
    ("named", "flags", "chosen"),
    [
        ("", "", "coherence"),
        ("", "entailment_model", "entailment"),
        ("", "esim_model", "entailment"),
        ("", "entailment_model esim_model", "entailment entailment_esim"),
        ("bleu", "consistency_model coherence_model", "bleu coherence consistency"),
        ("entailment bleu", "entailment_model esim_model", "entailment entailment_esim bleu"),
        ("entailment_esim", "entailment_model esim_model", "entailment_esim entailment"),
        ("greedy", "embedding", "greedy"),
        ("greedy", "embedding dull_responses", "greedy semantic_similarity"),
    ],
)
def test_a_model_flag_makes_its_metric_run(named, flags, chosen):
    specs = choose_metrics(named.split(), MetricOptions(**dict.fromkeys(flags.split(), "model")))
    assert [spec.name for spec in specs] == chosen.split()


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("job", JOBS)
def test_every_job_runs_both_entailment_models(run, tiny_nli, shared, job):
    archive = shared / "oracles" / "allennlp" / "esim_0.8" / "model.tar.gz"
    flags = ["--bert_dir", tiny_nli, "--esim_model", archive, *(["--metrics", "entailment"] * (job == "evaluate"))]
    signatures = run(job, "mine.csv", *flags).json["signatures"]
    assert {name: text.split(":")[0] for name, text in signatures.items()} == {
        "entailment": "entailment|model",
        "entailment_esim": "entailment|esim",
    }


def test_a_model_flag_is_refused_where_stored_scores_came_from_another(cli, run, tiny_nli):
    run("score", "mine.csv", "--bert_dir", tiny_nli, "--max_length", 20, "--output", "old.csv")
    assert cli("compare", "old.csv", "--bert_dir", tiny_nli, "--max_length", 20).status == 0
    assert "signatures of entailment differ" in cli("compare", "old.csv", "--bert_dir", tiny_nli).err


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("source", ["mine.csv", "demo"])
@pytest.mark.parametrize("writer", WRITERS)
def test_whatever_one_command_writes_the_others_read(run, tmp_path, writer, source):
    run(writer, source, "--metrics", "length", *WRITERS[writer])
    if writer == "evaluate":
        (tmp_path / "plots" / "scores.csv").rename("out.csv")
    assert_read_alike(run, source, "out.csv")


@pytest.mark.usefixtures("no_plots")
def test_ratings_stored_only_as_model_labelled_are_read_as_such(run, tmp_path):
    run("score", "demo", "--metrics", "length", "--output", "out.jsonl")
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    kept = ({name: value for name, value in row.items() if not name.startswith("rating")} for row in rows)
    (tmp_path / "out.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in kept))
    assert_read_alike(run, "demo", "out.jsonl")


def assert_read_alike(run, source, written):
    def findings(path):
        compared = run("compare", path, "--metrics", "rating")
        board = run("benchmark", path, "--metrics", "vowels").json["boards"]["spearman"]["mean"]
        agreement = run("evaluate", path, "--metrics", "vowels").json["agreement"]
        scored = run("score", path, "--metrics", "vowels").json
        labelled = {"model-labelled" in compared.err, board["model_labelled"], agreement["model_labelled"]}
        assert labelled | {bool(scored["rows"][0].get("rating_is_model_labelled"))} == {source == "demo"}
        return compared.json["systems"], board, agreement["turn_level"], scored["systems"]

    assert findings(written) == findings(source)
