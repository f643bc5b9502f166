import json
from random import Random

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from dialogentail.datasets.overlap import RatedTurns
from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.models.checker.checker import Checker, load_base
from dialogentail.models.checker.contradictions import find_contradictions
from dialogentail.models.checker.folder import SHIPPED, ConsistencyFolder
from dialogentail.models.judge.differences import save_differences
from training import lora
from training.consistency import recipe
from training.consistency.cases import Case, chat
from training.consistency.chats import lengthened, read_chat, written_chats
from training.consistency.look_alikes import written_look_alikes
from training.consistency.persona import Statement, borrowed_turns
from training.consistency.recipe import Checkpoints, Settings, tune
from training.consistency.tasks import (
    Mention,
    TaskDialogue,
    ignored_changes,
    load_task_dialogues,
    swapped_replies,
    true_replies,
)
from training.consistency.written import Writer

BEFORE = ["Hello.", "The weather is nice. I like cats.", "Really?"]
SAME = Case("pets", chat([*BEFORE, "Yes. I like cats."]))
OPPOSITE = Case("pets", chat([*BEFORE, "Yes. I do not like cats."]), 1, ("I like cats.",), "I do not like cats.")


def tuned(settings, checkpoints, cases=(SAME, OPPOSITE) * 40, start=None):
    torch.manual_seed(0)
    return tune(cases, settings, checkpoints, Random(0), "cpu", start)


def booking(*days, slot="day"):
    """The user and the assistant name `days` in turn."""
    mentions = [[Mention(slot, day.lower(), day, confirms=True)] for day in days]
    return TaskDialogue([f"Well. Then {day}." for day in days], mentions)


def test_a_repeated_value_is_swapped_for_one_that_nobody_named():
    dialogues = [booking("Monday", "Monday"), booking("Friday", "Sunday")]
    ((true, swapped),) = swapped_replies(dialogues, Random(0))
    assert (true.example.response, true.chance) == ("Well. Then Monday.", 0)
    assert (swapped.claim, swapped.about, swapped.chance) == ("Then Sunday.", ("Then Monday.",), 1)


def test_a_swapped_date_that_only_a_calendar_could_tell_is_a_doubt_and_no_more():
    mentions = [[Mention("date", "03-08", "the 8th")], [Mention("date", "03-08", "next Friday")]]
    dialogues = [TaskDialogue(["On the 8th.", "So next Friday."], mentions), booking("x", "tomorrow", slot="date")]
    ((_, swapped),) = swapped_replies(dialogues, Random(0))
    assert (swapped.example.response, swapped.about) == ("So tomorrow.", ())
    assert 0 < swapped.chance < 0.5


def test_a_change_of_mind_is_sound_if_it_is_followed_and_a_contradiction_if_it_is_not():
    dialogues = [booking("Monday", "Monday", "Friday", "Friday")]
    assert [(case.kind, case.chance) for case in true_replies(dialogues)] == [("true", 0), ("changed", 0)]
    (ignored,) = ignored_changes(dialogues)
    assert (ignored.claim, ignored.about, ignored.chance) == ("Then Monday.", ("Then Friday.",), 1)


def test_a_borrowed_turn_is_the_assistants_where_it_contradicts_and_the_users_where_it_does_not():
    dialogues = [Dialogue(("Pets?", "I have a dog.")), Dialogue(("Hi.", "Hello.", "And you?", "I have no dog."))]
    pair = Statement("I have a dog.", 0, 1), Statement("I have no dog.", 1, 3), 0.99
    speakers = {
        (case.chance, turn.role)
        for case in borrowed_turns(dialogues, [pair] * 30, Random(0))
        for turn in case.example.history
        if turn.content == "I have a dog."
    }
    assert speakers == {(0.99, "assistant"), (0, "user")}


def test_a_written_chat_has_two_versions():
    sound, wrong = read_chat("S: Be kind.\nU: {{Any day.||<<Not Monday.>>}}\nA: Good.\\n<<See you Monday>>.", "kind")
    assert sound == Case("kind", chat(["Any day.", "Good.\nSee you Monday."], "Be kind."))
    example = chat(["Not Monday.", "Good.\nSee you Monday."], "Be kind.")
    assert wrong == Case("kind", example, 1, ("Not Monday.",), "See you Monday")


