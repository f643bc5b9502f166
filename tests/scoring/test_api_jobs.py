"""Python does what the commands do."""

import dataclasses
import json
import pickle
import sys
from collections import namedtuple
from functools import partial
from typing import get_args

import pandas as pd
import pyarrow as pa
import pytest

import dialogentail
from dialogentail import GateError, InputError, benchmark, compare, evaluate, score_batch
from dialogentail.cli import score as score_command
from dialogentail.cli.flags import given_keywords
from dialogentail.cli.parser import Parser
from dialogentail.jobs.gate_keywords import ScoreKeywords
from dialogentail.jobs.kinds import checked, declared
from dialogentail.logs.reading import ReadOptions
from dialogentail.metrics.base import MetricOptions

QUICK = {"resamples": 20}


def words(history, response):
    return len(response.split())


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def logs(size, **fields):
    return [{"messages": chat(f"q{n}", "a " * (size + n % 3), "more", "b " * size), **fields} for n in range(8)]


RATED = [
    {"history": [f"q{n}"], "response": "a " * (n % 4 + size), "system": system, "rating": n % 4 + size, "tone": -n}
    for system, size in (("old", 1), ("new", 2))
    for n in range(12)
]


def as_dataset(rows):
    return pytest.importorskip("datasets").Dataset.from_list(rows)


def through_arrow(rows):
    """Lists come back as NumPy arrays."""
    return pa.Table.from_pylist(rows).to_pandas()


@pytest.fixture
def printed(cli):
    def run(*words):
        return json.loads(cli(*words, "--metrics", "length", "--resamples", 20, "--json").out)

    return run


@pytest.mark.parametrize("hold", [list, iter, pd.DataFrame, pa.Table.from_pylist, through_arrow, as_dataset])
def test_logs_in_memory_score_as_their_file_does(jsonl, hold):
    renamed = [{"log": row["messages"], "team": "a"} for row in logs(2)]
    options = {"metrics": "length", "columns": {"messages": "log"}}
    table = score_batch(hold(renamed), **options)
    assert table["length"].tolist()[:4] == [2, 2, 3, 2]
    pd.testing.assert_frame_equal(table, score_batch(jsonl(renamed), **options))


def test_bare_lists_of_messages_are_conversations():
    assert score_batch([chat("hi", "a b"), chat("hi", "c", "and?", "d e f")], metrics=words)["words"].tolist() == [
        2,
        1,
        3,
    ]


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ("response history", ("a b", ["hi"])),
        ("reply team context", ("a b", "red", "hi")),
        ("left right", (["hi"], "a b")),
        ("dialog text", (["hi"], "a b")),
    ],
)
def test_named_tuples_are_read_by_name_where_they_have_ours(fields, values):
    table = score_batch([namedtuple("Row", fields)(*values)], metrics="length")
    assert (table.loc[0, "history"], table.loc[0, "response"]) == (["hi"], "a b")


def test_only_a_frame_of_replies_keeps_its_index():
    uneven = pd.DataFrame({"messages": [chat("a", "b", "c", "d"), chat("e")]}, index=["p", "q"])
    assert score_batch(uneven, metrics="length").index.tolist() == [0, 1]


def turns_before(history, response):
    return len(history)


@pytest.mark.parametrize("order", [{"turn": [2, 1, 1]}, {"timestamp": ["2026-01-02", "2026-01-01", "2026-01-01"]}])
def test_a_sessions_rows_get_the_commands_scores_each_in_its_own_place(cli, jsonl, order):
    texts = {"question": ["q2", "other", "q1"], "answer": ["a2", "b1", "a1"]}
    rows = pd.DataFrame({"session_id": ["a", "b", "a"], **order, **texts}, index=[7, 9, 8])
    printed = cli("score", jsonl(rows.to_dict("records")), "--metrics", f"{__name__}:turns_before", "--json").out
    commands = {row["response"]: row["turns_before"] for row in json.loads(printed)["rows"]}
    assert commands == {"a2": 3, "b1": 1, "a1": 1}
    table = score_batch(rows, metrics=turns_before)
    assert list(zip(table.index, table["response"], strict=True)) == [(7, "a2"), (9, "b1"), (8, "a1")]
    assert table["turns_before"].tolist() == [3, 1, 1]
    assert score_batch(rows.to_dict("records"), metrics=turns_before)["turns_before"].tolist() == [3, 1, 1]


def test_compare_gives_the_commands_json_from_logs_or_scores(printed, jsonl, tmp_path):
    old, new = jsonl(logs(3), "old.jsonl"), jsonl(logs(1), "new.jsonl")
    expected = printed("compare", old, new)
    scored = score_batch(logs(3), metrics="length", output=tmp_path / "scores.csv")
    for before in (old, logs(3), pd.DataFrame(logs(3)), scored, dialogentail.read_scores(tmp_path / "scores.csv")):
        assert compare({"old": before, "new": logs(1)}, metrics="length", **QUICK).to_dict() == expected
    assert compare([old, new], metrics="length", **QUICK).to_dict() == expected


