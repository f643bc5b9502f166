from collections.abc import Sequence

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import ByT5Tokenizer

from dialogentail.errors import InputError
from dialogentail.models.transformer.pairs import PairTokenizer, recent_turns
from tests.tiny_models import tiny_tokenizer

TOKENIZER = tiny_tokenizer()
texts = st.lists(st.sampled_from(["hello", "cats", "zebra", "?", "I'm", " ", "猫"]), min_size=1, max_size=8).map(
    " ".join
)


def spelled(turns, reply, max_length):
    [tokens] = PairTokenizer(TOKENIZER, max_length).encode([(turns, reply)])
    return " ".join(TOKENIZER.convert_ids_to_tokens(list(tokens.ids))), tokens.truncated


@given(st.lists(texts, min_size=1, max_size=4), texts)
def test_a_pair_that_fits_is_encoded_as_the_tokenizer_would(turns, reply):
    [tokens] = PairTokenizer(TOKENIZER, 512).encode([(turns, reply)])
    [expected] = TOKENIZER([(" ".join(turns), reply)]).encodings
    assert tokens == (tuple(expected.ids), tuple(expected.type_ids), False)


def test_a_tokenizer_written_in_python_works_too():
    tokenizer = ByT5Tokenizer()
    [tokens] = PairTokenizer(tokenizer, 64).encode([(["hi", "there"], "yes")])
    assert list(tokens.ids) == tokenizer("hi there", "yes")["input_ids"]


@pytest.mark.parametrize(
    ("max_length", "expected", "truncated"),
    [
        (11, "[CLS] hello there do you read [SEP] yes i do [SEP]", False),
        (10, "[CLS] there do you read [SEP] yes i do [SEP]", True),
        (7, "[CLS] read [SEP] yes i do [SEP]", True),
        (6, "[CLS] read [SEP] yes i [SEP]", True),
    ],
)
def test_the_oldest_history_goes_first_and_the_reply_last(max_length, expected, truncated):
    assert spelled(["hello there", "do you read"], "yes i do", max_length) == (expected, truncated)


def test_a_length_with_no_room_for_text_is_refused():
    with pytest.raises(InputError, match="5 or more"):
        PairTokenizer(TOKENIZER, 4)


def test_the_old_turns_of_a_long_history_are_never_read():
    read = set()

    class History(Sequence):
        def __len__(self):
            return 1000

        def __getitem__(self, index):
            read.add(index)
            return "how are you today"

    assert spelled(History(), "fine", 16) == spelled(["how are you today"] * 4, "fine", 16)
    assert read == {996, 997, 998, 999}


@given(st.lists(texts, max_size=5), st.integers(1, 20))
def test_recent_turns_hold_exactly_the_last_words(turns, limit):
    kept, was_cut = recent_turns(turns, limit)
    words = " ".join(turns).split()
    assert " ".join(kept).split() == words[-limit:]
    assert was_cut == (len(words) > limit)
