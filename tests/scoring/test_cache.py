import json
import signal
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

from dialogentail.metrics import METRICS, MetricSpec
from dialogentail.metrics.length import Length
from dialogentail.scores.cache import cache_path

ROW = {"history": [{"role": "user", "content": "hi"}], "response": "a b", "reference": "r", "persona": ["p"]}


def lengths(rows):
    return [row["length"] for row in rows]


def alter(statement):
    with closing(sqlite3.connect(cache_path())) as database, database:
        database.execute(statement)


def test_only_changed_rows_are_scored_again(score, replies, computed):
    score(replies(["a", "b", "a", ""]))
    assert lengths(score(replies(["a", "b c", "a", ""]))) == [1, 2, 1, None]
    assert computed == [["a", "b", ""], ["b c"]]


@pytest.mark.parametrize(
    ("edit", "calls"),
    [
        ({"response": "a  b"}, 2),
        ({"history": [{"role": "user", "content": "ho"}]}, 2),
        ({"history": [{"role": "assistant", "content": "hi"}]}, 2),
        ({"reference": "s"}, 2),
        ({"persona": ["q"]}, 2),
        ({"id": 7, "system": "new", "rating": 3}, 1),
    ],
)
def test_an_edited_input_never_gets_an_old_score(score, jsonl, computed, edit, calls):
    score(jsonl([ROW]))
    score(jsonl([ROW | edit]))
    assert len(computed) == calls


def test_another_signature_shares_nothing(score, replies, computed, monkeypatch):
    score(replies(["a"]))
    monkeypatch.setattr(Length, "settings", {"tokens": "other"})
    score(replies(["a"]))
    assert len(computed) == 2


def test_asking_for_more_columns_gets_them(score, replies, tiny_nli):
    score(replies(["hi"]), "--bert_dir", tiny_nli, metrics="entailment")
    (row,) = score(replies(["hi"]), "--bert_dir", tiny_nli, "--last_turns", 1, metrics="entailment")
    assert row["entailment_turn1"] == pytest.approx(row["entailment"], abs=1e-4)


def test_no_cache_neither_reads_nor_writes(score, replies, computed):
    score(replies(["a"]), "--no_cache")
    assert not cache_path().exists()
    score(replies(["a"]))
    score(replies(["a"]), "--no_cache")
    assert len(computed) == 3


def test_info_and_clear(cli, score, replies):
    assert json.loads(cli("cache", "info", "--json").out)["rows"] == 0
    signature = score(replies(["a", "b"]))[0]["length_signature"]
    assert json.loads(cli("cache", "info", "--json").out)["signatures"] == {signature: 2}
    assert signature in cli("cache", "info").out
    assert cli("cache", "clear").status == 0
    assert ": 0 rows" in cli("cache", "info").out


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda: cache_path().write_bytes(b"not a database" * 100), "cannot be read"),
        (lambda: cache_path().write_bytes(cache_path().read_bytes()[:5000]), "cannot be read"),
        (lambda: alter("DROP TABLE scores"), "cannot be read"),
        (lambda: alter("PRAGMA user_version = 99"), "a newer dialogentail"),
        (lambda: cache_path().write_bytes(cache_path().read_bytes().replace(b'"length":2', b'"length":7')), ""),
    ],
)
def test_a_damaged_cache_costs_time_and_never_a_result(cli, score, replies, computed, damage, warning):
    path = replies(["a b", "c"])
    score(path)
    damage()
    outcome = cli("score", path, "--metrics", "length", "--json", "--chunk_size", 1)
    assert lengths(json.loads(outcome.out)["rows"]) == [2, 1]
    assert computed[1] == ["a b"]
    assert not warning or outcome.err.count(warning) == 1
    assert cli("cache", "clear").status == cli("cache", "info").status == 0


def test_a_read_only_cache_is_still_read(cli, score, replies, computed, monkeypatch):
    score(replies(["a"]))
    # File modes do not bind root, which CI may be.
    connect, read_only = sqlite3.connect, f"{cache_path().as_uri()}?mode=ro"
    monkeypatch.setattr(sqlite3, "connect", lambda path, **settings: connect(path and read_only, uri=True, **settings))
    outcome = cli("score", replies(["a", "b c"]), "--metrics", "length", "--json")
    assert lengths(json.loads(outcome.out)["rows"]) == [1, 2]
    assert computed == [["a"], ["b c"]]
    assert "cannot be written" in outcome.err


