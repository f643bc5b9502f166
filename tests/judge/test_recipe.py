"""The whole recipe, on a small share of the real data, with tiny networks in place of the hub's."""

import gzip
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from dialogentail.cli import run_command
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import FIT_SETS, REPORT_SETS, load_rated
from dialogentail.dialogue import Dialogue
from dialogentail.models.judge.ensemble import Ensemble
from dialogentail.models.judge.folder import Base, JudgeFolder
from training.judge import recipe
from training.judge.recipe import Workspace
from training.judge.sources import Sources, rated_examples
from training.steps import Step

SCRIPT = Path(__file__).resolve().parents[2] / "training" / "judge.sh"


class ScriptedWriter:
    def __init__(self, device, seed):
        pass

    def chat_replies(self, histories):
        return ["I like tea."] * len(histories)

    def assistant_dialogues(self, count):
        return [Dialogue((f"What is {number}?", f"It is {number}.")) for number in range(count)]


def test_the_recipe_builds_both_judges_and_goes_on_where_it_stopped(
    public_data, tiny_encoder, tmp_path, monkeypatch, caplog
):
    base = Base(str(tiny_encoder), layers=1)
    stand_ins = {"TEACHERS": (base, base), "STUDENT": base, "EMBEDDER": base.source, "Writer": ScriptedWriter}
    for name, value in stand_ins.items():
        monkeypatch.setattr(recipe, name, value)
    build = recipe.Build(Workspace(tmp_path), torch.device("cpu"), share=0.002)

    build.run()

    assert "all but never predicts entailment" in caplog.text  # after so few steps
    kinds = {example.kind for example in build.work.read("labelled")}
    assert kinds >= {"true", "random", "adversarial", "retrieved", "written", "shuffled"}
    assert len(build.work.read("entailment")) == 300 + 300  # InferConvAI's and MultiNLI's
    pairs = [(["Hi"], "Hello"), (["Do you like tea?"], "No")]
    for folder in (build.large, build.small):
        (first, second), _ = Ensemble(JudgeFolder.read(folder.path), "cpu").coherence(pairs)
        assert 0 < first < 1
        assert first != second

    weights, teacher_written = build.small.weights(0).read_bytes(), build.large.weights(0).stat().st_mtime_ns
    shutil.rmtree(build.small.path)
    build.run()
    assert build.small.weights(0).read_bytes() == weights
    assert build.large.weights(0).stat().st_mtime_ns == teacher_written


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("build.json", '{"format_version": 1, "flags": "--seed 0 --share 1.0"}', "made with --seed 0 --share 1.0."),
        ("build.json", '{"format_version": 2}', "is a build of format 2"),
        ("build.json", "[]", "does not describe a build"),
        ("coherence/member0.safetensors", "", "coherence: is there already"),
        ("coherence_large/member0.safetensors", "", "coherence_large: is there already"),
        ("lessons/teacher.json.gz", "", "lessons: is there already"),
    ],
)
def test_a_permissive_build_adopts_nothing_of_another_origin(tmp_path, capsys, file, content, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(content)
    before = sorted(tmp_path.rglob("*"))

    status = run_command(
        "training.judge.__main__", ["--permissive_only", "--output_dir", str(tmp_path)], prog="judge.sh"
    )

    assert (status, message in capsys.readouterr().err) == (2, True)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_recipes_progress_is_shown(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(recipe.Build, "run", lambda build: build.work.run([Step("rest", tmp_path, print)], "", 0))
    assert run_command("training.judge.__main__", ["--output_dir", str(tmp_path)], prog="judge.sh") == 0
    assert "Step 1 of 1: rest (done before)." in capsys.readouterr().err


def test_a_step_stored_in_format_1_is_taken_up(tmp_path):
    (tmp_path / "build.json").write_text('{"format_version": 1, "flags": "--seed 0 --share 1.0"}')
    (tmp_path / "lessons").mkdir()
    (tmp_path / "lessons" / "drawn.json.gz").write_bytes(gzip.compress(b'[[["Hi", "Tea?"], "Yes", "true", 0.96]]'))

    Workspace(tmp_path).claim("--seed 0 --share 1.0")

    assert Workspace(tmp_path).read("drawn") == [(("Hi", "Tea?"), "Yes", "true", 0.96)]


def test_the_script_runs_through_a_link_in_another_folder(tmp_path):
    (link := tmp_path / "my judge.sh").symlink_to(SCRIPT)
    environment = os.environ | {"PYTHON": sys.executable}
    run = subprocess.run([link, "--share", "0"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (2, "error: --share is 0.0. Give a number from 0.001 to 1.\n")


def test_a_trial_keeps_a_few_ratings_of_every_fit_set_and_a_whole_build_all(public_data):
    assert [len(rows) for rows in rated_examples()] == [2206, 457]
    for rows in rated_examples(share=0.001):
        by_set = Counter(example.kind for example in rows)
        assert (set(by_set), len(rows)) == (set(FIT_SETS), 51)
        assert min(by_set.values()) >= 5


def test_nothing_learned_shares_a_turn_with_a_report_set(public_data):
    report = RatedTurns([*REPORT_SETS, "decode"])
    rated, held_out = rated_examples()
    corpora = Sources(share=0.1).training_exchanges()
    texts = {text for corpus in corpora.values() for each in corpus for text in (*each.history, *each.truths)}
    texts |= {text for example in rated + held_out for text in (*example.history, example.reply)}

    assert len(rated) + len(held_out) < sum(len(load_rated(name).examples) for name in FIT_SETS)
    assert not report.shares_turn(texts)
    assert {example.history for example in rated}.isdisjoint(example.history for example in held_out)


def test_a_permissive_build_leaves_out_the_non_commercial_corpora(public_data):
    assert set(Sources(permissive_only=True, share=0.01).training_exchanges()) == {"convai2", "topical-chat"}
