"""Score files and the cache of release 07edd40, as baselines and as a store of scores."""

import json
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import dialogentail
from dialogentail.metrics.bleu import Bleu

QUOTED = [b"ferrets", b"quarter past nine"]


@pytest.fixture(autouse=True)
def _in_that_releases_files(recorded, monkeypatch):
    monkeypatch.chdir(recorded / "07edd40")


@pytest.fixture
def old_cache(monkeypatch):
    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(Path("cache").absolute()))
    (path := Path("cache/scores.sqlite")).chmod(0o644)
    return path


def test_a_score_file_is_read_whole():
    table = dialogentail.read_scores("scores.csv")
    assert list(table.attrs["signatures"]) == ["coherence", "consistency", "coherence_v1", "bleu"]
    assert list(table["coherence_reason"].dropna()) == ["off_topic", "loop"]
    assert list(table["consistency_turn"].dropna()) == ["Yes, I have two ferrets."]


def test_the_migration_keeps_the_scores_and_erases_the_text(cli, old_cache, monkeypatch):
    def stored():
        with closing(sqlite3.connect(old_cache)) as database:
            rows = (json.loads(row) for (row,) in database.execute("SELECT row FROM scores ORDER BY key"))
            return [next(iter(row.items())) for row in rows]

    before = stored()
    assert all(text in old_cache.read_bytes() for text in QUOTED)
    monkeypatch.delattr(Bleu, "score")
    outcome = cli("score", "log.jsonl", "--metrics", "bleu", "--json")

    scores = [row["bleu"] for row in json.loads(outcome.out)["rows"] if row["bleu"] is not None]
    assert scores == pytest.approx(list(dialogentail.read_scores("scores.csv")["bleu"].dropna()))
    assert "6 of 6 rows came from the cache" in outcome.err
    assert stored() == before
    assert not any(text in old_cache.read_bytes() for text in QUOTED)
    assert stat.S_IMODE(old_cache.stat().st_mode) == 0o600


@pytest.mark.hub
def test_scores_cached_under_a_folders_old_name_are_served(cli, old_cache):
    assert "6 of 6 rows came from the cache" in cli("score", "log.jsonl", "--metrics", "coherence_v1").err


@pytest.mark.hub
@pytest.mark.parametrize("candidate", ["log.jsonl", "today.jsonl"])
def test_an_upgrade_does_not_fail_the_same_release(cli, candidate):
    cli("score", "log.jsonl", "--metrics", "coherence,consistency,coherence_v1,bleu", "-o", "today.jsonl")
    outcome = cli("compare", "scores.csv", candidate, "--fail_on_regression", "--min_drop", 0, "--json")

    assert outcome.status == 0, outcome.err
    result = json.loads(outcome.out)
    assert [pair["difference"] for pair in result["pairs"]] == pytest.approx([0] * 4, abs=1e-4)
    before, after = (system["reasons"] for system in result["breakdowns"]["systems"])
    assert before == after
    assert "scores.csv was not scored as this run is, so its stored text is scored again" in outcome.err
    assert "do not keep sources and how replies ended" in outcome.err


def test_a_shortened_history_is_refused_only_where_it_must_be_scored_again(cli):
    outcome = cli("compare", "shortened.csv", "log.jsonl", "--metrics", "consistency")
    assert (outcome.status, "its history was shortened. Score its log again" in outcome.err) == (2, True)
    assert cli("compare", "shortened.csv", "log.jsonl", "--metrics", "bleu").status == 0
    assert cli("compare", "shortened.csv", "scores.csv").status == 0


def test_a_credential_that_a_score_file_kept_reaches_no_output():
    table = dialogentail.read_scores("scores.csv").assign(headers='{"authorization": "Bearer sk-made-up"}')
    assert "sk-made-up" not in dialogentail.compare({"old": table, "new": table}).scores.to_json()


def test_a_metric_that_needs_what_was_not_stored_is_left_out(cli):
    outcome = cli("compare", "scores.csv", "log.jsonl", "--metrics", "bleu,grounding", "--json")
    assert list(json.loads(outcome.out)["signatures"]) == ["bleu"]
    assert "grounding is left out on both sides" in outcome.err
