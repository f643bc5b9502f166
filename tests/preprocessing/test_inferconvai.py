from collections import Counter
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.datasets.overlap import turn_key
from dialogentail.dialogue import Dialogue
from dialogentail.paper.inferconvai import DULL_REPLIES, Recipe, Style, synthesize_pairs

EVERYTHING = Recipe(prob_dull_samples=1, prob_broken_samples=1, n_dull_samples=len(DULL_REPLIES))


def dialogue(turns):
    """Each word tells the turn that it is from."""
    return Dialogue(tuple(" , ".join(f"t{turn}w{word}" for word in range(8)) + " ." for turn in range(turns)))


def windows(pairs):
    return [list(group) for _, group in groupby(pairs, key=lambda pair: pair.id.rpartition("-")[0])]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_each_window_entails_its_next_turn(size):
    turns = dialogue(6).turns
    pairs = synthesize_pairs([Dialogue(turns)], Recipe(context_size=size), seed=0)
    entailed = [(pair.premise, pair.hypothesis) for pair in pairs if pair.label == "entailment"]
    assert entailed == [(" ".join(turns[end - size : end]), turns[end]) for end in range(size, 6)]


def test_negatives_come_at_the_papers_rates():
    long = dialogue(3002)
    turns = set(long.turns)
    poor, dull, broken = Counter(), Counter(), Counter()
    for truth, *negatives in windows(synthesize_pairs([long], Recipe(), seed=1)):
        neutral = [pair.hypothesis for pair in negatives if pair.label == "neutral"]
        assert not any(text in truth.premise for text in neutral)
        poor[sum(text in turns for text in neutral)] += 1 / 3000
        dull[sum(text not in turns for text in neutral)] += 1 / 3000
        broken[len(negatives) - len(neutral)] += 1 / 3000
    assert poor == pytest.approx({1: 1 / 3, 2: 1 / 3, 3: 1 / 3}, abs=0.03)
    assert dull == pytest.approx({0: 0.67, 2: 0.33}, abs=0.03)
    assert broken == pytest.approx({0: 0.7, 1: 0.1, 2: 0.1, 3: 0.1}, abs=0.03)


def test_a_salad_mixes_the_true_turn_the_window_and_other_turns():
    from_truth, from_window, from_others = set(), set(), set()
    for truth, *negatives in windows(synthesize_pairs([dialogue(100)], EVERYTHING, seed=2)):
        for words in (pair.hypothesis.split() for pair in negatives if pair.label == "contradiction"):
            assert all(word.isalnum() for word in words)
            from_truth.add(sum(word in truth.hypothesis for word in words))
            from_window.add(sum(word in truth.premise for word in words))
            from_others.add(sum(word not in truth.premise + truth.hypothesis for word in words))
    assert (from_truth, from_window, from_others) == ({3, 4, 5}, {3, 4, 5}, {3, 4, 5, 6})


@pytest.mark.parametrize(
    ("turns", "expected"),
    [((), []), (("hi",), []), (("hi", " "), []), (("hi", "hello"), [("hi", "hello", "entailment")])],
)
def test_a_short_dialogue_gives_what_it_can(turns, expected):
    pairs = synthesize_pairs([Dialogue(turns)], Recipe(prob_dull_samples=0, prob_broken_samples=0), seed=0)
    assert [(pair.premise, pair.hypothesis, pair.label) for pair in pairs] == expected


def test_counts_of_zero_turn_their_negatives_off():
    recipe = Recipe(2, 1, 0, 1, 0, 0)
    assert {pair.label for pair in synthesize_pairs([dialogue(20)], recipe, seed=0)} == {"entailment"}


TRICKY = ["i do not know", "I don't know.", "yes", "Yes!", "yes yes", "?", "...", "", "no\tway\n", "你好"]


@given(st.lists(st.sampled_from(TRICKY) | st.text(max_size=8), max_size=8), st.integers(0, 99))
def test_no_negative_is_the_true_turn_or_empty(turns, seed):
    for truth, *negatives in windows(synthesize_pairs([Dialogue(tuple(turns))], EVERYTHING, seed)):
        assert truth.label == "entailment"
        assert all(pair.hypothesis and turn_key(pair.hypothesis) != turn_key(truth.hypothesis) for pair in negatives)


@pytest.mark.parametrize(
    ("turns", "from_multinli", "from_dnli"),
    [
        (["hi , how are you ?", "i'm fine ."], "well , it's 3.5 miles to rome !", "no , i don't ."),
        (["hi, how are you?", "i'm fine."], "well, it's 3.5 miles to rome!", "no, i don't."),
        (["Hi , how are you ?", "Fine ."], "Well , it's 3.5 miles to Rome !", "No , I don't ."),
        (["Hi, how are you?", "Fine."], "Well, it's 3.5 miles to Rome!", "No, I don't."),
    ],
)
def test_added_text_takes_the_dialogues_style(turns, from_multinli, from_dnli):
    style = Style.of(turns)
    assert style.apply("Well, it's  3.5 miles to Rome!") == from_multinli
    assert style.apply("no , i don't .") == from_dnli


def test_dull_replies_take_the_style_of_their_own_dialogue():
    dialogues = [Dialogue(("hi .", "hello , you .")), Dialogue(("Good day.", "Hello, you."))]
    replies = {(pair.premise, pair.hypothesis) for pair in synthesize_pairs(dialogues, EVERYTHING, seed=0)}
    assert {("hi .", "i don't know ."), ("Good day.", "I don't know.")} <= replies
