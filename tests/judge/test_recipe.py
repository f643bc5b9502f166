"""The whole recipe, on a small share of the real data, with tiny networks in place of the hub's."""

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
from dialogentail.models.judge.folder import Base, JudgeFolder
from dialogentail.models.judge.panel import Panel
from dialogentail.train.judge import recipe
from dialogentail.train.judge.sources import Sources, rated_lessons
from dialogentail.train.judge.workspace import Workspace

SCRIPT = Path(__file__).resolve().parents[2] / "training" / "judge.sh"


class ScriptedWriter:
    def __init__(self, device, seed):
        pass

    def chat_replies(self, histories):
        return ["I like tea."] * len(histories)

    def assistant_dialogues(self, count):
        return [Dialogue((f"What is {number}?", f"It is {number}.")) for number in range(count)]


def test_the_recipe_builds_both_judges_and_goes_on_where_it_stopped(public_data, tiny_encoder, tmp_path, monkeypatch):
    base = Base(str(tiny_encoder), layers=1)
    stand_ins = {"TEACHERS": (base, base), "STUDENT": base, "EMBEDDER": base.source, "Writer": ScriptedWriter}
    for name, value in stand_ins.items():
        monkeypatch.setattr(recipe, name, value)
    build = recipe.Build(Workspace(tmp_path), torch.device("cpu"), share=0.002)

    build.run()

    kinds = {lesson.kind for lesson in build.work.read("labelled")}
    assert kinds >= {"true", "random", "adversarial", "retrieved", "written", "shuffled"}
    assert len(build.work.read("entailment")) == 300 + 300  # InferConvAI's and MultiNLI's
    pairs = [(["Hi"], "Hello"), (["Do you like tea?"], "No")]
    for folder in (build.large, build.small):
        (first, second), _ = Panel(JudgeFolder.read(folder.path), "cpu").coherence(pairs)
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

    status = run_command("rebuild_judges", ["--permissive_only", "--output_dir", str(tmp_path)], prog="judge.sh")

    assert (status, message in capsys.readouterr().err) == (2, True)
    assert sorted(tmp_path.rglob("*")) == before


def test_the_script_runs_through_a_link_in_another_folder(tmp_path):
    (link := tmp_path / "my judge.sh").symlink_to(SCRIPT)
    environment = os.environ | {"PYTHON": sys.executable}
    run = subprocess.run([link, "--share", "0"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (2, "error: --share is 0.0. Give a number from 0.001 to 1.\n")


def test_a_trial_keeps_a_few_ratings_of_every_fit_set_and_a_whole_build_all(public_data):
    assert [len(rows) for rows in rated_lessons()] == [2206, 457]
    for rows in rated_lessons(share=0.001):
        by_set = Counter(lesson.kind for lesson in rows)
        assert (set(by_set), len(rows)) == (set(FIT_SETS), 51)
        assert min(by_set.values()) >= 5


def test_nothing_learned_shares_a_turn_with_a_report_set(public_data):
    report = RatedTurns([*REPORT_SETS, "decode"])
    rated, held_out = rated_lessons()
    corpora = Sources(share=0.1).training_exchanges()
    texts = {text for corpus in corpora.values() for each in corpus for text in (*each.history, *each.truths)}
    texts |= {text for lesson in rated + held_out for text in (*lesson.history, lesson.reply)}

    assert len(rated) + len(held_out) < sum(len(load_rated(name).examples) for name in FIT_SETS)
    assert not report.shares_turn(texts)
    assert {lesson.history for lesson in rated}.isdisjoint(lesson.history for lesson in held_out)


def test_a_permissive_build_leaves_out_the_non_commercial_corpora(public_data):
    assert set(Sources(permissive_only=True, share=0.01).training_exchanges()) == {"convai2", "topical-chat"}
