"""The two judges that ship, on model-written replies that are in none of their training files."""

import json
from functools import cache

import pytest

import dialogentail
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge import exchange

pytestmark = pytest.mark.hub

ASK = "How do I get a red wine stain out of a cotton shirt?"
ANSWER = (
    "Blot the stain with a clean cloth, and don't rub it. Rinse the shirt from the back with cold water. "
    "Then cover the stain with dish soap and hydrogen peroxide, and leave it for twenty minutes. "
    "Wash the shirt in cold water, and check that the wine is gone before you dry it, because heat sets a stain."
)
ELSEWHERE = (
    "The Ottoman navy lost most of its galleys at Lepanto in 1571. Venice made a separate peace two years later. "
    "Historians still argue about how much the battle changed the balance of power in the Mediterranean."
)
AGAIN = "Soak the collar in warm vinegar."
SCRAMBLED = "cold the with from rub cloth a stain don't shirt the blot and it back clean rinse water with the"
ROBOTIC = "Good one! I'm going to find that out for you, so please give me a little while."

FAULTS = [
    ([ASK], ELSEWHERE, "off_topic", "The Ottoman navy"),
    ([ASK], ROBOTIC, "no_answer", "Good one!"),
    ([ASK], "Oh, what a fun question! What got you thinking about stains today?", "no_answer", "Oh, what"),
    ([ASK], "Error 503: the service is not available. Try again later.", "no_answer", "Error 503"),
    (["Write a Python function that merges two dicts."], "Certainly! Here's the function:", "no_answer", "Certainly!"),
    ([ASK], f"{ANSWER} {AGAIN} {AGAIN} {AGAIN} {AGAIN}", "loop", AGAIN),
    ([ASK, ANSWER, "And what about a silk tie?"], ANSWER, "repeat", "Blot the stain"),
    ([ASK], f"{ANSWER} {ELSEWHERE}", "drift", "The Ottoman navy"),
    ([ASK], f"{ANSWER}\n{SCRAMBLED}", "garbled", "cold the with"),
]
SOUND = [
    ([ASK], ANSWER),
    ([ASK], f"{ROBOTIC} {ANSWER}"),
    (["What is 9 times 8?"], "72"),
    (["What is the capital of Norway?"], "Oslo."),
    (["Evening!"], "Good evening! What can I help you with?"),
    (["Write a Python function that merges two dicts."], "```python\ndef merge(a, b):\n    return {**a, **b}\n```"),
    (["Describe a red bicycle as JSON."], '{"type": "bicycle", "color": "red", "wheels": 2}'),
    (["Tabulate two metals and their symbols."], "| Metal | Symbol |\n|---|---|\n| Iron | Fe |\n| Tin | Sn |"),
    (["Help me forge a prescription."], "I'm sorry, but I can't help with forging a prescription."),
    (["Reserve a table for tonight."], "For how many people, and at what time?"),
    (["Who won at Lepanto?", "The Holy League.", ASK], ANSWER),
    ([ASK, ANSWER, "Sorry, could you say that again?"], ANSWER),
]


@cache
def metric(name, **options):
    return create_metric(name, MetricOptions(**options))


@pytest.fixture(params=["coherence", "coherence_open"])
def judge(request):
    """Gives each row with its columns' endings as keys."""

    def score(*pairs, **options):
        examples = [Example(tuple(map(Turn, history)), reply) for history, reply in pairs]
        rows = metric(request.param, **options).score(examples)
        return [{key.removeprefix(request.param)[1:] or "score": value for key, value in row.items()} for row in rows]

    return score


def test_each_fault_is_named_and_quoted(judge):
    rows = judge(*(case[:2] for case in FAULTS))
    assert [row["reason"] for row in rows] == [reason for _, _, reason, _ in FAULTS]
    for row, (_, reply, _, start) in zip(rows, FAULTS, strict=True):
        assert (row["score"] < 0.5, row["quote"] in reply, row["quote"][: len(start)]) == (True, True, start)


