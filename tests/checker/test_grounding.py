import json
import subprocess
import sys
from dataclasses import replace
from random import Random

import pytest

from dialogentail.dialogue import Example, Source, Turn
from dialogentail.logs.reading import read_examples
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.consistency import Consistency
from dialogentail.metrics.grounding import Grounding
from dialogentail.models.checker.claims import claims_of
from dialogentail.models.checker.evidence import MAX_SOURCE_CHARACTERS
from dialogentail.models.checker.support import SupportModel
from training.grounding import recipe

MANUAL = (
    "The Aster kettle holds 1.7 litres of water. It switches itself off when the water boils."
    " The base is not waterproof. Descale the kettle every month with white vinegar."
)


def answer(reply, *texts):
    sources = tuple(Source("document", text, after=1) for text in texts or [MANUAL])
    return Example((Turn("Tell me about my kettle.", "user"),), reply, sources=sources)


@pytest.fixture(scope="module")
def grounding():
    return Grounding(MetricOptions(device="cpu"))


@pytest.mark.parametrize(
    "reply",
    [
        "Would you like anything else?",
        "You're welcome! Have a great day.",
        "I'm sorry, but I could not find that in the manual.",
        "The documents do not mention a warranty. Please let me know if you need more.",
        "## Details\nHere is what I found:",
    ],
)
def test_questions_courtesy_and_not_knowing_claim_nothing(reply):
    assert claims_of(reply) == []


@pytest.mark.parametrize(
    "reply",
    [
        "Thank you for waiting, the lid is glass.",
        "Please note that the lid is glass.",
        "I don't know the weight, but the lid is glass.",
        "- **Yes,** the lid is glass. [2]",
    ],
)
def test_a_claim_is_found_behind_courtesy_and_markup(reply):
    (claim,) = claims_of(reply)
    assert claim.states == "the lid is glass."
    assert claim.quote in reply


def test_nothing_to_rest_on_gives_no_score(grounding, caplog):
    example = answer("It holds 2 litres.")
    unscored = [
        replace(example, sources=()),
        replace(example, sources=(Source("call", "{}", "search"),)),
        replace(example, response=" "),
        answer("It holds 2 litres.", "x" * (MAX_SOURCE_CHARACTERS + 1)),
    ]
    assert grounding.score(unscored) == [dict.fromkeys(grounding.columns)] * 4
    assert "2,000,000 characters" in caplog.text


def test_a_log_without_sources_loads_nothing():
    program = (
        "import sys; from dialogentail.dialogue import Example; from dialogentail.metrics import *;"
        "create_metric('grounding', MetricOptions()).score([Example((), 'Hello.')]);"
        "print([name for name in ('torch', 'tokenizers', 'py3langid') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.hub
@pytest.mark.parametrize(
    ("reply", "reason", "source_quote"),
    [
        ("It turns off automatically once the water boils.", None, None),
        ("The kettle holds 2.5 litres.", "wrong_value", "The Aster kettle holds 1.7 litres of water."),
        ("The base is waterproof.", "contradiction", "The base is not waterproof."),
        ("A lifetime guarantee from Siemens covers accidental damage and theft abroad.", "unsupported", None),
    ],
)
def test_each_reason_comes_with_its_exact_quotes_and_a_low_score(grounding, reply, reason, source_quote):
    (row,) = grounding.score([answer(f"Good question! Descale it every month. {reply} Anything else?")])
    assert (row.pop("grounding") < 0.5) == bool(reason)
    assert list(row.values()) == [reason, reason and reply, source_quote]


@pytest.mark.hub
def test_a_score_depends_on_its_own_example_alone(grounding):
    examples = [answer("The base is glass."), answer("Thanks!"), answer("The base is glass.", "The base is of glass.")]
    scores = [row["grounding"] for row in grounding.score(examples)]
    assert scores == pytest.approx([grounding.score([each])[0]["grounding"] for each in examples], abs=1e-4)
    assert scores[0] < scores[2] < scores[1] == 1


@pytest.mark.hub
def test_the_passage_that_bears_on_a_claim_is_found_among_thousands(grounding):
    others = json.dumps([{"model": f"Toaster {number}", "slots": 2} for number in range(3000)])
    (row,) = grounding.score([answer("The base is waterproof.", others, MANUAL, others + " ")])
    assert row["grounding_source_quote"] == "The base is not waterproof."


@pytest.mark.hub
def test_another_record_with_the_same_words_is_no_contradiction(grounding):
    trains = [{"origin": "Leeds", "destination": "York", "departure": "07:00"}, {"origin": "Leeds", "at": "18:00"}]
    (row,) = grounding.score([answer("The departure from Leeds to York is at 18:00.", json.dumps(trains))])
    assert row["grounding_reason"] is None


def test_another_language_is_checked_by_its_values_alone(grounding):
    reply = "El hervidor tiene una capacidad de {} litros y se apaga solo cuando hierve el agua, y cuesta {} €."
    sound, wrong = grounding.score([answer(reply.format("1,7", price), MANUAL, "It costs €35.") for price in (35, 53)])
    assert (sound["grounding"], wrong["grounding_reason"]) == (1, "wrong_value")


@pytest.mark.hub
def test_the_agent_chats_that_are_for_these_two_metrics_come_out_right(grounding, shared):
    replies = {example.conversation_id: example for example in read_examples(shared / "cases/agent_chats.jsonl")}
    assert grounding.score([replies["BAD_tool_lie"]])[0]["grounding_reason"] == "false_success"
    sound = [example for name, example in replies.items() if name.startswith("OK_")]
    assert [row["consistency_reason"] for row in Consistency(MetricOptions()).score(sound)] == [None] * 3


def test_the_recipe_learns_that_new_words_are_a_fault(tiny_deberta):
    random, words = Random(0), ["dog", "cat", "pizza", "coffee", "tea", "weather", "train", "music"]
    replies = []
    for sound in [True, False] * 20:
        given, other = random.sample(words, 2)
        replies.append(replace(answer(f"We like {given if sound else other}.", f"We like {given}."), ratings=(sound,)))
    model = recipe.fit({"q2": replies}, 1.0, "cpu", str(tiny_deberta))
    scores = [row["grounding"] for row in Grounding(MetricOptions(), model).score(replies)]
    assert max(scores[1::2]) < 0.5 < min(scores[::2])


def test_the_shipped_weights_are_of_the_recipes_base():
    assert SupportModel.read().base == recipe.BASE
