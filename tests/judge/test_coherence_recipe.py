"""training/coherence.sh, on a tiny encoder and made-up corpora."""

import json
import re
import shutil
from random import Random

import numpy as np
import pytest

import dialogentail
from dialogentail.datasets.agent_logs import LOGS, load_log
from dialogentail.datasets.corpora import TODAYS_CORPORA, load_corpus
from dialogentail.datasets.rated import ALL_REPORT_SETS, RatedSet
from dialogentail.dialogue import Dialogue, Example, Turn
from dialogentail.models.judge.exchange import Exchange
from dialogentail.models.judge.heads import FOLDS
from tests.tiny_models import WORDS
from training.coherence import fitting, recipe, sources
from training.coherence.sources import HELD_OUT, Sample
from training.coherence.spoilers import PLANTED, Spoiler
from training.coherence.stores import Stored
from training.coherence.support import SupportWriter
from training.coherence.writer import wordings

REPORTED = "This sentence is a turn of one of the report sets."


def text(random, sentences):
    return " ".join(" ".join(random.sample(WORDS[:60], 9)) + "." for _ in range(sentences))


@pytest.fixture
def made_up_data(monkeypatch):
    """Every corpus and fit set holds one conversation that overlaps a report set."""

    def corpus(name):
        random = Random(name)
        return [Dialogue((REPORTED, "leak"))] + [Dialogue((text(random, 1) + "?", text(random, 3))) for _ in range(9)]

    def rated(name):
        random = Random(name)
        prompts = [REPORTED] if name in ALL_REPORT_SETS else [REPORTED, *(text(random, 1) for _ in range(60))]
        rows = [Example((Turn(prompt),), text(random, 1), ratings=(random.random(),)) for prompt in prompts]
        return RatedSet(name, rows, (0, 1))

    def log(name):
        chats = enumerate(dialogue.turns for dialogue in corpus(name))
        return [Example((Turn(prompt),), reply, conversation_id=str(number)) for number, (prompt, reply) in chats]

    monkeypatch.setattr(sources, "load_log", log)
    monkeypatch.setattr(sources, "load_corpus", corpus)
    monkeypatch.setattr(sources, "load_rated", rated)
    monkeypatch.setattr("dialogentail.datasets.overlap.load_rated", rated)
    monkeypatch.setattr(sources, "PERMISSIVE_RATINGS", ("oasst1",))
    monkeypatch.setattr("training.coherence.networks.RATED_CHAT", ("oasst1",))
    monkeypatch.setattr(sources, "FIT_SETS", ("zhao-dailydialog",))


def test_nothing_that_shares_a_turn_with_a_report_set_is_learned(made_up_data):
    data = sources.Sources()
    samples = [*data.turns(), *data.assistant_replies(), *(s for rated in data.ratings for s in rated.samples)]
    assert len(samples) > 200
    assert REPORTED not in {sample.exchange.prompt for sample in samples}
    assert {sample.fold for sample in samples if sample.source in sources.HELD_OUT_CORPORA} == {HELD_OUT}


def test_a_killed_build_goes_on_and_the_judge_learns_only_from_permissive_data(
    made_up_data, tiny_encoder, tmp_path, monkeypatch
):
    taught, fit_quality = [], fitting.fit_quality
    monkeypatch.setattr(
        fitting, "fit_quality", lambda sets, trusted: taught.append(sets) or fit_quality(sets, trusted, 10)
    )
    monkeypatch.setattr("training.coherence.spoilers._WRITTEN_COPIES", 1)
    monkeypatch.setattr("training.coherence.spoilers._SUPPORT_CHATS", 2)

    def build(seed=0):
        recipe.Build(recipe.Workspace(tmp_path), "cpu", seed, 1.0, str(tiny_encoder), str(tiny_encoder)).run()
        return {file: file.read_bytes() for file in (tmp_path / "coherence").rglob("*.*")}

    whole = build()
    assert [rated.name for rated, _ in taught[0]] == ["oasst1", "planted"]
    assert HELD_OUT not in {sample.fold for rated, _ in taught[0] for sample in rated.samples}
    assert "zhao-dailydialog" in json.loads((tmp_path / "held_out.json").read_text())
    for prompt, reply in (("Tea?", "No thanks."), ("Чаю?", "Нет, спасибо, я уже пил.")):
        assert 0 < dialogentail.score(prompt, reply, coherence_model=tmp_path / "coherence").coherence < 1

    shutil.rmtree(tmp_path / "coherence" / "multilingual")
    (tmp_path / "steps" / "multilingual" / "copy2.safetensors").unlink()
    assert build() == whole
    with pytest.raises(dialogentail.InputError, match="holds a build made with --seed 0"):
        build(seed=1)


