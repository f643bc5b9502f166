import numpy as np
import pytest

from dialogentail.dialogue import NliPair
from dialogentail.train.bert.data import TokenizedPairs
from tests.tiny_models import tiny_tokenizer

PAIRS = [
    NliPair("how are you today ?", "fine", "entailment"),
    NliPair("hi", "hello", "neutral"),
    NliPair("do you like cats", "i love dogs", "contradiction"),
]


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_batch_is_what_the_tokenizer_gives_for_those_pairs_alone(side):
    tokenizer = tiny_tokenizer(padding_side=side)
    batch = TokenizedPairs(PAIRS, tokenizer, 128).padded(np.array([1, 0]))
    expected = tokenizer(["hi", "how are you today ?"], ["hello", "fine"], padding=True)
    assert {name: array.tolist() for name, array in batch.items()} == dict(expected)


def test_the_oldest_history_is_cut_and_counted():
    tokenizer = tiny_tokenizer()
    pairs = TokenizedPairs(PAIRS, tokenizer, 8)
    assert pairs.truncated == 2
    assert tokenizer.decode(pairs.padded(np.array([2]))["input_ids"][0]) == "[CLS] like cats [SEP] i love dogs [SEP]"
