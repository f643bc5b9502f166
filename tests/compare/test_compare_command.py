import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from dialogentail.metrics import METRICS

GOOD = [0.9, 0.8, 0.7, 0.95, 0.6, 0.85, 0.75, 0.5]
BAD = [0.5, 0.8, 0.1, 0.45, 0.3, 0.55, 0.25, 0.55]
ALIKE = [0.85, 0.85, 0.65, 0.9, 0.7, 0.8, 0.8, 0.45]


def test_two_systems_in_one_file(compare, score_file):
    result = compare(score_file("s.jsonl", {"old": GOOD, "new": BAD}), "--worst", 2)
    assert [(system["system"], system["mean"]) for system in result["systems"]] == [
        ("old", pytest.approx(np.mean(GOOD))),
        ("new", pytest.approx(np.mean(BAD))),
    ]
    assert all(s["interval"]["low"] < s["mean"] < s["interval"]["high"] for s in result["systems"])
    (pair,) = result["pairs"]
    assert pair["p_holm"] == pytest.approx(stats.ttest_rel(BAD, GOOD).pvalue)
    assert [pair[name] for name in ("shared", "wins", "ties", "losses")] == [8, 1, 1, 6]
    assert len(pair["worst"]) == 2
    assert pair["worst"][0] == {
        "conversation_id": "c2",
        "last_turn": "question 2",
        "baseline_response": "old says 2",
        "baseline_score": 0.7,
        "candidate_response": "new says 2",
        "candidate_score": 0.1,
        "reason": None,
        "quote": None,
    }
    assert result["verdict"] == (
        "new is worse than old on coherence: -0.319 (95% interval -0.516 to -0.121, p = .007), "
        "over the 8 conversations that both answered."
    )


def test_files_of_any_format_are_named_after_themselves_if_need_be(compare, score_file):
    result = compare(score_file("v1.csv", {"bot": GOOD}), score_file("v2.parquet", {"bot": ALIKE}))
    assert result["verdict"].startswith("There is no clear difference between v2 and v1")
    result = compare(score_file("a/s.json", {None: GOOD}), score_file("b/s.json", {None: ALIKE}))
    assert [system["system"][-8:] for system in result["systems"]] == ["a/s.json", "b/s.json"]


def test_three_systems_are_holm_corrected(compare, score_file):
    result = compare(score_file("s.jsonl", {"a": ALIKE, "b": BAD, "c": GOOD}))
    least = min(result["pairs"], key=lambda pair: pair["p"])
    assert least["p_holm"] == pytest.approx(3 * least["p"])
    assert result["verdict"] == (
        "c has the best mean coherence (0.756), and is clearly better than b, but not clearly different from a."
    )


def test_nulls_are_counted_and_only_shared_conversations_pair(compare, score_file):
    result = compare(score_file("a.jsonl", {"a": [*GOOD[:7], None]}), score_file("b.jsonl", {"b": BAD[:5]}, first=3))
    assert (result["systems"][0]["scored"], result["systems"][0]["null"]) == (7, 1)
    assert result["pairs"][0]["shared"] == 4
    assert result["pairs"][0]["difference"] == pytest.approx(np.mean(BAD[:4]) - np.mean(GOOD[3:7]))


def test_systems_that_share_nothing_are_unpaired_and_say_so(cli, score_file):
    out = cli("compare", score_file("a.jsonl", {"a": GOOD}), score_file("b.jsonl", {"b": BAD}, first=50)).out
    assert out.splitlines()[0].endswith("unpaired, since they share no conversation.")
    assert "worse (unpaired)" in out


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv", ".parquet"])
def test_different_signatures_are_refused(cli, score_file, suffix):
    outcome = cli("compare", score_file(f"a{suffix}", {"a": GOOD}), score_file(f"b{suffix}", {"b": BAD}, model="b"))
    assert (outcome.status, outcome.out) == (2, "")
    assert "coherence|model:a" in outcome.err
    assert "coherence|model:b" in outcome.err


@pytest.mark.parametrize(
    ("systems", "metric", "words", "status"),
    [
        ({"old": GOOD, "new": BAD}, "coherence", [], 1),
        ({"old": BAD, "new": GOOD}, "coherence", [], 0),
        ({"old": GOOD, "new": ALIKE}, "coherence", [], 0),
        ({"old": BAD, "new": GOOD}, "coherence", ["--baseline", "new"], 1),
        ({"old": BAD, "new": GOOD}, "semantic_distance", [], 1),
        ({"old": BAD, "new": GOOD, "same": BAD}, "coherence", [], 0),
        ({"old": [0.9], "new": [0.1]}, "coherence", [], 2),
    ],
)
def test_fail_on_regression(cli, score_file, systems, metric, words, status):
    path = score_file("s.jsonl", systems, metric=metric)
    assert cli("compare", path, *words, "--fail_on_regression").status == status
    assert cli("compare", path, *words).status == 0


