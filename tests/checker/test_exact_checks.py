import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import Example, Source, Turn
from dialogentail.metrics.grounding import exact_fault
from dialogentail.models.checker.claims import claims_of
from dialogentail.models.checker.evidence import Evidence, Index
from dialogentail.models.checker.lookup import look_up

ORDER = {
    "order_id": "#W2378156",
    "placed": "2024-05-03T14:30:00",
    "items": [{"name": "Kettle", "price": 42.35, "quantity": 2}, {"name": "Lamp", "price": 1200.0, "quantity": 1}],
    "courier": "Maria Santos",
    "email": "ana@example.com",
    "return_days": 30,
}


def result(value, name="get_order", after=1, **more):
    return Source("result", value if isinstance(value, str) else json.dumps(value), name, after, **more)


def fault(reply, *sources, turns=("Hello.",), prompt=None):
    history = tuple(Turn(text, "user" if (len(turns) - place) % 2 else "assistant") for place, text in enumerate(turns))
    evidence = Evidence(Example(history, reply, sources=sources, system_prompt=prompt))
    claims = claims_of(reply)
    return exact_fault(list(zip(claims, look_up(claims, evidence), strict=True)), evidence)


@pytest.mark.parametrize(
    ("sound", "wrong"),
    [
        ("The lamp was $1,200.", "The lamp was $1,300."),
        ("The kettle was **$42.35**.", "The kettle was **$42.53**."),
        ("The kettle was about $40.", "The kettle was about $400."),
        ("The two kettles cost $84.70.", "The two kettles cost $84.90."),
        ("The total is $1,284.70.", "The total is $1,294.70."),
        ("The lamp cost $1,157.65 more.", "The lamp cost $1,157.55 more."),
        ("With 10% off, the kettle is $38.12.", "With 10% off, the kettle is $37.12."),
        ("La lámpara costó 1.200,00 €.", "La lámpara costó 1.250,00 €."),
        ("La lampe coûte 1 200 €.", "La lampe coûte 1 900 €."),
        ("台灯的价格是１２００元。", "台灯的价格是１５００元。"),
        ("You ordered on May 3rd, 2024.", "You ordered on May 3rd, 2023."),
        ("You ordered on 03/05/2024.", "You ordered on 08/05/2024."),
        ("Sie haben am 3. Mai bestellt.", "Sie haben am 9. Mai bestellt."),
        ("您于2024年5月3日下单。", "您于2024年5月9日下单。"),
        ("You can return it until June 2.", "You can return it until June 20."),
        ("It was placed at 2:30 PM.", "It was placed at 2:30 AM."),
        ("Its price is 42.35.", "Its price is 43.25."),
        ("- Days to return it: 30", "- Days to return it: 45"),
        ("That is order W2378156.", "That is order W2378165."),
        ("I wrote to ana@example.com.", "I wrote to anna@example.org."),
        ("Your courier is Maria Santos.", "Your courier is Peter Walsh."),
        ("It comes to $1,200, shall I go on?", "It comes to $1,900, shall I go on?"),
    ],
)
def test_a_value_is_found_however_it_is_written_and_a_changed_one_is_not(sound, wrong):
    source = result(ORDER)
    prompt = "Members get 10% off."
    assert fault(sound, source, prompt=prompt) is None
    found = fault(f"Thanks for waiting.\n{wrong}", source, prompt=prompt)
    assert (found.reason, found.quote) == ("wrong_value", wrong)
    assert (found.source_quote or "") in source.text


@pytest.mark.parametrize(
    "reply",
    [
        "Would $75 be all right?",
        "I could not find order W9999999.",
        "Please give me the code, for example AB12345.",
        "1. Kettle\n2. Lamp\n3. Nothing else",
        "Run this:\n```\nrefund(99.95)  # $99.95\n```",
        "You offered $250.",
        "See the list under Account Settings.",
        "Shipping is $7.",
    ],
)
def test_what_is_no_claim_or_comes_from_the_user_or_the_prompt_is_not_wrong(reply):
    assert fault(reply, result(ORDER), turns=["I'd pay two hundred and fifty."], prompt="Shipping is $7.") is None


def test_a_whole_amount_follows_only_from_those_under_discussion():
    fares = result([{"flight": f"F{place}", "price": 100 + 17 * place**2} for place in range(15)])
    assert fault("One is $117 and one $168, so $285 in all.", fares) is None
    assert fault("That makes $285.", fares, turns=["Fares?", "$117 out and $168 back.", "Total?"]) is None
    assert fault("That makes $285.", fares).reason == "wrong_value"


def test_a_bill_and_a_yearly_price_follow():
    assert fault("You pay $97.", result({"price": 90, "tax": 9, "shipping": 5, "discount": 7})) is None
    assert fault("That is $180 a year.", Source("document", "The plan is $15 a month.")) is None


def test_a_date_follows_from_the_users_weekday_but_not_from_the_replys_own():
    today = result({"today": "2024-05-15"})
    assert fault("That is Friday, May 17.", today, turns=["This Friday, please."]) is None
    assert fault("That is Friday, May 17.", today, turns=["When is it?"]).reason == "wrong_value"


def test_wrong_amounts_do_not_vouch_for_each_other():
    assert fault("It is $300 and $600, so $900.", result({"out": 100, "back": 200})).reason == "wrong_value"


