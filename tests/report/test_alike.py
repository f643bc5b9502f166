import random

import pytest

from dialogentail.report.html.alike import AlikeCounter


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("Error 503 (request a81f). Try again.", "error 500 (request 9bc2), try again!", True),
        ("Sorry Ana, I cannot reach the shop right now.", "Sorry Bo, I cannot reach the shop right now.", True),
        ("抱歉，服务暂时不可用，请稍后再试。", "抱歉，服务暂时不可用，请您稍后再试。", True),
        ("", "", True),
        ("Yes, we ship to Canada.", "Yes, we have it in blue.", False),
        ("抱歉，服务暂时不可用。", "我们周日不营业。", False),
        ("...", "???", False),
    ],
)
def test_nearly_the_same_words(first, second, are_alike):
    counter = AlikeCounter()
    assert (counter.add("no_answer", first) is counter.add("no_answer", second)) == are_alike


def test_a_quoted_phrase_groups_replies_but_a_bare_value_does_not():
    counter = AlikeCounter()
    texts = ["Hi {first_name}! We open at nine and charge $5.", "Hi {first_name}! Your parcel left today, for $8."]
    assert [counter.add("placeholder", text, "Hi {first_name}!").count for text in texts] == [1, 2]
    assert [counter.add("wrong_value", text, text[-3:]).count for text in texts] == [1, 1]


def test_an_outage_is_counted_among_more_faults_than_are_remembered():
    counter, rng = AlikeCounter(), random.Random(0)
    for number in range(12_000):
        counter.add("no_answer", " ".join("".join(rng.choices("abcdefgh", k=4)) for _ in range(6)))
        if number >= 6000 and number % 20 == 0:
            outage = counter.add("no_answer", "The service is down.")
    assert outage.count == 300
