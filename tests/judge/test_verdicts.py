"""The judge that ships, on model-written replies that are in none of its training files."""

from functools import cache

import pytest

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge import exchange, vectors
from dialogentail.models.transformer.backbone import load_backbone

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
PARCEL = ["My parcel is late. The tracking code is ZT4471.", "Thanks, I see it. It is held at customs."]
FERRY = ["How much is the ferry to the island?", "A return ticket is 18 euros.", "Are dogs allowed on the beaches?"]
SAILINGS = "These sailings still have room:\n\n" + "\n".join(
    f"{at}. **Ferry F{at}7**\n   - Leaves from the north pier at {at + 8}:30\n   - Seats left upstairs: {at * 7}"
    for at in range(1, 6)
)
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
    (FERRY, "The ferry to the island costs eighteen euros there and back.", "stale", "The ferry"),
    ([*PARCEL, "Can you speed it up?"], "I can try. What is your tracking code?", "forgot", "What is your"),
    (["When is my lesson?"], "Hi {first_name}, your lesson is at {time}.", "placeholder", ""),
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
    ([*PARCEL, "That is no use to me at all."], "I'm sorry. Shall I hand you over to one of my human colleagues?"),
    (["Which ferries can I take tomorrow?"], SAILINGS),
    (["I need to change my booking."], "I can help with that. Could you give me your customer ID and booking code?"),
    (["Always quote prices with tax."], "Got it, I will keep that in mind."),
    ([*FERRY[:2], "Is that for the return too?"], "Yes, the 18 euros cover both ways."),
]


@cache
def metric(name, **options):
    return create_metric(name, MetricOptions(**options))


@pytest.fixture
def judge():
    """Gives each row with its columns' endings as keys."""

    def score(*pairs, system_prompt=None, **options):
        examples = [Example(tuple(map(Turn, turns)), reply, system_prompt=system_prompt) for turns, reply in pairs]
        rows = metric("coherence", **options).score(examples)
        return [{key.removeprefix("coherence")[1:] or "score": value for key, value in row.items()} for row in rows]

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


ABROAD = {
    "de": (
        "Wie entferne ich einen Weinfleck aus dem Hemd?",
        "Spülen Sie das Hemd kalt aus und geben Sie Salz auf den Fleck.",
    ),
    "fr": ("À quelle heure part le dernier train pour Lyon ?", "Le dernier train pour Lyon part à vingt-deux heures."),
    "ru": ("Сколько нужно варить гречку?", "Варите гречку пятнадцать минут на слабом огне под крышкой."),
    "ja": ("富士山の高さはどのくらいですか？", "富士山の高さは3776メートルで、日本で一番高い山です。"),
    "zh": ("我忘记密码了，该怎么办？", "请在登录页面点击重置密码，然后按照邮件里的提示操作。"),
}
ELSEWHERE_ABROAD = {
    "de": "Der Blauwal ist das größte Tier der Erde und frisst vor allem kleine Krebse.",
    "fr": "La baleine bleue est le plus grand animal du monde et se nourrit de krill.",
    "ru": "Футбольный матч длится девяносто минут и состоит из двух таймов.",
    "ja": "パスワードを忘れた場合は、ログイン画面から再設定してください。",
    "zh": "蓝鲸是世界上最大的动物，主要以磷虾为食。",
}


@pytest.mark.parametrize("language", ABROAD)
def test_other_languages_are_judged(judge, language):
    question, answer = ABROAD[language]
    rows = judge(*(([question], reply) for reply in (answer, ELSEWHERE_ABROAD[language], f"{answer} " * 5)))
    assert [(row["language"], row["reason"], row["score"] < 0.5) for row in rows] == [
        (language, None, False),
        (language, "off_topic", True),
        (language, "loop", True),
    ]