def test_two_releases_hold_each_system_against_its_namesake(compare, score_file):
    result = compare(
        score_file("v1.csv", {"big": GOOD, "small": BAD}), score_file("v2.csv", {"big": GOOD, "small": BAD})
    )
    assert result["baselines"] == {"v2/big": "v1/big", "v2/small": "v1/small"}
    assert not result["regression"]


def write_log(path, reply):
    def chat(number):
        turns = [f"question {number}", "a b c", "and then?", reply(number)]
        return {"messages": [{"role": ["user", "assistant"][i % 2], "content": text} for i, text in enumerate(turns)]}

    path.write_text("".join(json.dumps(chat(number)) + "\n" for number in range(10)))
    return path


def test_logs_are_scored_on_the_way_with_the_score_files_metric(cli, compare, tmp_path, monkeypatch):
    monkeypatch.setitem(METRICS, "length", replace(METRICS["length"], better="higher"))
    old = write_log(tmp_path / "old.jsonl", lambda number: "word " * (20 + number))
    new = write_log(tmp_path / "new.jsonl", lambda number: "no")
    cli("score", old, "--metrics", "length", "--output", tmp_path / "old.csv")
    result = compare(old, new, "--metrics", "length")
    assert result == compare(tmp_path / "old.csv", new)
    (pair,) = result["pairs"]
    assert (pair["shared"], pair["outcome"]) == (10, "worse")
    assert [pair["worst"][0][name] for name in ("last_turn", "baseline_score", "candidate_score")] == [
        "and then?",
        29,
        1,
    ]


def test_another_tools_scores(cli, score_file, tmp_path):
    path = tmp_path / "theirs.csv"
    rows = [f"{n},{name},{score}" for name, scores in [("a", GOOD), ("b", BAD)] for n, score in enumerate(scores)]
    path.write_text("\n".join(["id,system,coherence", *rows]))
    outcome = cli("compare", path)
    assert outcome.out.startswith("b is worse than a on coherence: -0.319")
    assert "has no signature" in outcome.err
    assert "signatures of coherence differ" in cli("compare", path, score_file("ours.jsonl", {"c": GOOD})).err


def test_ratings_can_be_compared_and_model_labels_are_declared(cli):
    outcome = cli("compare", "demo", "--metrics", "rating")
    assert "has the best mean rating" in outcome.out
    assert "model-labelled" in outcome.err


@pytest.mark.parametrize(
    ("systems", "words", "message"),
    [
        ({"a": GOOD}, [], "found 1 system"),
        ({str(name): GOOD[:1] for name in range(51)}, [], "found 51 systems"),
        ({}, ["--metrics", "length"], "has no rows"),
        ({"a": GOOD, "b": BAD}, ["--baseline", "c"], "Choose from a, b"),
        ({"a": GOOD, "b": BAD}, ["--metrics", "bleu"], "has no bleu column"),
        ({"a": GOOD, "b": BAD}, ["--metrics", "response"], "is not a number"),
        ({"a": GOOD, "b": [None, None]}, [], "no row of 'b' has a coherence score"),
    ],
)
def test_what_cannot_be_compared(cli, score_file, systems, words, message):
    outcome = cli("compare", score_file("s.jsonl", systems), *words)
    assert outcome.status == 2
    assert message in outcome.err


def test_files_with_no_metric_in_common(cli, score_file):
    outcome = cli("compare", score_file("a.csv", {"a": GOOD}), score_file("b.csv", {"b": BAD}, metric="bleu"))
    assert "no metric is in every file" in outcome.err


def test_stored_scores_heed_a_reading_flag_or_refuse_it(cli, compare, tmp_path):
    path = tmp_path / "theirs.csv"
    rows = [f"{n},{name},{score}" for name, scores in [("a", GOOD), ("b", BAD)] for n, score in enumerate(scores)]
    path.write_text("\n".join(["case,variant,m", *rows]))
    result = compare(path, "--metrics", "m", "--columns", "system=variant,conversation_id=case")
    assert result["verdict"].startswith("b is worse than a on m: -0.319")
    for flags, message in [
        (["--columns", "system=varient"], "has no column 'varient'"),
        (["--columns", "response=variant"], "--columns response= cannot apply"),
        (["--keep_markup"], "--keep_markup cannot apply"),
    ]:
        assert message in cli("compare", path, "--metrics", "m", *flags).err


def test_a_row_of_units_under_the_header_is_refused(cli, score_file):
    path = score_file("s.csv", {"a": GOOD, "b": BAD})
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, "name,id,points,,,,", *rows]))
    outcome = cli("compare", path)
    assert (outcome.status, "the coherence 'points' is not a number" in outcome.err) == (2, True)
