import gzip
import io
import json
import sys

import pytest

from dialogentail import __version__


def test_an_empty_response_is_null_and_counted(cli, score, replies):
    path = replies(["hi", "", "ok then"])
    assert [(row["id"], row["length"]) for row in score(path)] == [(0, 1), (1, None), (2, 2)]
    result = json.loads(cli("score", path, "--metrics", "length", "--json").out)
    assert [row["length"] for row in result["rows"]] == [1, None, 2]
    assert result["metrics"]["length"] == {"mean": 1.5, "scored": 2, "null": 1, "truncated": 0}
    assert result["signatures"] == {"length": f"length|tokens:whitespace|dialogentail:{__version__}"}
    assert "1 row could not be scored" in cli("score", path, "--metrics", "length").err


def test_no_rows_give_an_empty_result(cli, score, replies):
    assert score(replies([])) == []
    result = json.loads(cli("score", replies([]), "--metrics", "length", "--json").out)
    assert (result["rows"], result["count"], result["metrics"]["length"]["mean"]) == ([], 0, None)


def test_a_row_without_a_reference_keeps_its_other_scores(score, jsonl):
    rows = [{"history": "hi", "response": "a b c d", "reference": "a b c d"}, {"history": "hi", "response": "a b"}]
    first, second = score(jsonl(rows), metrics="bleu,length")
    assert first["bleu"] == pytest.approx(100)
    assert (second["bleu"], second["length"]) == (None, 2)


def test_the_terminal_shows_rows_and_means_and_obeys_no_escape(cli, jsonl):
    rows = [{"history": "hi", "response": text, "system": name} for name, text in [("a", "\x1b[2Jone"), ("b", "x y z")]]
    out = cli("score", jsonl(rows), "--metrics", "length").out
    lines = [line.split() for line in out.splitlines()]
    assert ["1", "b", "3", "x", "y", "z"] in lines
    assert ["all", "2", "2.000"] in lines
    assert "\x1b" not in out


@pytest.mark.parametrize(("words", "pack"), [(["-"], bytes), ([], bytes), (["-"], gzip.compress)])
def test_stdin(score, replies, monkeypatch, words, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(replies(["a b", "c"]).read_bytes()))))
    assert [row["length"] for row in score(*words)] == [2, 1]


def test_a_named_set_says_that_its_ratings_are_model_labelled(score):
    rows = score("demo")
    assert len({row["system"] for row in rows}) == 4
    assert all(row["rating_is_model_labelled"] for row in rows)


def test_parallel_text_files(score, tmp_path):
    texts = {"contexts": "hi\thello\nbye\n", "responses": "a b c d\nno\n", "references": "a b c d\nsee you\n"}
    flags = []
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        flags += [f"--{name}", tmp_path / name]
    rows = score(*flags, metrics="bleu")
    assert [row["history"] for row in rows] == [["hi", "hello"], ["bye"]]
    assert [row["bleu"] for row in rows] == pytest.approx([100, 0])


def test_scores_do_not_depend_on_the_chunk_size(score, replies, tiny_nli):
    path = replies(["i like cats", "no", "", "what a great day it is today", "no"])
    one, many = (
        score(path, "--bert_dir", tiny_nli, "--no_cache", "--chunk_size", size, metrics="entailment") for size in (1, 9)
    )
    assert len({row["entailment"] for row in one}) == 4
    assert [row["entailment"] for row in one] == pytest.approx([row["entailment"] for row in many], abs=1e-4)


def test_choosing_a_model_chooses_its_metric(cli, replies, tiny_vectors):
    result = json.loads(cli("score", replies(["hi"]), "--embedding", tiny_vectors, "--json").out)
    assert list(result["metrics"]) == ["semantic_similarity"]


@pytest.mark.parametrize("words", [["--json"], ["--output", "-"]])
def test_json_is_utf8_in_any_locale(cli, replies, monkeypatch, words):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert cli("score", replies(["naïve 🙂"]), "--metrics", "length", *words).status == 0
    assert "naïve 🙂" in stdout.buffer.getvalue().decode()


def test_cuts_are_counted_even_from_the_cache(cli, jsonl, tiny_nli):
    path = jsonl([{"history": ["hello " * words], "response": "hi"} for words in (1, 500)])
    for _ in range(2):
        assert "1 row had to be cut" in cli("score", path, "--metrics", "entailment", "--bert_dir", tiny_nli).err


@pytest.mark.parametrize(("minimum", "status"), [(1.9, 0), (2, 0), (2.0001, 1)])
def test_fail_under_holds_the_mean(cli, replies, tmp_path, minimum, status):
    gates = ["--fail-under", f"length={minimum}", "--max-empty", 0.5]
    outcome = cli("score", replies(["a", "", "a b c"]), *gates, "-o", tmp_path / "s.csv")
    assert outcome.status == status
    assert ("Failed" if status else "Passed") in outcome.err
    assert (tmp_path / "s.csv").exists()


def test_a_gate_with_nothing_scored_fails(cli, replies):
    assert cli("score", replies([""]), "--fail_under", "length=0").status == 1


def test_every_gate_counts(cli, replies):
    outcome = cli("score", replies(["a"]), "--metrics", "length", "--fail_under", "length=1,bleu=1", "--json")
    assert outcome.status == 1
    assert [(gate["metric"], gate["passed"]) for gate in json.loads(outcome.out)["gates"]] == [
        ("length", True),
        ("bleu", False),
        (None, True),
        (None, True),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("input.jsonl --fail_under length", "METRIC=MEAN"),
        ("input.jsonl --fail_under length=nan", "METRIC=MEAN"),
        ("input.jsonl --fail_under length=0,6", "METRIC=MEAN"),
        ("input.jsonl --fail_under lenght=1", "no metric named 'lenght'"),
        ("input.jsonl --fail_under semantic_distance=0.5", "a lower semantic_distance is better"),
        ("input.jsonl --output scores.xyz", "does not say which format"),
        ("input.jsonl --output input.jsonl", "would replace"),
        ("input.jsonl --output a.json --report ./a.json", "would replace"),
        ("input.jsonl --report .", "is a folder"),
        ("input.jsonl --report input.jsonl/report.html", "cannot be written"),
        ("input.jsonl --json --output -", "stdout to itself"),
        ("input.jsonl --responses input.jsonl", "Give one of them"),
        ("input.jsonl --ray_workers 2", "needs --ray"),
        ("--contexts input.jsonl", "need --responses"),
        ("--ray input.jsonl", "before --ray"),
        ("missing.jsonl --json", "no such file"),
    ],
)
def test_mistakes_are_refused_before_any_scoring(cli, replies, computed, monkeypatch, words, message):
    monkeypatch.chdir(replies(["hi"]).parent)
    outcome = cli("score", *words.split(), "--metrics", "length")
    assert (outcome.status, outcome.out, computed) == (2, "", [])
    assert message in outcome.err


def test_a_bad_row_leaves_the_old_output_and_nothing_else(cli, replies, tmp_path):
    path = replies(["a", "b", "c"])
    path.write_text(path.read_text() + "{broken\n")
    output = tmp_path / "scores.jsonl"
    output.write_text("old")
    outcome = cli("score", path, "--metrics", "length", "--chunk_size", 1, "--output", output)
    assert outcome.status == 2
    assert f"{path}:4" in outcome.err
    assert output.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [path, output]
    assert cli("score", path, "--metrics", "length", "--chunk_size", 1, "--json").out == ""
