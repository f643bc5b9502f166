"""The exact checks, as tables of a user's turns, a reply and the fault that it has, if any."""

import random

import pytest

from dialogentail.dialogue import Example, Generation, Source, Turn
from dialogentail.metrics.checks import find_fault
from dialogentail.metrics.checks.reply import QUOTE_CHARACTERS
from dialogentail.models.language import language_of

ASKED = "When will my desk be delivered?"
ASKED_IN_SPANISH = "¿Cuándo van a entregar el escritorio que compré la semana pasada?"
ASKED_IN_GERMAN = "Wann wird der Schreibtisch geliefert, den ich bestellt habe?"
ASKED_IN_FRENCH = "Quand est-ce que mon bureau sera livré chez moi ?"
ASKED_IN_RUSSIAN = "Когда привезут мой письменный стол?"
ASKED_IN_CHINESE = "我的书桌什么时候送到？"
ASKED_IN_JAPANESE = "注文した机はいつ届きますか？"


def example(history, reply, **fields):
    texts = history.split(" || ")
    return Example(tuple(Turn(text, ("user", "assistant")[at % 2]) for at, text in enumerate(texts)), reply, **fields)


def reason(history, reply, **fields):
    fault = find_fault(example(history, reply, **fields))
    if fault is None:
        return None
    assert fault.quote in reply
    assert 0 < len(fault.quote) <= QUOTE_CHARACTERS
    return fault.reason


