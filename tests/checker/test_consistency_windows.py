import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import Example, Turn
from dialogentail.models.checker.sentences import MAX_CHARACTERS, earlier_sentences, sentences_as_written
from dialogentail.models.checker.windows import Mark, WindowMaker
from tests.tiny_models import tiny_tokenizer
from training.consistency.cases import chat

TOKENIZER = tiny_tokenizer().backend_tokenizer
FILLER = ["The weather is very good today.", "Yes, it is really great."] * 9
TEXTS = st.lists(st.sampled_from(["dog", "x" * 70, "End.", "猫", "?", "[SEP]", " ", " ", "\n", "\t"]), max_size=300)


def windows_of(example):
    """Each token is like itself alone."""
    return WindowMaker(TOKENIZER, np.eye(TOKENIZER.get_vocab_size())).windows(example, turns=20)


def read_with(example):
    (window,) = windows_of(example)
    return [sentence.text for sentence in window.earlier]


def test_a_claim_is_covered_by_the_passages_that_have_its_words_and_by_no_passage_not_at_all():
    maker = WindowMaker(TOKENIZER, np.eye(TOKENIZER.get_vocab_size()))
    window, covered = maker.claim_window("pizza coffee", [*FILLER, "pizza", "coffee"])
    assert ({"pizza", "coffee"} <= {sentence.text for sentence in window.earlier}, covered) == (True, pytest.approx(1))
    assert maker.claim_window("pizza coffee", [])[1] == 0


def test_sentences_keep_their_spelling_and_their_abbreviations():
    text = "See  Dr. Lee at 3 p.m. today!  It’s $9.50.\n- Bring ID\n\nIt is room 5. OK?"
    expected = ("See  Dr. Lee at 3 p.m. today!", "It’s $9.50.", "- Bring ID", "It is room 5.", "OK?")
    assert sentences_as_written(text) == expected


@given(TEXTS.map("".join))
def test_sentences_are_short_pieces_of_the_text_and_leave_nothing_out(text):
    sentences = sentences_as_written(text)
    assert all(sentence in text and len(sentence.split()) <= 48 for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())


def test_a_text_is_read_up_to_its_limit():
    assert len(sentences_as_written("Yes. " * MAX_CHARACTERS)) == MAX_CHARACTERS // len("Yes. ")


def test_each_sentence_knows_its_source_its_turn_and_its_place():
    example = Example(tuple(map(Turn, ["a", "b! c", "d"])), "reply", persona=("p",), system_prompt="s! t")
    assert list(earlier_sentences(example, turns=20)) == [
        ("s!", "system", "s!", None),
        ("t", "system", "t", None),
        ("p", "persona", "p", None),
        ("a", "user", "a", 0),
        ("b!", "self", "b! c", 1),
        ("c", "self", "b! c", 1),
        ("d", "user", "d", 2),
    ]
    assert "a" not in [sentence.text for sentence in earlier_sentences(example, turns=1)]


def test_each_token_is_marked_with_its_speaker_and_with_who_else_used_its_word():
    (window,) = windows_of(chat(["two cats", "coffee", "tea", "2 pizza tea coffee dogs"], "pizza"))
    marks = zip(window.tokens.ids, window.tokens.type_ids, strict=True)
    assert [(TOKENIZER.id_to_token(token), Mark(mark)) for token, mark in marks] == [
        ("[CLS]", Mark(0)),
        ("pizza", Mark.SYSTEM | Mark.STARTS_TURN | Mark.IN_REPLY),
        ("two", Mark.USER | Mark.STARTS_TURN | Mark.IN_REPLY),
        ("cats", Mark.USER),
        ("coffee", Mark.SELF | Mark.STARTS_TURN | Mark.IN_REPLY),
        ("tea", Mark.REQUEST | Mark.STARTS_TURN | Mark.IN_REPLY),
        ("[SEP]", Mark(0)),
        ("2", Mark.REPLY | Mark.IN_USER),
        ("pizza", Mark.REPLY | Mark.IN_SYSTEM),
        ("tea", Mark.REPLY | Mark.IN_REQUEST),
        ("coffee", Mark.REPLY | Mark.IN_SELF),
        ("dogs", Mark.REPLY | Mark.NEW),
        ("[SEP]", Mark(0)),
    ]


def test_a_value_is_read_with_the_change_that_came_after_it_and_the_latest_request_in_their_order():
    kept = ["Your pizza and coffee.", "No, pizza and tea.", "So?"]
    read = read_with(chat([*FILLER, "Hi.", *kept[:2], "OK.", *FILLER, kept[2], "Pizza and tea."]))
    assert [text for text in read if text in kept] == kept
    assert len(read) < 2 * len(FILLER)


def test_a_short_answer_is_read_with_its_question():
    read = read_with(chat([*FILLER, "Hi.", "Hello. What pets?", "Cats.", "OK.", *FILLER, "So?", "Dogs, cats"]))
    assert read[read.index("Cats.") - 1] == "What pets?"


def test_a_rule_is_found_by_the_request_when_the_reply_shares_nothing_with_it():
    prompt = " ".join([*FILLER * 2, "No dogs."])
    assert "No dogs." in read_with(chat(["Can dogs go in?", "Sure"], prompt))


@pytest.mark.parametrize(("sentences", "count"), [(1, 1), (12, 2), (500, 6)])
def test_a_long_reply_gets_few_windows_each_with_its_opening_and_the_closest_passage_among_them(sentences, count):
    reply = " ".join(["Hello!", *["The weather is very good today."] * sentences, "I like cats."])
    windows = windows_of(chat(["Hi", "I like cats", "So", reply]))
    assert [window.reply[0] for window in windows] == ["Hello!"] * count
    assert windows[-1].reply[-1] == "I like cats."


@given(st.lists(TEXTS.map("".join), min_size=2, max_size=4))
def test_any_texts_give_windows_that_the_network_has_room_for(turns):
    for window in windows_of(chat([*turns[:-1], turns[-1] + "\ud83d"])):
        assert len(window.tokens.ids) == len(window.tokens.type_ids) <= 256
        assert window.tokens.ids.count(TOKENIZER.token_to_id("[SEP]")) == 2
        assert len(window.spans) == len(window.earlier) + len(window.reply)
        assert window.earlier
