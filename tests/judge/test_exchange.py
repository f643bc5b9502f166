"""How a conversation is divided before any model reads it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import Turn
from dialogentail.models.judge.exchange import MAX_CHARACTERS, Exchange, may_be_foreign, other_languages, passages


def split(text):
    return [(text[part.start : part.end], part.prose) for part in passages(text)]


def test_prose_is_split_into_sentences_and_code_is_kept_apart():
    text = "Ask Dr. Lee. It costs $3.50!\n\n1. Boil it\n---\n| a | b |\n```py\nx = 1. \ny = 2\n```\nDone."
    assert split(text) == [
        ("Ask Dr. Lee.", True),
        ("It costs $3.50!", True),
        ("Boil it", True),
        ("| a | b |", False),
        ("x = 1. \ny = 2", False),
        ("Done.", True),
    ]


@given(st.lists(st.sampled_from(["a", "word " * 90, "x" * 700, ". ", "\n", "\r\n", "```", "- ", "|", "。", " "])))
def test_no_letter_is_lost_and_no_passage_is_long(pieces):
    text = "".join(pieces)
    found = [passage for passage, _ in split(text)]
    assert bool(found) == bool(text.strip())
    assert all(passage == passage.strip() and len(passage) <= 320 for passage in found)
    assert "".join(found).count("w") == text.count("w")


@pytest.mark.parametrize(
    ("history", "prompt", "earlier"),
    [
        ("None:a None:b None:c", "c", ("b", "a")),
        ("Ann:a Bo:b", "b", ("a",)),
        ("user:a user:b", "a\nb", ()),
        ("user:a assistant:b user:c tool:d", "c\nd", ("b", "a")),
        ("user:a assistant:b assistant:c user:d", "d", ("b\nc", "a")),
        ("user:a assistant:b", "a", ("b",)),
        ("user:a assistant:b user:c assistant:d", "c", ("b\nd", "a")),
        ("assistant:a", "a", ()),
        ("user:a assistant: user:b", "a\nb", ()),
    ],
)
def test_the_prompt_is_what_the_others_last_said(history, prompt, earlier):
    turns = [Turn(text, None if role == "None" else role) for role, text in (t.split(":") for t in history.split())]
    assert Exchange.of(turns, "r") == Exchange("r", prompt, earlier)


@pytest.mark.parametrize(("extra", "truncated"), [(0, False), (1, True)])
def test_only_text_past_the_limit_is_cut(extra, truncated):
    long = "x" * (MAX_CHARACTERS + extra)
    assert Exchange.of([Turn("hi")], long).truncated == Exchange.of([Turn(long)], "hi").truncated == truncated
    assert not Exchange.of([Turn(long), Turn("hi")], "hi").truncated


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("El museo abre todos los días a las nueve de la mañana.", "es"),
        ("Das weiß ich leider nicht, aber ich kann nachsehen.", "de"),
        ("Поезд отправляется в девять часов утра.", "ru"),
        ("火车早上九点出发，请提前到站。", "zh"),
        ("The museum opens at nine every morning.", None),
        ("lol yeah me too dude", None),
        ("Merci !", None),
        ("Bratislava, Košice, Zagreb, Rijeka, Kaunas, Vilnius", None),
        ("```\nfuncion suma de los numeros pares\n```", None),
        ("qwpoe zxmnc lkjh aksjd qweiu xcvb", None),
    ],
)
def test_only_prose_may_be_foreign(text, language):
    assert may_be_foreign(text) == bool(language)


@pytest.mark.parametrize(
    ("turns", "languages"),
    [
        (["When do you open?", "At nine."], set()),
        (["Wann öffnet das Museum am Sonntag?", "Um 9."], {"de"}),
        (["How do you say that in Russian?", "Поезд отправляется в девять часов утра."], {"ru"}),
        (["Wann öffnet das Museum am Sonntag?", "Um 9.", "Danke!", "Gerne."], {"de"}),
        (["Wann öffnet das Museum am Sonntag?", "Um 9.", "And what about the park?", "At 8."], set()),
        (["Да?", "Да."], {"und"}),
        (["i will take part in the finals soon .", "i hope so ."], set()),
        (["Do you want beef or lamb?", "no , i 'm stuffed ."], set()),
        (["What does she ask on the phone?", "Wo ist mein Paket?"], {"de"}),
    ],
)
def test_an_exchange_is_in_the_languages_of_its_latest_turns_that_tell(turns, languages):
    assert other_languages(Exchange.of([Turn(turn) for turn in turns[:-1]], turns[-1])) == languages


def test_another_script_is_foreign_however_short():
    assert [may_be_foreign(text) for text in ("Да.", "はい", "Yes.", "4", "café")] == [True, True, False, False, False]