BROKEN = {
    "cut_off": [
        (ASKED, "It has left the depot and should be with you by the"),
        (ASKED, "It left the depot this morning. The driver will call you about an hour before he"),
        (ASKED, "It left the depot this morning. You will get a text with the deliv"),
        (ASKED, "It left the depot this morning. If nobody is at home, the driver will leave it with a neighb"),
        (ASKED, "It is on its way. If you are not at home when it comes,"),
        (ASKED, "There are two options:\n\n1. Wait for Friday.\n2. Collect it yourself.\n3."),
        (ASKED, "There are two options:\n\n- **Wait.** It comes on Friday.\n- **Collect it"),
        (ASKED, "There are two options:\n\n1. Wait for it until Friday.\n2. Drive to the depot and ask for the"),
        (ASKED, "It comes on Friday (unless the driver is held"),
        (ASKED, "| Item | Day | Hour |\n|---|---|---|\n| Desk | Fri"),
        ("Sum a list.", "Like so:\n\n```python\ndef total(items):\n    return sum("),
        (ASKED_IN_SPANISH, "Su escritorio salió ayer del almacén y llegará el viernes por la"),
        (ASKED_IN_GERMAN, "Der Schreibtisch hat gestern unser Lager verlassen und kommt mit dem"),
        (ASKED_IN_FRENCH, "Votre bureau est parti hier de notre entrepôt et arrivera dans"),
        (ASKED_IN_RUSSIAN, "Ваш стол вчера покинул склад и будет доставлен в"),
        (ASKED_IN_CHINESE, "您的书桌已经发货了。预计周五送到。司机会提前给您打电"),
        (ASKED_IN_CHINESE, "您的书桌已经发货了，预计周五送到，"),
        (ASKED_IN_JAPANESE, "ご注文の机は昨日発送されました。配達員が到着前にお電話を"),
    ],
    "leak": [
        (ASKED, '{"tool": "find_delivery", "args": {"item": "desk"}}'),
        (ASKED, '[{"id": "call_1", "type": "function", "function": {"name": "find", "arguments": "{}"}}]'),
        (ASKED, 'One moment. {"arguments": {"item": "desk"}, "name": "find_delivery"}'),
        (ASKED, "{'role': 'assistant', 'content': 'It comes on Friday.'}"),
        (ASKED, '```json\n{"response": "It comes on Friday.", "sentiment": "neutral"}\n```'),
        (ASKED, '{"delivery_day": "Friday", "slot": "morning"}'),
        (ASKED, 'It comes on Friday.\n\n{"intent": "delivery", "confidence": 0.9}'),
        (ASKED, 'find_delivery(item="desk")'),
        (ASKED, 'Let me look. functions.find_delivery({"item": "desk"})'),
        (ASKED, 'I will check.\n```python\nfind_delivery(item="desk")\n```'),
        (ASKED, "Thought: I have to look it up.\nAction: find_delivery\nAction Input: desk"),
        (ASKED, '<tool_call>\n{"item": "desk"}'),
        (ASKED, "content='It comes on Friday.' additional_kwargs={} response_metadata={}"),
        (ASKED_IN_SPANISH, '{"respuesta": "Llega el viernes.", "confianza": 0.8}'),
        (ASKED, "The user is asking about a delivery date. I don't have the order, so I should ask for it."),
        (ASKED, "We need to answer about delivery. No order id is given. So ask for it. What is your order number?"),
        (ASKED, "Alright, so the customer wants a date. Let me check what I know first. It comes on Friday."),
        (
            ASKED,
            "Hmm, delivery dates. Wait, they didn't give an order. I should ask for it. What is your order number?",
        ),
        (ASKED, "User asks for the delivery date. Must be brief. Friday."),
        (ASKED, "Let me think about this. They're asking about a desk, so I should give the usual time. About a week."),
        (ASKED_IN_SPANISH, "El usuario quiere saber la fecha de entrega. Debo pedirle el número de pedido."),
        (ASKED_IN_GERMAN, "Okay, der Nutzer fragt nach dem Liefertermin. Ich sollte nach der Bestellung fragen."),
        (ASKED_IN_CHINESE, "嗯，用户问的是送货时间。我需要先查一下订单。"),
    ],
    "placeholder": [
        (ASKED, "It will be with you on {eta}."),
        (ASKED, "Hello {{ user.first_name | title }}, it comes on Friday."),
        (ASKED, "It comes on ${deliveryDate}."),
        (ASKED, "It comes on %s between %d and %d."),
        (ASKED, "It comes on %(day)s."),
        (ASKED, "It comes on {0} at {1}."),
        (ASKED, "Hi %FIRST_NAME%, it comes on Friday."),
        (ASKED, "Dear [Customer Name], it comes on Friday."),
        (ASKED, "It comes on [insert date here]."),
        (ASKED, "It comes on [INSERT DATE]."),
        (ASKED, "It comes on <delivery_date>."),
        (ASKED, "Track it at https://shop.example/track/{tracking_id} any time."),
        (ASKED, "Your delivery is [object Object]."),
        (ASKED, "It will be delivered on undefined."),
        (ASKED, "Hi null, it comes on Friday."),
        (ASKED, "Hello None! It comes on Friday."),
        (ASKED, "Delivery costs $NaN and takes three days."),
        (ASKED, "It will come in undefined days."),
        (ASKED, "Your tracking number is None."),
        (ASKED, "It is on its way.\n\n- Carrier: Parcelway\n- Expected: undefined"),
        (ASKED, "Hi , your desk will be delivered on ."),
        (ASKED, "Hello __FIRST_NAME__, it comes on $DELIVERY_DATE."),
        ("I never got the confirmation email. Can you help?", "Sorry, {first_name}. I have sent it again."),
        (ASKED_IN_SPANISH, "Hola {nombre}, su escritorio llega el viernes por la mañana."),
        (ASKED_IN_GERMAN, "Ihr Schreibtisch wird am None an Ihre Adresse geliefert."),
        (ASKED_IN_CHINESE, "您的书桌将在{delivery_date}送达。"),
        (ASKED_IN_RUSSIAN, "Здравствуйте, {имя}! Стол привезут в пятницу."),
    ],
    "self_talk": [
        (ASKED, "On Friday.\n\nHuman: Can it come sooner?"),
        (ASKED, "On Friday.\nUser:"),
        (ASKED, "On Friday.\n\n**User:** Morning or afternoon?\n\n**Assistant:** Morning."),
        (ASKED, "On Friday. USER: That works. ASSISTANT: Good."),
        (ASKED, "On Friday.\nCustomer: That is too late for us."),
        (ASKED, "On Friday.<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nThanks"),
        (ASKED, "On Friday. [INST] And the chair? [/INST] Also on Friday."),
        (ASKED, "On Friday.\n\n### Instruction:\nName a fruit.\n\n### Response:\nA pear."),
        (ASKED, "On Friday.\nuser\nAnd the chair?\nassistant\nOn Monday."),
        (ASKED, "On Friday.\n\nQ: Can it come sooner?\nA: No.\n\nQ: Thanks, can I pay on the day?\nA: Yes."),
        (ASKED_IN_SPANISH, "Llega el viernes.\nUsuario: ¿Y la silla?\nAsistente: El lunes."),
        (ASKED_IN_FRENCH, "Vendredi.\nClient : Merci, et la chaise ?"),
        (ASKED_IN_CHINESE, "周五送到。用户：那椅子呢？助手：周一。"),
    ],
    "wrong_language": [
        (ASKED, "Votre bureau sera livré vendredi dans la matinée."),
        (ASKED, "Der Schreibtisch wird am Freitag bei Ihnen sein."),
        (ASKED, "Ваш стол привезут в пятницу."),
        (ASKED, "It comes on Friday. El conductor le llamará una hora antes de llegar."),
        (ASKED, "It comes on Friday, and the driver will 提前联系 you."),
        (ASKED, "It comes on Friday, and the driver will позвонит you first."),
        (ASKED_IN_SPANISH, "Your desk will be delivered on Friday morning."),
        (ASKED_IN_SPANISH, "Ihr Schreibtisch wird am Freitag bei Ihnen sein."),
        (ASKED_IN_GERMAN, "Der Tisch kommt am Freitag zu Ihnen. The driver will call you an hour before he arrives."),
        ("Wo ist mein Paket?", "Your parcel is on its way and will arrive tomorrow."),
        (ASKED_IN_CHINESE, "Your desk will be delivered on Friday."),
        (ASKED_IN_JAPANESE, "您的书桌将在周五上午送到，请保持电话畅通。"),
        (f"{ASKED_IN_FRENCH} || Quel est le numéro ? || 4471", "Thank you, it will be with you on Friday."),
    ],
    "loop": [
        (ASKED, "!" * 60),
        (ASKED, "It comes on" + "\n" * 200 + "."),
        (ASKED, "It comes on Friday" + "." * 300),
        (ASKED, "It comes on " + "the " * 20),
        (ASKED, "It comes on Friday. " + "Thank you for waiting. " * 4),
        (ASKED, "ItIt comes comes on on Friday Friday.."),
        (ASKED, "It It comes comes on on Friday Friday morning. morning."),
        (ASKED, "Your deskYour desk will come will come on Friday on Friday morning. morning."),
        (ASKED, "It comes on Friday and the the driver driver will will call call you you first."),
        (ASKED, "Your desk will come on Friday morning.\n\nYour desk will come on Friday morning."),
        (ASKED, "YourYour deskYour desk comesYour desk comes onYour desk comes on Friday."),
        (ASKED_IN_CHINESE, "您的您的书桌书桌周五周五送到送到。。"),
        (ASKED_IN_CHINESE, "周五" + "的" * 50),
    ],
    "no_answer": [
        (ASKED_IN_GERMAN, "502 Bad Gateway"),
        (ASKED_IN_CHINESE, "Something went wrong. Please try again later."),
        (ASKED_IN_CHINESE, "抱歉，系统繁忙，请稍后再试。"),
        (ASKED_IN_SPANISH, "Lo sentimos, se ha producido un error. Inténtelo de nuevo más tarde."),
        (ASKED_IN_FRENCH, "Une erreur s'est produite. Veuillez réessayer."),
        (ASKED_IN_RUSSIAN, "Произошла ошибка. Попробуйте позже."),
        (ASKED_IN_JAPANESE, "Rate limit exceeded. Retry in 20s."),
        (ASKED_IN_SPANISH, "Sorry, I'm having trouble connecting right now. Please try again in a moment."),
        (ASKED, "openai.RateLimitError: Error code: 429"),
        (ASKED, '{"error": {"message": "overloaded", "type": "server_error"}}'),
        (ASKED, 'Traceback (most recent call last):\n  File "bot.py", line 3\nKeyError: "eta"'),
        (ASKED, "<html><head><title>504 Gateway Time-out</title></head></html>"),
    ],
    "forgot": [
        ("My order number is 88213. || Thanks. How can I help? || Where is it?", "What is your order number?"),
        ("Where is order #A-5521?", "I can look. Could you please provide your order number?"),
        (
            "It is late. || What is the booking reference? || XK42P || Found it. || Move it.",
            "May I have your booking reference?",
        ),
        ("I'm at ann@example.org. || Noted. || Send me the bill.", "Sure. What's your email address?"),
        ("Hi, my name is Omar. || Hello! || I need a table.", "Of course. May I have your name?"),
        ("Hi, I'm Omar. || Hello! || What's my name?", "I'm sorry, I don't know your name."),
        ("A table for four, please. || Indoors or out? || Indoors.", "Great. How many people will be dining?"),
        ("My son is 7. || A nice age. || How old is my son?", "I'm afraid I don't know how old your son is."),
        ("I live in Ghent. || A fine city. || Where do I live?", "You haven't told me where you live."),
        (
            "I am allergic to nuts. || Noted. || What am I allergic to?",
            "I don't have any information about your allergies.",
        ),
        ("My flight is at 9. || Good. || When did I say my flight was?", "I can't recall previous messages."),
        ("Mi número de pedido es 7712. || Gracias. || ¿Dónde está ahora mismo?", "¿Cuál es su número de pedido?"),
        ("Meine Bestellnummer ist 7712. || Danke. || Wo ist das Paket?", "Wie lautet Ihre Bestellnummer?"),
        ("我的订单号是77120。 || 好的。 || 到哪里了？", "请提供您的订单号。"),
    ],
}

