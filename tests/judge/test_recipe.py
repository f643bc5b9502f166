"""The whole recipe, on a small share of the real data, with tiny networks in place of the hub's."""

import shutil

import pytest
import torch

from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import FIT_SETS, REPORT_SETS, load_rated
from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.models.judge.folder import Base, JudgeFolder
from dialogentail.models.judge.panel import Panel
from dialogentail.train.judge import recipe
from dialogentail.train.judge.lessons import read_lessons
from dialogentail.train.judge.sources import Sources, rated_lessons
from dialogentail.train.judge.student import entailment_lessons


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
    rated = tuple(rows[::10] for rows in rated_lessons())
    monkeypatch.setattr(recipe, "rated_lessons", lambda: rated)
    monkeypatch.setattr(recipe, "entailment_lessons", lambda *args, **flags: entailment_lessons(*args, **flags)[::10])
    build = recipe.Build(tmp_path, torch.device("cpu"), share=0.002)

    build.run()

    kinds = {lesson.kind for lesson in read_lessons(tmp_path / "lessons" / "labelled.json.gz")}
    assert kinds >= {"true", "random", "adversarial", "retrieved", "written", "shuffled"}
    pairs = [(["Hi"], "Hello"), (["Do you like tea?"], "No")]
    for folder in (build.large, build.small):
        first, second = Panel(JudgeFolder.read(folder.path), "cpu").coherence(pairs)
        assert 0 < first < 1
        assert first != second

    weights, teacher_written = build.small.weights(0).read_bytes(), build.large.weights(0).stat().st_mtime_ns
    shutil.rmtree(build.small.path)
    build.run()
    assert build.small.weights(0).read_bytes() == weights
    assert build.large.weights(0).stat().st_mtime_ns == teacher_written

    with pytest.raises(InputError, match=r"holds a build made with --seed 0 --share 0\.002"):
        recipe.Build(tmp_path, torch.device("cpu"), permissive_only=True, share=0.002).run()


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