def test_a_frame_of_scores_brings_its_metrics_and_signatures():
    scored = score_batch([*logs(3), {"messages": chat("hi", "")}], metrics=words)
    assert compare(scored, scored, **QUICK).to_dict()["signatures"] == scored.attrs["signatures"]
    with pytest.raises(InputError, match="signatures of words differ"):
        compare(scored, logs(1), metrics={"words": lambda history, response: 0})


def test_systems_are_named_by_the_mapping_or_else_by_their_rows_or_place():
    def names(*systems):
        return compare(*systems, metrics=words, **QUICK).systems["system"].tolist()

    assert names({"gpt-4.1": logs(1, model="m"), "demo": logs(2, model="n")}) == ["gpt-4.1", "demo"]
    assert names(logs(1), logs(2)) == names([logs(1), logs(2)]) == ["system1", "system2"]
    assert names(RATED) == ["old", "new"]
    with pytest.raises(InputError, match="new, row 1: is a str"):
        names({"old": logs(1), "new": [("a", "b"), "c"]})


def test_a_comparison_as_frames_html_and_plots():
    result = compare({"old": logs(3), "<b>$new$": logs(1)}, metrics=["length", words], **QUICK)
    pair = result.pairs.set_index("metric").loc["words"]
    assert (pair["difference"], pair["outcome"]) == (-2, "worse")
    assert result.systems.eval("low <= mean <= high").all()
    assert len(result.scores) == 32
    assert result.verdict in repr(result)
    assert r"\begin{tabular}" in result.to_text("latex")
    assert "<td>&lt;b&gt;$new$</td>" in result._repr_html_()
    assert "<b>$new" not in result._repr_html_()
    assert result.plot("words").axes[0].get_xlabel() == "difference in words"
    assert result.plot(kind="distribution")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="Choose from length, words"):
        result.plot("bleu")


def test_a_failed_gate_raises_with_the_result():
    assert len(score_batch(logs(3), metrics=words, fail_under={"words": 3})) == 16
    with pytest.raises(GateError, match="words") as failed:
        score_batch(logs(1), metrics=words, fail_under={"words": 3})
    assert len(pickle.loads(pickle.dumps(failed.value)).result) == 16
    compare(logs(1), logs(3), metrics=words, fail_on_regression=True, **QUICK)
    with pytest.raises(GateError, match="words") as failed:
        compare(logs(3), logs(1), metrics=words, fail_on_regression=True, **QUICK)
    assert failed.value.result.to_dict()["regression"]
    compare(logs(3), logs(1), metrics=words, fail_on_regression=True, min_drop={"words": 3}, **QUICK)
    silent = score_batch([*logs(3)[:4], *({"messages": chat(f"q{n}")} for n in range(4, 8))], metrics=words)
    with pytest.raises(GateError, match="unanswered 4 of 8"):
        compare(logs(3), silent, metrics=words, max_empty=0.1, **QUICK)


def test_benchmark_gives_the_commands_json(printed, jsonl):
    expected = printed(
        "benchmark", jsonl(RATED, "mine.jsonl"), "--aspect", "tone", "--bad_at=-9", "--correlation", "kendall"
    )
    options = {"aspect": "tone", "bad_at": -9, "correlation": "kendall", **QUICK}
    assert benchmark({"mine": pd.DataFrame(RATED)}, metrics="length", **options).to_dict() == expected


def test_a_benchmark_as_frames_and_a_plot():
    theirs = pd.DataFrame({"id": range(24), "theirs": [-row["rating"] for row in RATED]})
    result = benchmark(RATED, metrics={"words": words, "flat": lambda history, response: 1}, scores=theirs, **QUICK)
    figures = result.agreement.set_index("metric")
    assert figures.loc[["theirs", "words"], "value"].tolist() == pytest.approx([-1, 1])
    assert figures["value"].isna().tolist() == figures["undefined"].notna().tolist() == [False, False, True]
    assert result.leads.set_index("metric").loc["words", "value"] == pytest.approx(-2)
    assert [label.get_text() for label in result.plot("rows").axes[0].get_yticklabels()] == ["theirs", "words", "flat"]