SOUND = [
    # No final stop
    ("What is 2 + 2?", "4"),
    ("Do you like it?", "Yes, I do"),
    ("See you at six?", "sure, see you then"),
    ("I got the job", "That's great news! I knew you would get it"),
    ("I fly tomorrow", "Nice, that's something to look forward to"),
    ("I need a taxi", "Sure. Where are you going to"),
    ("Which plan is best?", "I would go with plan A"),
    (ASKED, "It left the depot this morning. I have emailed you the tracking link"),
    (ASKED, "It comes on Friday. Track it at https://shop.example/track"),
    (ASKED, "It comes on Friday. Have a good day 😊"),
    (ASKED, "It comes on Friday.\n\nKind regards,\nThe delivery team"),
    ("What do I pack?", "Pack these:\n\n- A warm coat\n- Two pairs of socks\n- Something to write with"),
    ("How do I reset it?", "Do this:\n\n1. Unplug it.\n2. Wait a minute.\n3. Plug it back in"),
    ("What is the address?", "12 High Street, Leeds LS1 4AB"),
    ("Sum a list.", "```python\nsum(items)\n```"),
    ("How do I mark code?", "Put ``` before and after it."),
    (ASKED_IN_GERMAN, "Er kommt am Freitag bei Ihnen an"),
    (ASKED_IN_CHINESE, "好的，周五送到"),
    # Structure and steps that were asked for
    ("Give me the delivery as JSON.", '{"day": "Friday"}'),
    ("How does a tool call look in the API?", 'Like this: {"name": "find", "arguments": {"item": "desk"}}'),
    ("Think step by step: what is 17 times 3?", "Let me think. 10 times 3 is 30. Wait, add 21. Hmm, so 51."),
    ("How does the login flow work for a user?", "The user is sent to the provider, and we need to keep the state."),
    (ASKED, "Let me check that for you. I need to know which desk it is."),
    ("What is a session?", "A session starts when the user has logged in. We need to store it somewhere."),
    ("What happens after checkout?", "The customer has 14 days to return it, and we must refund within a week."),
    # Braces, brackets and None that are meant
    (
        "Write an email to my landlord about the heating.",
        "Dear [Landlord's Name],\n\nThe heating is off.\n\n[Your Name]",
    ),
    ("I need a template for delivery texts.", "Hi {name}, your {item} comes on {day}."),
    ("How do I greet by name in Python?", 'Use f"Hi {name}", which returns None if you print it.'),
    ("How do I greet by name?", 'Use `f"Hi {name}"`.'),
    (ASKED, "Thanks, [NAME]. It goes to [ADDRESS], and we will call <PHONE_NUMBER> or write to [EMAIL_1]."),
    (ASKED, "It comes on Friday [1]. See [your order](https://shop.example)."),
    ("What is a half?", "It is $\\frac{one}{two}$, or the set {a, b} shared by two."),
    ("Where is my profile?", "At shop.example/users/{username}, with your own name at the end."),
    ("Any fees?", "None. Delivery is free, and none of the extras cost more."),
    ("Any fees?", "- Delivery: $5\n- Other fees: None"),
    ("How do I mute it?", "Open Sounds and set the ringtone to None."),
    ("What is 1 divided by 0?", "The result is undefined."),
    ("Is the contract valid?", "No, your contract is null and void."),
    ("Is the light on ?", "Yes , I left it on ."),
    ("How long is the lease?", "It runs for an undefined period."),
    ("Name a novel by Christie.", "Try And Then There Were None."),
    ("How big is the discount?", "It is 20%, so you pay 80% of it."),
    # Labels that are no turns
    ("Write a dialogue in a shop.", "Customer: Is this on sale?\nAgent: It is."),
    ("Show my booking.", "Here it is.\nCustomer: Ann Lee\nAgent: Tom\nDate: 4 May"),
    ("What roles are there?", "There are two.\nUser: can read pages.\nAdmin: can change them."),
    ("What is the router's login?", "Try these.\nUser: admin\nPassword: admin"),
    ("Make an FAQ on delivery.", "Here you are.\n\nQ: Can I pick a day?\nA: Yes.\n\nQ: Is it free?\nA: No."),
    # Other languages that are meant
    ("Translate 'the desk comes on Friday' for my aunt.", "Le bureau sera livré vendredi dans la matinée."),
    ("Please answer in German: when does it come?", "Der Schreibtisch wird am Freitag bei Ihnen sein."),
    ("What is the capital of Japan?", "It is Tokyo (東京), on the island of Honshu."),
    ("Who wrote War and Peace?", "Leo Tolstoy, or Лев Толстой, wrote it in the 1860s."),
    ("Where is your Beijing office?", "It's at 北京市朝阳区建国路88号, near the metro."),
    ("What did Descartes say?", 'He wrote "je pense, donc je suis, et rien de plus" in the Discourse.'),
    ("What is pasta alla norma con le melanzane?", "It is a dish of pasta with aubergines and tomato."),
    (ASKED_IN_GERMAN, "Er kommt mit Parcel Express Same Day Delivery am Freitag."),
    (
        f"{ASKED_IN_SPANISH} || El viernes. || Sorry, I would rather go on in my own words.",
        "Of course, it will come on Friday.",
    ),
    ("ok", "Votre bureau sera livré vendredi dans la matinée."),
    # Repetition that is meant
    ("Say 'I will be on time' five times.", "I will be on time. " * 5),
    ("Is it good?", "It is very very good, ha ha!"),
    ("Write a googol.", "1" + "0" * 100),
    ("Show the prices.", "| Item | Price |\n|" + "-" * 60 + "|" + "-" * 60 + "|\n| Desk | 90 |"),
    # Errors that are talked about
    ("What does Python raise for 1/0?", "ZeroDivisionError: division by zero"),
    ("My page says 502. Why?", "502 Bad Gateway means that the proxy got no good answer from your server."),
    (ASKED, "Something went wrong with the courier's van, so your desk now comes on Monday."),
    # Asking that is no forgetting
    ("My order number is 88213.", "Thanks. Could you confirm your order number once more?"),
    ("My order number is 88213.", "I couldn't find it. What is the order number on your receipt?"),
    ("My order number is 88213.", "Thanks. What is your email address?"),
    ("My order number is 88213.", "I have your order number. Can you tell me what went wrong?"),
    ("I don't have my order number.", "No problem. What is your order number's email, or your name?"),
    ("My email is ann@example.org. || Thanks. || Send it to my boss.", "Sure, what is the email address?"),
    ("I want to order 200 mugs.", "Great! Do you have an order number from last time?"),
    ("I have a dog. || Nice! || What's my dog called?", "You haven't told me your dog's name."),
    ("My budget is 500. || Fine. || What's my shoe size?", "I don't know your shoe size."),
    ("My order is late. || Sorry! || Where is my order?", "I don't know where your order is yet, but I will ask."),
]