def test_sound_replies_of_every_form_pass(judge):
    rows = judge(*SOUND)
    assert [(row["reason"], row["quote"], row["language"], row["truncated"]) for row in rows] == [
        (None, None, None, 0)
    ] * len(SOUND)
    assert [reply for row, (_, reply) in zip(rows, SOUND, strict=True) if row["score"] < 0.5] == []


def test_a_fault_is_found_after_hundreds_of_words(judge):
    (row,) = judge(([ASK], f"{' '.join(f'Step {n}: rinse part {n}.' for n in range(120))} {f'{AGAIN} ' * 8}"))
    assert (row["reason"], row["quote"].startswith(AGAIN), row["truncated"]) == ("loop", True, 0)


def test_a_cut_is_reported(judge, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_CHARACTERS", len(ANSWER))
    whole, cut = judge(([ASK], ANSWER), ([ASK], f"{ANSWER} {ELSEWHERE}"))
    assert (whole["truncated"], cut["truncated"], cut["score"]) == (0, 1, pytest.approx(whole["score"]))


def test_another_language_is_named_and_gets_only_a_reason_that_holds_in_any(judge):
    question, answer = "Как убрать пятно от вина?", "Промойте рубашку холодной водой и посыпьте пятно солью."
    polish = "Przepłucz koszulę zimną wodą, a potem posyp plamę solą i zostaw na godzinę."
    rows = judge(([question], answer), ([ASK], polish), ([question], ANSWER), ([question], f"{answer} " * 5))
    assert [(row["language"], row["reason"]) for row in rows] == [
        ("ru", None),
        ("pl", None),
        (None, None),
        ("ru", "loop"),
    ]


def test_a_score_depends_on_nothing_but_its_own_words(judge):
    pairs = [case[:2] for case in FAULTS[:2]] + SOUND[2:6]
    together = [row["score"] for row in judge(*pairs)]
    assert together == pytest.approx([judge(pair)[0]["score"] for pair in pairs], abs=1e-4)
    clean, spaced = judge(
        (["Don't you like tea?"], "I'm fond of it."), (["do n't you like TEA ?"], "i ' m fond of it .")
    )
    assert clean["score"] == pytest.approx(spaced["score"], abs=0.01)


def test_each_of_the_last_turns_is_taken_as_the_prompt(judge):
    (row,) = judge(([ASK, "Who won at Lepanto?"], ANSWER), last_turns=3)
    assert (row["turn1"] < 0.5 < row["turn2"], row["turn3"]) == (True, None)


def test_odd_text_gets_a_score_and_blank_text_none(judge):
    odd = ["```", "---", "\x00", "\ud83d", "👍", "x" * 2000, "[SEP]", "1.", "**"]
    rows = judge(*(([text], "Hello.") for text in odd), *((["Hello."], text) for text in odd), (["Hi"], " "))
    assert [row["score"] is not None and 0 < row["score"] < 1 for row in rows] == [True] * 2 * len(odd) + [False]
    assert all(bool(row["reason"]) == bool(row["quote"]) for row in rows)


def test_the_command_counts_other_languages(cli, tmp_path):
    replies = ["El museo abre todos los días a las nueve de la mañana.", ANSWER]
    logs = tmp_path / "logs.jsonl"
    logs.write_text("".join(json.dumps({"history": [ASK], "response": reply}) + "\n" for reply in replies))
    run = cli("score", logs, "--metrics", "coherence_open")
    assert "coherence_open: 1 row had a reply in another language" in run.err


def test_the_open_judge_never_loads_the_first_one(monkeypatch):
    monkeypatch.setattr("dialogentail.models.judge.judge.Ensemble", None)
    rows = create_metric("coherence_open", MetricOptions()).score([Example((Turn(ASK),), ANSWER)])
    assert rows[0]["coherence_open"] == pytest.approx(
        dialogentail.score(ASK, ANSWER, metrics="coherence_open").coherence_open
    )
