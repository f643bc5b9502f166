import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.text import expand_contractions, normalize, sentences, tokenize


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("WELL , i do n't know.I ' ll ask !", "Well, I don't know. I'll ask!"),
        ("I ’ ll pay $ 5 . 50 , mr . li", "I'll pay $5.50, Mr. Li"),
        ('she said " no " ( twice )', 'She said "no" (twice)'),
        ("i ca n't , i 'm gon na go at 3 : 30", "I can't, I'm gonna go at 3:30"),
        (" \n", ""),
    ],
)
def test_normalize(text, expected):
    assert normalize(text) == expected


@given(st.lists(st.sampled_from(["I'm", "don't", "Paris,", "well-known", "(ok)", "$5.50", "cannot", "why?", "it's"])))
def test_normalize_is_blind_to_case_and_tokenizing(words):
    text = " ".join(words)
    respelled = [text.lower(), text.upper(), " ".join(tokenize(text)), " ".join(re.findall(r"\w+|\S", text))]
    assert {normalize(each) for each in respelled} == {normalize(text)}


def test_sentences_do_not_end_at_a_title_or_a_decimal_point():
    assert sentences("hi , dr . li ! it is 2.5 km . really ?") == ["Hi, Dr. Li!", "It is 2.5 km.", "Really?"]


@pytest.mark.parametrize("text", ["I don't know", "i do n't know", "I don ’ t  know", "I do not know"])
def test_expand_contractions(text):
    assert expand_contractions(text) == "i do not know"
