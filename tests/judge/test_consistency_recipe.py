import json
from random import Random

import pytest
import torch

from dialogentail.datasets.overlap import RatedTurns
from dialogentail.errors import InputError
from dialogentail.models.consistency.checker import Checker
from dialogentail.models.consistency.folder import SHIPPED, ConsistencyFolder
from dialogentail.models.consistency.passages import Passage, PassagePair
from dialogentail.models.judge.differences import save_differences
from dialogentail.train.consistency import recipe
from dialogentail.train.consistency.cases import TrainingPair
from dialogentail.train.consistency.recipe import Settings, Workspace, tune
from dialogentail.train.consistency.tasks import (
    Mention,
    TaskDialogue,
    load_task_dialogues,
    swapped_replies,
    true_replies,
)
from dialogentail.train.consistency.written import Writer

CPU = torch.device("cpu")
PAIRS = [PassagePair(Passage("I like cats.", "self"), (), reply) for reply in ("I like cats.", "I do not like cats.")]
LABELLED = [TrainingPair("pets", *pair.texts, chance) for chance, pair in enumerate(PAIRS)] * 40


def booking(*days):
    """The user and the assistant name `days` in turn."""
    return TaskDialogue([f"Well. Then {day}." for day in days], [[Mention("day", day.lower(), day)] for day in days])


def test_a_repeated_value_is_swapped_for_one_that_nobody_named():
    dialogues = [booking("Monday", "Monday"), booking("Friday", "Sunday")]
    ((true, swapped),) = swapped_replies(dialogues, Random(0))
    assert (true.example.response, true.chance) == ("Well. Then Monday.", 0)
    assert (swapped.claim, swapped.about, swapped.chance) == ("Then Sunday.", ("Then Monday.",), 1)


def test_a_change_of_mind_is_a_sound_reply_about_the_old_value():
    first, second = true_replies([booking("Monday", "Monday", "Friday", "Friday")])
    assert (first.kind, second.kind, second.chance, set(second.about)) == ("true", "changed", 0, {"Then Monday."})


def test_the_held_out_domains_are_not_trained_on(public_data):
    train, test = (load_task_dialogues(split, RatedTurns([])) for split in ("train", "test"))

    def slots(dialogues):
        return {mention.slot for dialogue in dialogues for turn in dialogue.mentions for mention in turn}

    assert {"event_name", "car_type"} <= slots(test) - slots(train)


def test_written_cases_are_seeded_filled_in_and_about_their_own_text():
    cases = Writer(Random(0)).cases(1500)
    assert cases[:50] == Writer(Random(0)).cases(50)
    assert 0.35 < sum(case.chance for case in cases) / len(cases) < 0.5
    for case in cases:
        example = case.example
        before = " ".join([*example.turns, *example.persona, example.system_prompt or ""])
        assert not set("[]{}|") & set(before + example.response)
        assert all(text in before for text in case.about)
        assert case.claim in example.response


def test_the_stored_adapters_score_what_was_learned(tiny_nli, tmp_path):
    settings = Settings(base=str(tiny_nli), batch_size=4, learning_rate=0.02)
    folder = ConsistencyFolder(tmp_path, settings.base, biases={})
    save_differences(tune(LABELLED, settings, Workspace(tmp_path), CPU), folder.weights)
    folder.write_description()
    same, opposite = Checker(ConsistencyFolder.read(tmp_path)).likeliest([[pair] for pair in PAIRS])
    assert same.chance < 0.2 < 0.8 < opposite.chance
    for source, is_lowered in (("self", True), ("user", False)):
        (found,) = Checker(ConsistencyFolder(tmp_path, settings.base, {source: -30})).likeliest([PAIRS[1:]])
        assert (found.chance < 0.5) == is_lowered


def test_an_interrupted_run_ends_with_the_same_weights_and_no_other_run_resumes_it(tiny_nli, tmp_path, monkeypatch):
    class Interrupted(Workspace):
        def save_state(self, *state):
            super().save_state(*state)
            raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "_STEPS_PER_CHECKPOINT", 2)
    settings = Settings(base=str(tiny_nli))
    whole = tune(LABELLED, settings, Workspace(tmp_path / "whole"), CPU)
    with pytest.raises(KeyboardInterrupt):
        tune(LABELLED, settings, Interrupted(tmp_path / "cut"), CPU)
    with pytest.raises(InputError, match="the run there has pairs"):
        tune(LABELLED[1:], settings, Workspace(tmp_path / "cut"), CPU)
    torch.testing.assert_close(tune(LABELLED, settings, Workspace(tmp_path / "cut"), CPU), whole, rtol=0, atol=0)


def test_the_shipped_model_is_of_the_recipes_base_and_small():
    folder = ConsistencyFolder.read(SHIPPED)
    assert folder.base == recipe.BASE
    assert folder.weights.stat().st_size < 12e6


@pytest.mark.parametrize(
    ("description", "message"), [({"format_version": 2}, "format"), ({"format_version": 1}, "does not describe")]
)
def test_a_folder_of_another_format_is_refused(tmp_path, description, message):
    (tmp_path / "consistency.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match=message):
        ConsistencyFolder.read(tmp_path)
