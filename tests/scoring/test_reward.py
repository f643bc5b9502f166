import math
import pickle

import pytest

import dialogentail
from dialogentail import InputError, reward


def brevity(history, response):
    return None if response == "?" else -100.0 * len(response.split())


def test_texts_and_messages_get_the_metrics_own_score(tiny_nli):
    options = {"metrics": "entailment", "entailment_model": tiny_nli}
    expected = dialogentail.score(["hello there"], "good day", **options).entailment
    entailment = pickle.loads(pickle.dumps(reward("entailment", entailment_model=tiny_nli)))
    prompts = ["hello there", [{"role": "system", "content": "be nice"}, {"role": "user", "content": "hello there"}]]
    completions = ["good day", [{"role": "assistant", "content": "good day"}]]
    rewards = entailment(prompts=prompts, completions=completions, completion_ids=[[1], [2]], trainer_state=None)
    assert rewards == pytest.approx([expected] * 2, abs=1e-4)
    assert entailment.__name__ == "entailment"


def test_a_distance_is_negated_and_has_a_lowest_reward(tiny_vectors):
    distance = dialogentail.score("i like cats", "pizza", metrics="semantic_distance", embedding=tiny_vectors)
    rewards = reward("semantic_distance", embedding=tiny_vectors)(["i like cats"] * 3, ["pizza", "", "zzz"])
    assert rewards == pytest.approx([-distance.semantic_distance, -5, -5])


@pytest.mark.parametrize("metric", ["length", "bleu", "rouge_l", brevity])
def test_whatever_holds_no_reply_gets_the_lowest_reward(metric):
    call = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look_up"}}]}
    empties = [
        "",
        " \n",
        [],
        [{"role": "assistant", "content": ""}],
        [call],
        [call, {"role": "tool", "content": "a b"}],
    ]
    completions = ["a b c", "a", *empties]
    *scored, lowest = dict.fromkeys(reward(metric)(["hi"] * 8, completions, references=["a b c"] * 8))
    assert len(scored) == 2
    assert -math.inf < lowest < min(scored)


def test_the_reply_after_a_tool_is_the_one_scored():
    completion = [
        {"role": "assistant", "content": "one moment", "tool_calls": [{"function": {"name": "look_up"}}]},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "it is 42"},
    ]
    assert reward(lambda history, response: 10 * len(history) + len(response))(["hi"], [completion]) == [28]


def test_the_lowest_reward_can_be_chosen():
    assert reward(brevity, lowest=-1000)(["hi"] * 2, ["a", "?"]) == [-100, -1000]


def test_mistakes_are_named(tiny_nli):
    with pytest.raises(InputError, match="no metric named"):
        reward("coherent")
    with pytest.raises(InputError, match="choose length and entailment"):
        reward("length", entailment_model=tiny_nli)
    with pytest.raises(InputError, match="as many completions"):
        reward("length")(["a"], ["b", "c"])
