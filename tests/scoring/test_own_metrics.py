import json
import sys

import pytest

METRIC = """
def words(history, response):
    print("looking at", response)
    return len(response.split()) + len(history)
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Write ``mine.py`` in the working folder, as a new process would find it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])

    def write(source=METRIC):
        sys.modules.pop("mine", None)
        (tmp_path / "mine.py").write_text(source)

    yield write
    sys.modules.pop("mine", None)


@pytest.fixture
def rated(jsonl):
    rows = [
        {"history": [f"q{n}"], "response": "a " * (n % 3 + size), "system": system, "rating": n % 3 + size}
        for system, size in (("old", 3), ("new", 1))
        for n in range(12)
    ]
    return jsonl(rows, "rated.jsonl")


def test_a_function_is_named_after_itself_and_skips_empty_replies(module, score, replies):
    module()
    rows = score(replies(["a b", " "]), metrics="mine:words,length")
    assert [(row["words"], row["length"]) for row in rows] == [(3, 2), (None, None)]
    assert rows[0]["words_signature"].startswith("words|code:")


def test_it_is_never_cached_even_when_its_own_text_stays(module, score, replies):
    for factor in (1, 2):
        module(f"FACTOR = {factor}\ndef scaled(history, response):\n    return FACTOR\n")
        assert score(replies(["a"]), metrics="mine:scaled")[0]["scaled"] == factor


def test_it_gets_gates_tests_correlations_and_plots(module, cli, rated, tmp_path):
    module()
    own = ("--metrics", "mine:words", "--json")
    assert [cli("score", rated, *own, "--fail_under", f"words={least}").status for least in (3, 5)] == [0, 1]

    compared = cli("compare", rated, *own, "--fail_on_regression")
    (pair,) = json.loads(compared.out)["pairs"]
    assert (compared.status, pair["metric"], pair["difference"]) == (1, "words", -2)

    board = json.loads(cli("benchmark", rated, *own, "--resamples", 20).out)["boards"]["spearman"]
    assert board["mean"]["metrics"]["words"]["value"] == pytest.approx(1)

    assert cli("evaluate", "--response_file", rated, *own, "--resamples", 20).status == 0
    assert (tmp_path / "plots" / "rated_words_correlation.pdf").is_file()


def test_a_baseline_from_another_version_of_the_function_is_refused(module, cli, replies):
    module()
    logs = replies(["a b", "c"])
    cli("score", logs, "--metrics", "mine:words", "--output", "old.csv")
    assert cli("compare", "old.csv", logs, "--metrics", "mine:words").status == 0
    assert "Give the function in --metrics" in cli("compare", "old.csv", logs).err
    module(METRIC.replace("+ len(history)", "* 1000"))
    assert "signatures of words differ" in cli("compare", "old.csv", logs, "--metrics", "mine:words").err


@pytest.mark.parametrize("column", ["mine:words", "words"])
def test_no_file_causes_an_import(module, cli, jsonl, replies, tmp_path, column):
    module("open('imported', 'w').close()\n" + METRIC)
    marks = {f"{column}_signature": "mine:words|code:mine:words|dialogentail:0.1.0", "dialogentail_format": 1}
    rows = [{"conversation_id": n, "history": ["hi"], "response": "a", column: n, **marks} for n in range(3)]
    old, new = jsonl(rows, "old.jsonl"), jsonl(rows, "new.jsonl")
    assert cli("compare", old, new).status == 0
    assert cli("compare", old, replies(["a"])).status == 2
    assert cli("score", old, "--metrics", "length").status == 0
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize(
    ("source", "metrics", "message"),
    [
        ("def f(h, r):\n    return 1 / (r != 'c')", "mine:f", "f failed on row 1, the reply 'c': ZeroDivisionError"),
        ("def f(h, r):\n    return h[5]", "mine:f", "mine.py, line 2)"),
        ("def f(h, r):\n    raise SystemExit(0)", "mine:f", "f failed on row 0"),
        ("def f(h, r):\n    return '0.5'", "mine:f", "f gave '0.5' for row 0"),
        ("import numpy\ndef f(h, r):\n    return numpy.ones(2)", "mine:f", "f gave array"),
        ("def f(r):\n    return 1", "mine:f", "f cannot take a history and a response"),
        ("f = 3", "mine:f", "the metric 3 is no function"),
        ("\nraise SystemExit(0)", "mine:f", "mine.py, line 2)"),
        ("", "mine:f", "has no attribute 'f'. Check"),
        ("", "yours:f", "No module named 'yours'. Check"),
        ("", "mine.py:f", "write my_file:my_metric"),
        ("length = max", "mine:length", "one of our own columns"),
        ("rating = max", "mine:rating", "one of our own columns"),
        ("bleu_turn1 = max", "mine:bleu_turn1", "one of our own columns"),
        ("coherence_truncated = max", "coherence,mine:coherence_truncated", "two metrics have a column"),
        ("f = max\nclass A:\n    f = min", "mine:f,mine:A.f", "two functions are named f"),
    ],
)
def test_mistakes_are_named(module, cli, replies, source, metrics, message):
    module(source)
    outcome = cli("score", replies(["a b", "c"]), "--metrics", metrics)
    assert outcome.status == 2
    assert message in outcome.err


def test_a_failing_function_loses_no_work_of_the_other_metrics(module, cli, replies, computed):
    module("def f(h, r):\n    return 1 / 0")
    for _ in range(2):
        assert cli("score", replies(["a"]), "--metrics", "mine:f,length").status == 2
    assert computed == [["a"]]


def test_an_input_column_of_the_same_name_is_kept_apart(module, score, jsonl):
    module()
    (row,) = score(jsonl([{"history": ["hi"], "response": "a", "words": "theirs"}]), metrics="mine:words")
    assert (row["words"], row["input_words"]) == (2, "theirs")