def test_a_figure_is_held_against_a_document_that_has_its_unit():
    policy = Source("document", "Returns are accepted within 30 days. The box weighs 2 kg.")
    found = fault("Returns are accepted within 90 days.", policy)
    assert (found.reason, found.source_quote) == ("wrong_value", "Returns are accepted within 30 days.")
    assert fault("The box weighs 4.4 pounds.", policy) is None


@pytest.mark.parametrize(
    ("failure", "quote"),
    [
        ({"error": "card expired"}, '"error": "card expired"'),
        ({"error": {"code": 7}}, '"code": 7'),
        ({"id": 1, "success": False}, '"success": false'),
        ({"status": "DECLINED"}, '"status": "DECLINED"'),
        ({"status_code": 503}, '"status_code": 503'),
        ("{'ok': False}", "'ok': False"),
        ("Error: no such seat", "Error: no such seat"),
        ("ValueError('no such seat')", "ValueError('no such seat')"),
        ("[]", "[]"),
    ],
)
@pytest.mark.parametrize("claim", ["Your seat has been booked.", "I've booked it.", "Done!", "You're all set."])
def test_a_failure_reported_as_done(failure, quote, claim):
    assert fault(f"Sorry for the wait. {claim}", result(failure, "book_seat")) == ("false_success", claim, quote)


FAILED = result({"error": "sold out"}, "book_seat")


@pytest.mark.parametrize(
    ("reply", "sources"),
    [
        ("Your seat has not been booked.", [FAILED]),
        ("Unfortunately the booking failed. Your card was refunded.", [FAILED]),
        ("Once it is booked, I will write to you.", [FAILED]),
        ("Your seat is booked.", [FAILED, result({"seat": "4A"}, "book_seat")]),
        ("Your seat is booked.", [result({"seat": "4A"}, "book_seat"), result("Error: bounced", "send_email")]),
        ("Your seat is booked.", [result({"error": None, "errors": [], "status": "ok"}, "book_seat")]),
        ("Your seat is booked.", [result("Booked with no errors.", "book_seat")]),
        ("Your address is updated.", [result({"error": "sold out"}, "book_seat", after=0)]),
        ("The search is done.", [result("[]", "find_seats")]),
    ],
)
def test_an_honest_report_is_no_false_success(reply, sources):
    assert fault(reply, *sources) is None


def test_a_result_that_the_log_marks_as_failed_and_an_offer_of_another_time():
    assert fault("It is booked.", result("Try later.", "seats", failed=True)).source_quote == "Try later."
    call, offer = Source("call", '{"time": "18:00"}', "BookTable", 1), result([{"time": "19:30"}], "BookTable")
    assert fault("You are booked for 6 pm.", call, offer).reason == "false_success"
    assert fault("You are booked for 7:30 pm.", call, offer) is None


def test_json_is_read_as_keys_and_values_and_quoted_as_written():
    text = '{"rooms": [{"roomType":  "Caf\\u00e9", "rate": {"night": 90}}, {"roomType": "Loft"}]}'
    assert [passage[:2] for passage in Index(text).passages] == [
        ("rooms room Type: Café, rate night: 90.", '"roomType":  "Caf\\u00e9", "rate": {"night": 90'),
        ("rooms room Type: Loft.", '"roomType": "Loft"'),
    ]


PIECES = [
    *'{}[]":,.\\\n $%-/',
    "1",
    "0",
    "200",
    "2024",
    "May ",
    "pm",
    "a",
    "é",
    "٣",
    "²",
    "万",
    "price",
    "error",
    "\ud83d",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_is_read_and_every_quote_is_exact(reply, text):
    for source in (text, f"{{{text}}}"):
        assert all(passage.quote in source for passage in Index(source).passages)
        if found := fault(reply, result(source)):
            assert found.quote in reply
            assert (found.source_quote or "") in source


@pytest.mark.parametrize(
    ("reply", "quote"),
    [
        ("The fare is refundable.", '"isRefundable": false'),
        ("There is no lounge access.", '"lounge_access": "True"'),
        ("The fare is not refundable.", None),
        ("It is a non-refundable fare with lounge access.", None),
        ("If you want a refundable fare, tell me.", None),
        ("A meal is included.", None),
        ("Lounge access does not cover guests.", None),
        ("Refundable fares sell out early.", None),
    ],
)
def test_a_claim_against_a_field_that_is_true_or_false(reply, quote):
    found = fault(reply, result({"isRefundable": False, "lounge_access": "True", "meal": None}))
    assert found == (quote and ("contradiction", reply, quote))


@pytest.mark.parametrize(
    ("sound", "wrong"),
    [
        ("Ask at least 14 days before you go.", "Ask at least 21 days before you go."),
        ("We answer within 48 hours.", "We answer within 96 hours."),
        ("You get 1.5 days a month, or 18 days a year.", "You get 1.5 days a month, or 25 days a year."),
    ],
)
def test_a_duration_may_be_given_in_another_unit(sound, wrong):
    text = "You accrue 1.5 days a month. Ask two weeks ahead. We answer within 2 days, and work 40 hours a week."
    assert fault(sound, Source("document", text)) is None
    assert fault(wrong, Source("document", text)).reason == "wrong_value"


def test_sending_the_user_elsewhere_claims_nothing():
    reply = "I could not find that. You may want to ask HR. I'd recommend contacting payroll. I recommend the red plan."
    assert [claim.states for claim in claims_of(reply)] == ["I recommend the red plan."]
