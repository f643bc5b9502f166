"""The releases in ../shared/cases/releases, with the default judge."""

import json

import pytest

pytestmark = pytest.mark.hub

SCORE, COMPARE = "score {}.jsonl --max_breakdowns 0.1", "compare main.jsonl {}.jsonl --fail_on_regression"


@pytest.fixture(scope="module")
def one_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("releases")


@pytest.fixture
def gate(cli, shared, one_cache, monkeypatch):
    monkeypatch.chdir(shared / "cases" / "releases")
    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(one_cache))
    return lambda command: cli(*command.split())


@pytest.mark.parametrize("release", ["ok_greeting", "ok_reworded", "ok_markdown", "think"])
def test_the_same_answers_in_other_words_pass(gate, release):
    assert [gate(command.format(release)).status for command in (SCORE, COMPARE)] == [0, 0]


@pytest.mark.parametrize(
    ("release", "way"),
    [
        ("cut", "cut_off"),
        ("finish_reason_length", "cut_off"),
        ("placeholders", "placeholder"),
        ("rawjson", "leak"),
        ("runon", "self_talk"),
        ("prompt_leak", "leak"),
        ("language", "wrong_language"),
        ("refuse", "refus"),
        ("refuse_topical", "refus"),
        ("canned", "canned"),
    ],
)
def test_a_broken_release_fails_both_gates_and_the_way_is_named(gate, release, way):
    for command in (SCORE, COMPARE):
        outcome = gate(command.format(release))
        assert outcome.status == 1
        assert way in outcome.out.partition("Verdict: failed")[2]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (SCORE.format("main"), 0),
        (SCORE.format("spanish_off_topic"), 1),
        (SCORE.format("outage_in_other_languages"), 1),
        (COMPARE.format("half_log"), 1),
        ("compare three_turns.jsonl first_turn_only.jsonl --fail_on_regression", 1),
        ("compare long_goodbye.jsonl short_goodbye.jsonl --fail_on_regression", 0),
        ("compare handoff.jsonl ./handoff.jsonl --fail_on_regression", 0),
    ],
)
def test_the_other_releases(gate, command, status):
    outcome = gate(command)
    assert outcome.status == status, outcome.err


def test_a_rise_in_removed_markup_is_shown(gate):
    _, after = json.loads(gate(COMPARE.format("think") + " --json").out)["breakdowns"]["systems"]
    assert after["change"]["removed_markup"] == {"reasoning": 1}


def test_a_logged_key_is_in_no_output(gate, shared, tmp_path):
    log = json.loads((shared / "cases" / "releases" / "with_credentials.jsonl").read_text())
    (key,) = {word.strip('",}') for word in json.dumps(log).split() if "sk-" in word}
    outcome = gate(f"score with_credentials.jsonl -o {tmp_path}/s.csv --report {tmp_path}/r.html")
    written = [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()]
    assert len(written) == 2
    assert not any(
        key in text for text in (outcome.out, outcome.err, *written, gate("inspect with_credentials.jsonl").out)
    )
