import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import Example, Turn
from dialogentail.models.consistency.passages import (
    choose_pairs,
    earlier_passages,
    sentences_as_written,
    split_passages,
)
from dialogentail.train.consistency.cases import chat


class BagOfWords:
    """Texts are as close as the words that they share."""

    def __init__(self):
        self.asked = []

    def sentences(self, texts):
        self.asked += texts
        vectors = {text: np.zeros(4096) for text in texts}
        for text, vector in vectors.items():
            vector[[zlib.crc32(word.strip(".,?!").lower().encode()) % 4096 for word in text.split()]] = 1
        return vectors


def pairs_of(example):
    return choose_pairs([example], BagOfWords(), turns=20)[0]


def test_sentences_keep_their_spelling_and_their_abbreviations():
    text = "See  Dr. Lee at 3 p.m. today!  It’s $9.50.\n- Bring ID\n\nIt is room 5. OK?"
    expected = ["See  Dr. Lee at 3 p.m. today!", "It’s $9.50.", "- Bring ID", "It is room 5.", "OK?"]
    assert sentences_as_written(text) == expected


@given(st.lists(st.sampled_from(["word", "x" * 70, "End.", "猫", "?", " ", " ", " ", "\n", "\t"]), max_size=300))
def test_passages_are_short_pieces_of_the_text_and_leave_nothing_out(pieces):
    text = "".join(pieces)
    passages = split_passages(text)
    assert all(passage in text and len(passage.split()) <= 48 for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())


def test_each_passage_knows_its_source_and_place():
    example = Example(tuple(map(Turn, "abc")), "reply", persona=("p",), system_prompt="s")
    found = [(passage.text, passage.source, passage.place) for passage in earlier_passages(example, turns=20)]
    assert found == [
        ("s", "system", None),
        ("p", "persona", None),
        ("a", "user", 0),
        ("b", "self", 1),
        ("c", "user", 2),
    ]
    assert [passage.text for passage in earlier_passages(example, turns=1)] == ["s", "p", "b", "c"]


def test_a_short_answer_is_read_with_its_question():
    example = chat(
        ["Hello.", "Welcome. How many guests are coming?", "Six.", "Fine.", "Go on.", "Two guests are coming."]
    )
    assert ["Assistant: How many guests are coming?", "User: Six."] in [pair.texts[0] for pair in pairs_of(example)]


def test_a_pair_carries_the_change_that_came_after_it_and_the_latest_request():
    turns = [
        "Hi.",
        "Your class is on Monday.",
        "Move my class to Friday.",
        "Done.",
        "Nice view.",
        "It is.",
        "When again?",
    ]
    (pair,) = (pair for pair in pairs_of(chat([*turns, "Your class is on Friday."])) if pair.earlier.place == 1)
    assert pair.texts[1] == "User: Move my class to friday. User: When again? Reply: Your class is on friday."


def test_a_rule_is_found_by_the_request_when_the_reply_shares_nothing_with_it():
    prompt = " ".join([*["Greet people warmly and thank them often."] * 30, "Bicycles cannot come inside."])
    pairs = pairs_of(chat(["Can bicycles come inside?", "Yes, of course."], prompt))
    assert any(pair.earlier.source == "system" and "Bicycles" in pair.earlier.text for pair in pairs)


@pytest.mark.parametrize(("sentences", "most"), [(1, 9), (200, 27)])
def test_a_long_conversation_sends_few_pairs_and_embeds_each_sentence_once(sentences, most):
    turns = [f"The price is {number} dollars." for number in range(39)]
    reply, embedding = " ".join(["The price is low."] * sentences), BagOfWords()
    examples = [chat([*turns[:end], reply], " ".join(turns * 5)) for end in (37, 39)]
    assert [len(pairs) for pairs in choose_pairs(examples, embedding, turns=20)] == [most, most]
    assert len(embedding.asked) == len(set(embedding.asked))