def test_stored_rows_outlive_a_kill(tmp_path):
    computed = []

    def lengths(texts):
        if "killed here" in texts and len(computed) < 3:
            computed.append("killed")
            raise KeyboardInterrupt
        computed.extend(texts)
        return np.array([[len(text)] for text in texts])

    texts = ["killed here", "a", "bb", "a"]
    with pytest.raises(KeyboardInterrupt):
        Stored(lengths, tmp_path, shard_size=2)(texts)
    assert Stored(lengths, tmp_path, shard_size=2)(texts).ravel().tolist() == [11, 1, 2, 1]
    assert computed == ["a", "bb", "killed", "killed here"]


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_changes_the_reply_and_leaves_no_template_in_it(fault):
    random = Random(0)
    sound = [Sample(Exchange(text(random, 4), text(random, 1) + "?"), "dolly", 0) for _ in range(40)]
    spoiler = Spoiler(sound, 0, seed=0)
    spoiled = [(sample, result) for sample in sound if (result := spoiler.spoiled(sample, fault))]
    assert len(spoiled) > (20 if fault == "stale" else 30)  # that needs a reply with two halves
    assert all(result.fault == fault and result.exchange != sample.exchange for sample, result in spoiled)
    assert not any("<topic>" in result.exchange.reply for _, result in spoiled)


@pytest.mark.parametrize("fold", [HELD_OUT, *range(FOLDS)])
def test_support_chats_hold_their_faults_and_no_template(fold):
    writer = SupportWriter([], fold, seed=0)
    samples = [sample for _ in range(10) for sample in writer.samples()]
    assert {sample.fault for sample in samples} == {None, "stale", "forgot", "off_topic", "no_answer"}
    texts = [text for s in samples for text in (s.exchange.reply, *s.exchange.pair[0], s.exchange.system_prompt)]
    assert [text for text in texts if re.search(r"<\w+>|[{}⇒‖]", text)] == []


def test_logs_are_read_and_what_only_measures_is_kept_from_training(public_data):
    logs = {name: load_log(name) for name in LOGS}
    assert all(log and all(row.response.strip() and row.history for row in log) for log in logs.values())
    assert {int(row.conversation_id.split("-")[0]) for row in logs["tau-bench-fit"]} == set(range(25))
    assert {name.rpartition("-")[2] for name in sources.AGENT_LOGS | sources.FOREIGN_LOGS} == {"train"}
    assert {name.rpartition("-")[2] for name in sources.THRESHOLD_LOGS} == {"fit"}


@pytest.mark.parametrize("section", ["opener", "stall", "promise", "waffle", "error"])
def test_wordings_are_held_out_whole(section):
    held_out = set(wordings(HELD_OUT)[section])
    assert held_out
    assert held_out.isdisjoint(line for fold in range(FOLDS) for line in wordings(fold)[section])


def test_todays_corpora_are_read_whole(public_data):
    corpora = {name: load_corpus(name) for name in TODAYS_CORPORA}
    assert {name: len(dialogues) for name, dialogues in corpora.items()} == {
        "dolly": 1500,
        "deepseek-answers": 263,
        "mtrag": 430,
        "hh-harmless": 2312,
        "sgd": 1377,
        "multiwoz": 999,
        "taskmaster": 210,
        "casino": 1030,
        "synthetic-persona-chat": 1968,
    }
    assert corpora["sgd"][0].turns[1] == "Your checking account has a balance of $8,238.58."
    assert not any("Submit-Deal" in dialogue.turns for dialogue in corpora["casino"])
    assert not any("\n\nHuman:" in turn for dialogue in corpora["hh-harmless"] for turn in dialogue.turns)
