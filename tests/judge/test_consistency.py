import pytest

import dialogentail
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics.consistency import own_turns
from dialogentail.models.contradiction import statements

CHAT = [
    "Do you have any pets?",
    "Yes, I have two dogs. Do you like dogs?",
    "I do! What is your job?",
    "I work as a nurse at the hospital.",
    "Nice. Who walks the dogs?",
]


def consistency(history, reply, **options):
    return dialogentail.score(history, reply, metrics="consistency", **options)


def test_without_roles_the_speaker_is_every_second_turn_back():
    example = Example(tuple(map(Turn, "abcde")), "reply")
    assert list(own_turns(example)) == [("d", 3), ("b", 1)]


def test_with_roles_the_speaker_is_the_assistant_however_turns_alternate():
    roles = ["assistant", "user", "user", "assistant", "assistant"]
    example = Example(tuple(map(Turn, "abcde", roles)), "reply")
    assert [said.place for said in own_turns(example)] == [4, 3, 0]


def test_named_speakers_give_no_score_since_either_could_be_replying():
    history = [{"role": "A", "content": "I have a dog."}, {"role": "B", "content": "Nice."}]
    assert consistency(history, "I have no dog.").consistency is None


def test_a_question_states_nothing_unless_its_speaker_is_in_it():
    assert statements("i like tea . do you ? i have a cat , and you ?") == ["I like tea.", "I have a cat, and you?"]


@pytest.mark.hub
@pytest.mark.parametrize(
    ("reply", "place"),
    [
        ("Nobody, I don't have any dogs.", 1),
        ("I have never had a job, so I stay home. I am not a nurse.", 3),
        ("My brother walks them while I am at work.", None),
        ("The weather is lovely today.", None),
        ("Do you have no dogs?", None),
    ],
)
def test_the_contradicted_turn_is_named(reply, place):
    scores = consistency(CHAT, reply)
    assert (scores.consistency < 0.5) == (place is not None)
    assert (scores.consistency_turn_index, scores.consistency_turn) == (place, None if place is None else CHAT[place])


@pytest.mark.hub
def test_the_persona_counts_and_the_other_speaker_does_not():
    scores = consistency("Do you eat meat?", "I love to eat meat.", persona=["I like jazz.", "I never eat meat."])
    assert (scores.consistency_turn, scores.consistency_turn_index) == ("I never eat meat.", None)
    assert consistency("I never eat meat.", "I love to eat meat.").consistency == 1


@pytest.mark.hub
def test_the_look_back_can_be_shortened():
    assert consistency(CHAT, "Nobody, I don't have any dogs.", consistency_turns=1).consistency > 0.5


@pytest.mark.hub
def test_a_batch_gives_each_row_its_own_score_and_an_empty_reply_none():
    replies = ["I don't have any dogs.", "", "I love my job at the hospital."]
    table = dialogentail.score_batch([(CHAT, reply) for reply in replies], metrics="consistency")
    assert table["consistency"].isna().tolist() == [False, True, False]
    alone = [consistency(CHAT, reply).consistency for reply in replies[::2]]
    assert table["consistency"].dropna().tolist() == pytest.approx(alone, abs=1e-4)
