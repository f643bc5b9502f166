"""Runs the README's examples, and holds the output that it shows to what they print."""

import re
import shlex
from pathlib import Path

import pytest

pytestmark = pytest.mark.hub

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, flags=re.MULTILINE | re.DOTALL)


def arguments(line):
    return shlex.split(re.sub(r"^(\$ )?(python -m )?dialogentail", "", line), comments=True)


COMMANDS = [
    line for block in blocks("sh") for line in block.splitlines() if re.match("(python -m )?dialogentail", line)
]


@pytest.fixture(autouse=True)
def scratch_checkout(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)


def test_the_commands_run_in_order(cli, public_data):
    assert len(COMMANDS) >= 3
    for line in COMMANDS:
        run = cli(*arguments(line))
        assert (run.status, "coherence" in run.out) == (0, True), f"{line}\n{run.err}"


def test_the_output_shown_is_real(cli, public_data):
    (block,) = blocks("console")
    command, *shown = block.splitlines()
    assert cli(*arguments(command)).out.splitlines()[: len(shown)] == shown


def test_the_python_example_prints_what_it_says(capsys):
    (block,) = blocks("python")
    exec(block, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)$", block, flags=re.MULTILINE)


def test_make_demo_draws_the_plots(cli):
    (line,) = re.findall(r"^demo:.*\n\t\$\(BIN\)/(.*)", (ROOT / "Makefile").read_text(), flags=re.MULTILINE)
    assert "model-labelled" in cli(*arguments(line)).out
    assert {"results.json", "demo_coherence_box.pdf", "demo_context_label_bar.pdf"} <= {
        p.name for p in Path("plots").iterdir()
    }
