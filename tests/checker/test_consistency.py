import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dialogentail
from dialogentail.dialogue import Source
from dialogentail.errors import InputError
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.consistency import Consistency
from dialogentail.models.checker.checker import NliChecker, Verdict, load_base
from dialogentail.models.checker.contradictions import find_contradictions
from dialogentail.models.checker.folder import SHIPPED, ConsistencyFolder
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


def test_named_speakers_give_no_score_since_either_could_be_replying():
    history = [{"role": "A", "content": "I have a dog."}, {"role": "B", "content": "Nice."}]
    assert consistency(history, "I have no dog.").consistency is None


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


def scored(*examples, **options):
    scorer = Scorer([METRICS["consistency"]], MetricOptions(**options), keep_loaded=True)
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


class Alarmed:
    """Says that the first sentence of every window contradicts the reply."""

    def __init__(self, base):
        self.maker = load_base(str(base))[1]

    def read(self, windows):
        return [Verdict(-5.0, 5.0) for _ in windows]


@pytest.mark.parametrize(
    ("result", "after", "flagged"),
    [('{"total": 45.0}', 2, False), ('{"total": 45.0}', 0, True), ('{"total": 52.0}', 2, True)],
    ids=["changed by a tool", "the tool answered before", "not the tool's value"],
)
def test_a_value_that_a_tool_has_since_changed_is_no_contradiction(tiny_deberta, result, after, flagged):
    example = replace(chat(["It is $30.", "Sure?", "It is $45."]), sources=(Source("result", result, "quote", after),))
    (found,) = find_contradictions(Alarmed(tiny_deberta), [example], 20)
    assert (found.chance > 0.5) == flagged
    (as_before,) = find_contradictions(Alarmed(tiny_deberta), [example], 20, heeds_tools=False)
    assert as_before.chance > 0.99


@pytest.mark.parametrize(("reply", "flagged"), [("I gave a refund voucher of $45.", True), ("The fare is $45.", False)])
def test_no_tool_overrules_the_system_prompt_on_its_own_subject(tiny_deberta, reply, flagged):
    example = chat(["Well?", reply], "A refund voucher is $30 at most.")
    example = replace(example, sources=(Source("result", "45", "quote", 1),))
    (found,) = find_contradictions(Alarmed(tiny_deberta), [example], 20)
    assert (found.chance > 0.5) == flagged


def test_an_nli_model_reads_the_same_passages_and_finds_the_pair_at_fault(tiny_deberta):
    class Nli:
        def predict(self, pairs):
            clash = ["a dog" in " ".join(premise) and "no dog" in reply for premise, reply in pairs]
            return np.array([[0.05, 0.05, 0.9] if each else [0.05, 0.9, 0.05] for each in clash])

    example = chat(["Hi.", "Hello. I have a dog.", "Nice.", "Yes. I have no dog."])
    (found,) = find_contradictions(NliChecker(Nli(), str(tiny_deberta)), [example], 20)
    assert (found.chance, found.earlier.text, found.quote) == (pytest.approx(0.9), "I have a dog.", "I have no dog.")


@pytest.mark.hub
def test_an_nli_checkpoint_takes_the_networks_place(tiny_nli):
    options = {"consistency_model": str(tiny_nli), "label_order": ("neutral", "entailment", "contradiction")}
    assert set(Consistency(MetricOptions(**options)).settings) == {"nli", "label_order", "turns"}
    (row,) = scored(chat(["Hi.", "I have a dog.", "Nice.", "I have no dog."]), **options)
    assert tuple(row) == Consistency.columns
    assert 0 < row["consistency"] < 1


def test_a_trained_folder_refuses_a_label_order():
    with pytest.raises(InputError, match="--label_order"):
        scored(consistency_model=str(SHIPPED), label_order=("a", "b", "c"))


def test_the_signature_holds_a_base_that_the_description_does_not_pin(tiny_deberta, tmp_path):
    def settings():
        return Consistency(MetricOptions(consistency_model=str(tmp_path))).settings

    base = shutil.copytree(tiny_deberta, tmp_path / "base")
    ConsistencyFolder(tmp_path, str(base)).write_description()
    before = settings()
    (base / "config.json").write_text((base / "config.json").read_text() + "\n")
    assert [name for name in before if before[name] != settings()[name]] == ["base"]
    assert "base" not in Consistency(MetricOptions()).settings


@pytest.mark.hub
def test_a_folder_of_format_1_keeps_its_numbers_and_its_signature_even_beside_tools():
    folder = Path(__file__).with_name("format_1")
    recorded = json.loads((folder / "recorded.json").read_text())
    metric = Consistency(MetricOptions(consistency_model=str(folder)))
    tool = (Source("result", '{"ready": false}', "status", 3),)
    rows = metric.score([replace(chat(turns), sources=tool) for turns in recorded["chats"]])
    assert rows == [pytest.approx(row, abs=1e-4) for row in recorded["rows"]]
    assert (metric.revision, metric.settings) == (2, recorded["settings"])
