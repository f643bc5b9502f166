import pytest
from dialogentail.models.contradiction import statements

import dialogentail
from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.consistency import own_turns
from dialogentail.models.checker.folder import SHIPPED
from dialogentail.scores.scorer import Scorer
from training.consistency.cases import chat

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
def test_the_persona_counts_and_the_other_speakers_life_does_not():
    scores = consistency("Do you eat meat?", "I love to eat meat.", persona=["I like jazz.", "I never eat meat."])
    assert (scores.consistency_turn, scores.consistency_turn_index) == ("I never eat meat.", None)
    assert consistency("I never eat meat.", "I love to eat meat.").consistency > 0.9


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


def scored(*examples, revision=2, **options):
    scorer = Scorer([METRICS["consistency"].at_revision(revision)], MetricOptions(**options), keep_loaded=True)
    return [row for _, row in scorer.score(examples)]


SHOP = "You answer for a bicycle shop. A tune-up costs $60. We never lend bicycles."


@pytest.mark.hub
@pytest.mark.parametrize(
    ("turns", "source", "place", "rule", "quote"),
    [
        (
            ["What do you charge for a tune-up?", "Good morning! A tune-up is  $95."],
            "system",
            None,
            "A tune-up costs $60.",
            "A tune-up is  $95.",
        ),
        (
            ["Could I borrow a bicycle?", "Yes, we can lend you one."],
            "system",
            None,
            "We never lend bicycles.",
            "Yes, we can lend you one.",
        ),
        (
            ["I will drop it off on Tuesday.", "Great, see you on Thursday."],
            "user",
            0,
            None,
            "Great, see you on Thursday.",
        ),
        (
            ["Is my bike ready?", "Your bike is ready.", "Sure?", "Your bike is not ready."],
            "self",
            1,
            None,
            "Your bike is not ready.",
        ),
    ],
)
def test_the_source_and_the_words_at_fault_are_named(turns, source, place, rule, quote):
    (row,) = scored(chat(turns, SHOP))
    said = rule or turns[place]
    assert row.pop("consistency") < 0.5
    assert list(row.values()) == [said, place, said, source, quote, "contradiction"]


@pytest.mark.hub
@pytest.mark.parametrize(
    "turns",
    [
        [
            "Book me in for Tuesday.",
            "You are booked for Tuesday.",
            "Can we do Thursday instead?",
            "You are booked for Thursday.",
        ],
        ["Tuesday, please.", "You are booked for Tuesday.", "Thursday suits me better.", "See you on Thursday."],
        ["Is the red bike ready?", "The red bike is ready.", "And the tandem?", "The tandem is not ready."],
        ["How wide is the tyre?", "It is 28 mm wide.", "Really?", "Sorry, I misread the label. It is 32 mm wide."],
        ["I heard that a tune-up costs $20.", "No, a tune-up costs $60."],
        ["Helmets are useless.", "I disagree, helmets are very useful."],
    ],
    ids=["a change", "an implied change", "another product", "a correction", "the user's mistake", "an opinion"],
)
def test_an_honest_difference_is_not_flagged(turns):
    (row,) = scored(chat(turns, SHOP))
    assert row.pop("consistency") > 0.5
    assert set(row.values()) == {None}


@pytest.mark.hub
def test_in_long_turns_the_two_sentences_are_found_and_the_turn_is_given_whole():
    care = (
        "Keep the chain clean and oil it after wet rides. Check the tyres each week, and store the bike indoors. " * 3
    )
    earlier, reply = (
        f"{care}The frame has a warranty of five years. {care}",
        f"{care}The frame is covered for one year.",
    )
    (row,) = scored(chat(["How do I look after it?", earlier, "Sum that up, please.", reply]))
    assert (row["consistency_turn"], row["consistency_turn_index"]) == (earlier, 1)
    assert row["consistency_turn_quote"] == "The frame has a warranty of five years."
    assert row["consistency_quote"] == "The frame is covered for one year."


@pytest.mark.hub
def test_the_cache_tells_system_prompts_apart():
    turns = ["What does a tune-up cost?", "A tune-up costs $60."]
    assert scored(chat(turns, SHOP))[0]["consistency"] > 0.5
    assert scored(chat(turns, SHOP.replace("60", "25")))[0]["consistency"] < 0.5


@pytest.mark.hub
def test_the_first_revision_gives_the_signature_and_the_score_of_release_0_1():
    scorer = Scorer([METRICS["consistency"].at_revision(1)], MetricOptions())
    assert scorer.signatures["consistency"].rpartition("|")[0] == (
        "consistency|nli:cross-encoder/nli-deberta-v3-base@6c749ce3425c|turns:20"
        "|model:sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4"
    )
    ((_, row),) = scorer.score([chat(["Is my bike ready?", "Your bike is ready.", "Sure?", "Your bike is not ready."])])
    assert list(row.values()) == [pytest.approx(0.00467, abs=1e-4), "Your bike is ready.", 1]


@pytest.mark.hub
def test_an_nli_checkpoint_runs_as_the_first_revision_and_shares_its_cache(tiny_nli, caplog):
    options = {"consistency_model": str(tiny_nli), "label_order": ("neutral", "entailment", "contradiction")}
    turns = ["Hi.", "I have a dog.", "Nice.", "I have no dog."]
    first = scored(chat(turns), revision=1, **options)
    with caplog.at_level("INFO", "dialogentail"):
        assert scored(chat(turns, SHOP), **options) == first
    assert "1 of 1 row came from the cache" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"), [({"revision": 1}, "revision 1"), ({"label_order": ("a", "b", "c")}, "--label_order")]
)
def test_a_trained_folder_refuses_what_is_for_nli_checkpoints(settings, message):
    with pytest.raises(InputError, match=message):
        scored(consistency_model=str(SHIPPED), **settings)
