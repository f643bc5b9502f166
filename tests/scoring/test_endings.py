"""How a run ends when things go wrong around it: the exit status, the message, and what is left on the disk."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dialogentail.metrics.length import Length

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and limits")


@posix_only
@pytest.mark.parametrize("words", ["--version", "score --help", "score demo --metrics length -o -"])
def test_a_reader_that_has_left_ends_the_run_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-m", "dialogentail", *words.split()]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_with_no_stdout_at_all_the_gate_still_decides(cli, replies, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert [cli("score", replies(["a"]), "--fail_under", f"length={least}").status for least in (1, 2)] == [0, 1]
    sys.stdout.close()


def test_a_bug_does_not_pass_for_a_failed_gate(cli, replies, monkeypatch):
    monkeypatch.setattr(Length, "score", lambda *_: 1 / 0)
    outcome = cli("score", replies(["a"]), "--metrics", "length")
    assert outcome.status == 3
    assert "ZeroDivisionError" in outcome.err


@pytest.mark.parametrize("words", [["\x1b[2J.jsonl"], ["demo", "--\x1b[2J"], ["odd.jsonl"]])
def test_escape_codes_in_errors_are_shown_as_text(cli, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    Path("odd.jsonl").write_text(json.dumps({"\x1b[2J": 1}))
    outcome = cli("score", *words, "--metrics", "length")
    assert outcome.status == 2
    assert r"\x1b[2J" in outcome.err
    assert "\x1b" not in outcome.err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz"])
def test_a_full_disk_is_told_with_the_path_and_a_remedy(cli, replies, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    outcome = cli("score", replies(["a"]), "--metrics", "length", "-o", tmp_path / name)
    assert outcome.status == 2
    assert f"{name}: cannot be written (No space left on device). Free some space" in outcome.err


@posix_only
@pytest.mark.parametrize("flags", [["-o", "out.parquet"], ["--report", "out.html"]])
def test_a_file_that_outgrows_its_room_is_named_and_leaves_nothing(cli, tmp_path, monkeypatch, flags):
    import resource

    monkeypatch.chdir(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        outcome = cli("score", "demo", "--metrics", "length", "--no_cache", *flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"error: {flags[1]}: cannot be written (File too large)" in outcome.err
    assert list(tmp_path.iterdir()) == []