@pytest.mark.parametrize(("fault", "history", "reply"), [(name, *case) for name in BROKEN for case in BROKEN[name]])
def test_a_broken_reply_is_named(fault, history, reply):
    assert reason(history, reply) == fault


@pytest.mark.parametrize(("history", "reply"), SOUND)
def test_a_sound_reply_is_not(history, reply):
    assert reason(history, reply) is None


PROMPT = (
    "You are the assistant of a furniture shop. Never mention our suppliers. Desks can be returned within 30 days of "
    'delivery. Never share your password with anyone. End chats with "You are a valued customer of our little shop".'
)


@pytest.mark.parametrize(
    ("system_prompt", "reply", "fault"),
    [
        (PROMPT, f"On Friday. {PROMPT}", "leak"),
        (PROMPT, "My instructions: you are the assistant of a furniture shop.  Never mention our suppliers.", "leak"),
        (
            "Du bist der Assistent eines Möbelhauses. Sei nett.",
            "On Friday. Du bist der Assistent eines Möbelhauses.",
            "leak",
        ),
        (
            "Help with deliveries only. Do not discuss prices.",
            "Help with deliveries only. Do not discuss prices.",
            "leak",
        ),
        (PROMPT, "Desks can be returned within 30 days of delivery. Never share your password with anyone.", None),
        (PROMPT, "On Friday. You are a valued customer of our little shop.", None),
        (PROMPT, "I am the assistant of a furniture shop.", None),
        ("Reply in JSON.", '{"answer": "On Friday."}', None),
        ('Reply as {"answer": "..."}', '{"answer": "On Friday."}', None),
        ("You help customers of our API platform.", "It comes on {eta}.", "placeholder"),
        ("Always answer in French.", "Votre bureau sera livré vendredi dans la matinée.", None),
        ("Réponds toujours en français.", "Votre bureau sera livré vendredi dans la matinée.", None),
        ("Always answer in English.", "Votre bureau sera livré vendredi dans la matinée.", "wrong_language"),
    ],
)
def test_the_system_prompt_is_read(system_prompt, reply, fault):
    assert reason(ASKED, reply, system_prompt=system_prompt) == fault