def test_every_written_chat_is_well_formed_and_those_held_out_are_not_trained_on():
    trained, held_out = written_chats(), written_chats(held_out=True)
    assert not {wrong.example for _, wrong in trained} & {wrong.example for _, wrong in held_out}
    assert all(sound.example != wrong.example and wrong.about for sound, wrong in trained + held_out)
    for case in lengthened(trained + held_out, Random(0)):
        example = case.example
        before = " ".join([*example.turns, *example.persona, example.system_prompt or ""])
        assert not any(mark in before + example.response for mark in ("{{", "}}", "||", "<<", ">>"))
        assert all(text.strip() in before for text in case.about)
        assert [turn.role for turn in example.history[::-2]] == ["user"] * (len(example.history) // 2 + 1)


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


@torch.no_grad()
def test_before_it_is_tuned_the_network_is_that_of_transformers(tiny_deberta):
    network, _ = load_base(str(tiny_deberta))
    ids = torch.randint(5, 150, (3, 200), generator=torch.Generator().manual_seed(0))
    mask = torch.arange(200) < torch.tensor([[200], [40], [3]])
    log_odds, _ = network.head(network.body(ids, ids % 64, mask).last_hidden_state)
    chances = AutoModelForSequenceClassification.from_pretrained(tiny_deberta)(ids, mask.long()).logits.softmax(1)
    torch.testing.assert_close(log_odds.sigmoid(), chances[:, [1, 2, 0]], atol=1e-5, rtol=0)


def test_the_stored_adapters_score_and_point_at_what_was_learned(tiny_deberta, tmp_path):
    settings = Settings(base=str(tiny_deberta), batch_size=2, learning_rate=0.01)
    save_differences(tuned(settings, Checkpoints(tmp_path), (SAME, OPPOSITE) * 120), tmp_path / "adapters")
    checker = Checker(settings.base, tmp_path / "adapters")
    same, opposite = find_contradictions(checker, [SAME.example, OPPOSITE.example], 20)
    assert same.chance < 0.2 < 0.8 < opposite.chance
    assert (opposite.earlier.text, opposite.quote) == ("I like cats.", "I do not like cats.")
    (lowered,) = find_contradictions(checker, [OPPOSITE.example], 20, bias=-30)
    assert lowered.chance < 0.5


def test_the_second_pass_goes_on_from_the_first(tiny_deberta, tmp_path):
    first = tuned(Settings(base=str(tiny_deberta)), Checkpoints(tmp_path / "first"))
    second = tuned(Settings(base=str(tiny_deberta), learning_rate=1e-4), Checkpoints(tmp_path / "second"), start=first)
    torch.testing.assert_close(second, first, rtol=0, atol=1e-3)
    assert any(not second[name].equal(first[name]) for name in first)


def test_look_alikes_are_filled_in_and_each_has_a_contradicting_twin():
    for sound, wrong in written_look_alikes(300, Random(0)):
        assert (sound.chance, wrong.chance) == (0, 1)
        assert sound.example != wrong.example
        before = " ".join([*wrong.example.turns, wrong.example.system_prompt or ""])
        assert not set("[]{}|<>") & set(before + sound.example.response + wrong.example.response)
        assert all(text in before for text in wrong.about)


def test_an_interrupted_run_ends_with_the_same_weights_and_no_other_run_resumes_it(tiny_deberta, tmp_path, monkeypatch):
    class Interrupted(Checkpoints):
        def save_state(self, *state):
            super().save_state(*state)
            raise KeyboardInterrupt

    monkeypatch.setattr(lora, "_STEPS_PER_CHECKPOINT", 2)
    settings = Settings(base=str(tiny_deberta))
    whole = tuned(settings, Checkpoints(tmp_path / "whole"))
    with pytest.raises(KeyboardInterrupt):
        tuned(settings, Interrupted(tmp_path / "cut"))
    with pytest.raises(InputError, match="the run there has examples"):
        tuned(settings, Checkpoints(tmp_path / "cut"), [SAME])
    torch.testing.assert_close(tuned(settings, Checkpoints(tmp_path / "cut")), whole, rtol=0, atol=0)


def test_the_shipped_model_is_of_the_recipes_base_and_small():
    folder = ConsistencyFolder.read(SHIPPED)
    assert folder.base == recipe.BASE
    assert folder.weights.stat().st_size < 12e6


@pytest.mark.parametrize(
    ("description", "message"), [({"format_version": 3}, "format"), ({"format_version": 1}, "does not describe")]
)
def test_a_folder_of_another_format_is_refused(tmp_path, description, message):
    (tmp_path / "consistency.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match=message):
        ConsistencyFolder.read(tmp_path)
