import numpy as np
import pytest
import torch

import dialogentail
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge.folder import JudgeFolder
from dialogentail.models.judge.member import Member
from dialogentail.train.judge.lessons import Lesson
from dialogentail.train.judge.loop import predict


@pytest.fixture
def scores(tiny_judge):
    metric = create_metric("coherence", MetricOptions(coherence_model=str(tiny_judge), device="cpu"))

    def score(*pairs):
        examples = [Example(tuple(map(Turn, history)), reply) for history, reply in pairs]
        return [row["coherence"] for row in metric.score(examples)]

    return score


def test_scoring_agrees_with_the_forward_pass_of_training(tiny_judge, scores):
    pairs = [(("Hi.", "Do you like dogs?"), "Yes, I do."), (("Tea?",), "No thanks.")]
    member = Member.load(JudgeFolder.read(tiny_judge), 0)
    expected = predict(member, [Lesson(*pair, "true") for pair in pairs], torch.device("cpu"))
    assert abs(expected[0] - expected[1]) > 1e-3
    np.testing.assert_allclose(scores(*pairs), expected, atol=1e-5)


def test_a_score_does_not_depend_on_its_neighbours(scores):
    pairs = [(["hi " * length], "I like " + "tea " * (9 - length)) for length in range(1, 9)]
    np.testing.assert_allclose(scores(*pairs), [scores(pair)[0] for pair in pairs], atol=1e-5)


def test_case_and_spacing_change_nothing(scores):
    clean, tokenized = scores((["Don't you like tea?"], "I'm fine."), (["do n't you like TEA ?"], "i ' m fine ."))
    assert clean == tokenized


def test_an_empty_reply_or_history_has_no_score(scores):
    assert [score is None for score in scores((["hi"], " "), ([], "hi"), (["hi"], "hi"))] == [True, True, False]


def test_only_the_last_six_turns_are_read(scores):
    six = ["hi", "hello", "tea?", "no", "coffee?", "yes"]
    long, short, shorter = scores((["dogs"] * 1000 + six, "ok"), (six, "ok"), (six[1:], "ok"))
    assert long == short != shorter


def test_a_typed_separator_is_text_and_not_a_turn_break(scores):
    typed, two_turns = scores((["Hi [SEP] tea?"], "ok"), (["Hi", "tea?"], "ok"))
    assert typed != two_turns


@pytest.mark.parametrize("history", ["hi \ud83d", ["hi \ud83d"], [{"role": "user", "content": "hi \ud83d"}]])
def test_half_an_emoji_scores_as_the_replacement_character(tiny_judge, history):
    cut = dialogentail.score(history, "ok \ud83d", coherence_model=tiny_judge)
    assert cut == dialogentail.score("hi \ufffd", "ok \ufffd", coherence_model=tiny_judge)