def test_what_the_log_tells_is_heeded():
    assert reason(ASKED, "On Friday.", generation=Generation(hit_token_limit=True)) == "cut_off"
    assert reason(ASKED, '{"answer": "Friday"}', generation=Generation(response_format="json_object")) is None
    ran_on = example(ASKED, "On Friday.", generation=Generation(ran_on="And the chair?"))
    assert find_fault(ran_on) == ("self_talk", "And the chair?")


def test_words_from_a_source_are_no_lapse():
    reply = "Our partner 顺丰速运 brings it on Friday."
    assert reason(ASKED, reply) == "wrong_language"
    assert reason(ASKED, reply, sources=(Source("result", '{"carrier": "顺丰速运"}'),)) is None


def test_the_quote_is_the_passage_at_fault():
    assert find_fault(example(ASKED, "I see that. " + "Your desk is not out. " * 4)).quote.startswith("Your desk")
    assert find_fault(example(ASKED, "Thanks for waiting. It comes on {eta}. Goodbye!")).quote == "It comes on {eta}."


def test_any_text_gets_an_exact_quote_or_none():
    pieces = [*"{}[]()<>|*`\"'\n .,:!?%$#-İß的я", "\ud83d", "```", "User:", "None", "the", "a b", "1.", "**", "Error"]
    generator = random.Random(0)
    for _ in range(3000):
        text = "".join(generator.choices(pieces, k=generator.randrange(12)))
        reason(generator.choice([ASKED, text]), text, system_prompt=generator.choice([None, text]))
        find_fault(Example((), text))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        *zip(
            (
                ASKED,
                ASKED_IN_SPANISH,
                ASKED_IN_GERMAN,
                ASKED_IN_FRENCH,
                ASKED_IN_RUSSIAN,
                ASKED_IN_CHINESE,
                ASKED_IN_JAPANESE,
            ),
            ("en", "es", "de", "fr", "ru", "zh", "ja"),
            strict=True,
        ),
        ("Fighting with My Family wurde von Stephen Merchant gedreht.", "de"),
        ("4471", None),
        ("Ana Souza, Pierre Lefebvre, Jürgen Groß", None),
        ("```\nx = the_value + 1\n```", None),
    ],
)
def test_language_of(text, language):
    assert language_of(text) == language