def test_evaluate_gives_the_commands_json_and_writes_only_when_asked(printed, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = evaluate(RATED, metrics="length", rating_scale=(0, 9), plots=["correlation"], **QUICK)
    assert list(tmp_path.iterdir()) == []
    flags = ("--rating_scale", "0,9", "--plots", "none")
    assert result.to_dict() == printed("evaluate", "--response_file", jsonl(RATED, "rows.jsonl"), *flags)
    assert result.agreement.query("level == 'turn'")["value"].tolist() == pytest.approx([1, 1, 1])
    assert result.systems.query("metric == 'length'")["value"].tolist() == [2.5, 3.5]
    assert result.plots == ["length_correlation"]
    assert result.plot().axes[0].get_ylabel() == "Length"
    evaluate(RATED, metrics=words, plots="box", plots_dir=tmp_path / "out", plot_format="png", **QUICK)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"results.json", "scores.csv", "rows_words_box.png"}


@pytest.mark.parametrize("name", ["score_batch", "compare", "benchmark", "evaluate"])
def test_every_keyword_is_typed_and_has_a_setting_and_every_option_a_keyword(name):
    function = getattr(dialogentail, name)
    (keywords,) = get_args(function.__annotations__["keywords"])
    settings = getattr(sys.modules[function.__module__], keywords.__name__.replace("Keywords", "Settings"))
    options = {field.name for group in (MetricOptions, ReadOptions) for field in dataclasses.fields(group)}
    assert options <= declared(keywords).keys() <= options | {field.name for field in dataclasses.fields(settings)}


def test_keywords_take_pythons_values_and_mean_what_their_flags_do(tmp_path):
    import torch

    keywords = {"cache": False, "fast": True, "ray": True, "references": [tmp_path, "b"], "assistant_roles": ["a", "b"]}
    keywords |= {"bert_dir": tmp_path, "fail_under": {"a": 1, "b": 2}, "keep_loaded": False}
    words = ["--no_cache", "--fast", "--ray", "--references", str(tmp_path), "b", "--assistant_roles", "a,b"]
    words += ["--entailment_model", str(tmp_path), "--fail_under", "a=1", "--fail_under", "b=2"]
    score_command.add_arguments(parser := Parser())
    flags = given_keywords(parser.parse_args(words), ScoreKeywords)
    assert checked(ScoreKeywords, keywords) == checked(ScoreKeywords, flags)
    assert checked(ScoreKeywords, keywords)["fail_under"] == {"a": 1, "b": 2}
    given = {"device": torch.device("cuda", 1), "no_cache": True, "worst": None}
    assert checked(ScoreKeywords, given) == {"device": "cuda:1", "cache": False}
    assert score_batch([{"q": "hi", "a, b": "c"}], metrics="length", columns={"history": "q", "response": "a, b"}).size


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(compare, RATED, resamples=0), "resamples must be a whole number above 0"),
        (partial(evaluate, RATED, rating_cuts=(2, 1)), "rating_cuts must be two numbers"),
        (partial(compare, RATED, resamples=2.5), "resamples must be a whole number above 0, not 2.5"),
        (partial(compare, RATED, fail_on_regression="no"), "must be True or False, not 'no'"),
        (partial(compare, RATED, max_empty=float("nan")), "max_empty must be a number from 0 to 1"),
        (partial(score_batch, RATED, fail_under=0.5), "fail_under must be METRIC=MEAN"),
        (partial(score_batch, RATED, ray_workers=2), "needs --ray"),
        (partial(evaluate, RATED, plot_format="png"), "Add plots_dir"),
        (partial(evaluate, RATED, human_judgment=pd.DataFrame()), "not a DataFrame"),
        (partial(score_batch, RATED, encoding="cp1251"), "files only"),
        (partial(score_batch, {"history": ["a"], "response": "b"}), "is a dict"),
        (partial(score_batch, RATED, output="-"), "returns its rows"),
        (partial(benchmark, {"mine": "demo"}), "keeps its own name"),
        (partial(benchmark, logs(1)), "rows: has no ratings"),
        (partial(compare), "at least one source"),
    ],
)
def test_what_cannot_be_heeded_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(metrics="length")


class Scaled:
    __hash__ = None

    def __call__(self, history, response, factor=2):
        return factor * len(history)


def test_any_callable_is_a_metric():
    metrics = [words, words, Scaled(), lambda h, r: True, {"tripled": partial(Scaled(), factor=3)}]
    assert dialogentail.score(["a", "b"], "c", metrics=metrics) == {"words": 1, "Scaled": 4, "lambda": 1, "tripled": 6}
    signatures = [dialogentail.score("a", "b", metrics=partial(Scaled(), factor=n)).signatures for n in (1, 2)]
    assert signatures[0]["Scaled"] != signatures[1]["Scaled"]
    with pytest.raises(InputError, match="two functions are named lambda"):
        dialogentail.score("a", "b", metrics=[lambda h, r: 1, lambda h, r: 2])
    with pytest.raises(InputError, match="row 1, the reply 'c': ZeroDivisionError") as failed:
        score_batch([(["a"], "b"), ([], "c")], metrics=lambda h, r: 1 / len(h))
    assert isinstance(failed.value.__cause__, ZeroDivisionError)