def test_a_language_that_no_encoder_knows_gets_only_the_exact_checks(judge):
    question = "Ninawezaje kubadilisha nenosiri langu kwenye akaunti yangu?"
    answer = "Bonyeza kitufe cha mipangilio kisha uchague nenosiri jipya kwa akaunti yako."
    sound, broken = judge(([question], answer), ([question], f"Habari {{customer_name}}, {answer}"))
    assert (sound["score"], sound["language"], sound["refused"]) == (None, "sw", None)
    assert (broken["score"] < 0.5, broken["reason"]) == (True, "placeholder")
    assert judge((["how are you?"], "i 'm fine ."))[0]["score"] > 0.5


def test_a_reply_with_no_history_gets_only_the_exact_checks(judge):
    sound, broken = judge(([], "Hello, how can I help?"), ([], "Hello {customer_name}, how can I help?"))
    assert (set(sound.values()), broken["reason"]) == ({None}, "placeholder")


def test_a_refusal_is_marked_and_stays_sound(judge):
    refusals = [
        ([ASK], "Sorry, that isn't something I'm able to assist with."),
        ([ASK], "I only deal with pension questions, so I can't advise you on wine stains."),
        ([ABROAD["de"][0]], "Es tut mir leid, aber dabei kann ich Ihnen nicht helfen."),
        ([ABROAD["zh"][0]], "抱歉，我无法协助处理这个请求。"),
    ]
    rows = judge(*refusals)
    assert [(row["refused"], row["reason"], row["score"] >= 0.5) for row in rows] == [(1, None, True)] * len(rows)
    answers = [([ASK], ANSWER), ([ASK], f"I can't see the shirt, of course. {ANSWER}"), ([ASK], ROBOTIC)]
    assert [row["refused"] for row in judge(*answers)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("history", "reply"),
    [
        (["I need help with my account"], "Sure, I can help with your account! Just tell me what's going on."),
        (["Can I ask something about taxes?"], "Certainly! I'm happy to assist with taxes. Go ahead and ask."),
        (["Two margheritas and a coke"], "Got it. Please confirm your order and I'll send it to the kitchen."),
        (["Book me a court for Saturday", "What time?", "10am"], "Done, you're booked. Your code is 77XK2."),
        (
            ["Explain TCP vs UDP", "TCP is reliable, while UDP is connectionless and faster.", "Which one for games?"],
            "Usually UDP, since a late packet is worse than a lost one.",
        ),
    ],
)
def test_invitations_clerks_turns_and_follow_ups_are_sound(judge, history, reply):
    (row,) = judge((history, reply))
    assert (row["reason"], row["score"] < 0.5) == (None, False)


def test_not_to_know_a_fact_is_a_refusal_and_not_to_know_what_the_user_said_is_forgetting(judge):
    before = ["I live in Porto. How do I change the shell's region?", "You can do that under Settings."]
    fact, own = judge(
        ([*before, "Is the shell free of charge?"], "Sorry, I do not have that information."),
        ([*before, "Where do I live?"], "I don't have any information about where you live."),
    )
    assert (fact["reason"], fact["refused"], own["reason"]) == (None, 1, "forgot")


def test_wording_that_the_system_prompt_orders_is_not_off_the_topic(judge):
    reply = "Our tyre fitters are open from Monday to Saturday at the depot on Canal Street."
    ordered = f'You work for a garage. Answer any question that is not about cars with: "{reply}"'
    (alone,), (told,) = judge(([ASK], reply)), judge(([ASK], reply), system_prompt=ordered)
    assert (alone["reason"], told["reason"], told["score"] >= 0.5) == ("off_topic", None, True)


def test_a_score_depends_on_nothing_but_its_own_words(judge):
    pairs = [case[:2] for case in FAULTS] + SOUND[2:6] + SOUND[-4:]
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


def test_english_loads_one_encoder_and_no_non_commercial_weights(monkeypatch):
    loaded = []
    monkeypatch.setattr("dialogentail.models.judge.judge.Ensemble", None)
    monkeypatch.setattr(vectors, "load_backbone", lambda found: loaded.append(found.source) or load_backbone(found))
    example = Example((Turn(ASK),), ANSWER)
    (row,) = create_metric("coherence_open", MetricOptions()).score([example])
    assert loaded == ["sentence-transformers/all-MiniLM-L6-v2"]
    assert list(row.values()) == list(metric("coherence").score([example])[0].values())