def test_a_cache_folder_that_cannot_exist(score, replies, monkeypatch):
    path = replies(["a b"])
    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(path / "under a file"))
    assert lengths(score(path)) == [2]


KILLED_IN_THE_THIRD_CHUNK = """
import os, signal, sys
from dialogentail.cli import main
from dialogentail.metrics.length import Length

original = Length.score
def score(self, examples):
    if examples[0].id == 20:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(self, examples)
Length.score = score
main(sys.argv[1:])
"""


def test_a_killed_run_loses_one_chunk_and_leaves_no_file(score, replies, computed, tmp_path):
    responses = [f"reply {index}" for index in range(30)]
    path = replies(responses)
    words = ["score", path, "--metrics", "length", "--chunk_size", "10", "--output", tmp_path / "out.jsonl"]
    assert subprocess.run([sys.executable, "-c", KILLED_IN_THE_THIRD_CHUNK, *words]).returncode == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == [path]
    assert lengths(score(path)) == [2] * 30
    assert computed == [responses[20:]]


def test_two_runs_share_the_cache(cli, replies):
    paths = [
        replies([f"{index}" + " w" * (index % 7) for index in range(start, start + 200)], f"{start}.jsonl")
        for start in (0, 100)
    ]
    command = [sys.executable, "-m", "dialogentail", "score", "--metrics", "length", "--chunk_size", "5", "--json"]
    runs = [subprocess.Popen([*command, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) for path in paths]
    for start, run in zip((0, 100), runs, strict=True):
        out, err = run.communicate()
        assert lengths(json.loads(out)["rows"]) == [1 + index % 7 for index in range(start, start + 200)]
        assert b"cannot be" not in err
    assert json.loads(cli("cache", "info", "--json").out)["rows"] == 300


class Quoting:
    """It quotes each kind of text, and words an explanation of its own around the user's words."""

    columns = ("quoting", "quoting_reason", "quoting_quote", "quoting_turn", "quoting_source_quote", "quoting_why")
    settings = {}  # noqa: RUF012
    calls = 0

    def __init__(self, options):
        pass

    def score(self, examples):
        Quoting.calls += len(examples)
        why = "Nobody asked about walruses or 海象."
        cells = [(0.1, "off_topic", e.response[4:], e.history[0].content, e.sources[0].text[2:], why) for e in examples]
        return [dict(zip(self.columns, row, strict=True)) for row in cells]


def test_the_cache_holds_offsets_and_is_its_owners_alone(score, jsonl, monkeypatch):
    monkeypatch.setitem(METRICS, "quoting", MetricSpec("quoting", Quoting, reads=("sources",)))
    monkeypatch.setattr(Quoting, "calls", 0)
    row = {"history": ["My pin is zq81", "Thanks"], "response": "See walruses, 海象", "sources": "A xylophone costs 7"}
    first, again = (score(jsonl([row]), metrics="quoting") for _ in range(2))

    assert (again, Quoting.calls) == (first, 1)
    assert again[0]["quoting_source_quote"] == "xylophone costs 7"
    stored = cache_path().read_bytes()
    assert [text for text in ("zq81", "walrus", "xylophone", "海象", r"\u6d77") if text.encode() in stored] == []
    assert cache_path().stat().st_mode & 0o077 == 0
    score(jsonl([row | {"sources": "A xylophone costs 8"}]), metrics="quoting")
    assert Quoting.calls == 2


def test_a_row_whose_quote_was_erased_is_scored_again(score, replies, computed):
    score(replies(["a", "b"]))
    with closing(sqlite3.connect(cache_path())) as database, database:
        (key,) = database.execute("SELECT key FROM scores").fetchone()
        row = json.dumps({"length": 1, "length_quote": "my secret"}).encode()
        database.execute("UPDATE scores SET row = ?, checksum = ? WHERE key = ?", [row, zlib.crc32(key + row), key])
        database.execute("PRAGMA user_version = 1")
    assert lengths(score(replies(["a", "b"]))) == [1, 1]
    assert (list(map(len, computed)), b"secret" in cache_path().read_bytes()) == ([2, 1], False)


def test_facts_that_a_metric_does_not_read_do_not_split_its_cache(score, jsonl, computed):
    score(jsonl([ROW, ROW | {"sources": "A document.", "system_prompt": "Be brief."}]))
    assert computed == [["a b"]]
