import numpy as np
import pytest
import torch

import dialogentail
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge.ensemble import CrossEncoder
from dialogentail.models.judge.folder import LARGE_JUDGE, SMALL_JUDGE, JudgeFolder
from dialogentail.models.transformer.batching import Batch
from dialogentail.train.judge.data import TrainingExample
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
    network = CrossEncoder.load(JudgeFolder.read(tiny_judge), 0)
    expected = predict(network, [TrainingExample(*pair, "true") for pair in pairs], torch.device("cpu"))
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


@pytest.mark.parametrize(
    ("history", "reply", "truncated"),
    [
        (["hi"], "ok", 0),
        (["tea " * 100] * 9 + ["hi"], "ok", 0),
        (["hi"], "tea " * 56, 0),
        (["hi"], "tea " * 57, 1),
        (["hi", "tea " * 200], "ok", 1),
        (["hi", "tea " * 200, " "], "ok", 1),
        (["hi"], "?" * 200, 1),
        (["hi"], "", None),
    ],
)
def test_a_cut_is_counted_if_it_falls_in_the_reply_or_the_turn_before(tiny_judge, history, reply, truncated):
    assert dialogentail.score(history, reply, coherence_model=tiny_judge).coherence_truncated == truncated


def test_each_row_of_a_batch_keeps_its_own_cut(tiny_judge):
    histories = [["hi"], ["hi", "tea " * 200], ["tea " * 200, "hi"], ["no " * 200], ["ok"]]
    table = dialogentail.score_batch([(history, "ok") for history in histories], coherence_model=tiny_judge)
    assert table["coherence_truncated"].tolist() == [0, 1, 0, 1, 0]


def test_the_command_says_how_many_replies_were_cut(cli, tiny_judge, tmp_path):
    path = tmp_path / "replies.csv"
    path.write_text("history,response\nhi,ok\nhi," + "tea " * 57)
    assert "coherence: 1 row had to be cut" in cli("score", path, "--coherence_model", tiny_judge).err


@pytest.mark.parametrize("option", ["coherence_model", "entailment_model"])
def test_a_rebuilt_judge_gives_entailment_in_place_of_the_one_that_ships(tiny_judge, option):
    scores = dialogentail.score("Tea?", "No thanks.", metrics="entailment", **{option: tiny_judge})

    folder = JudgeFolder.read(tiny_judge)
    network = CrossEncoder.load(folder, 0).eval()
    logits = network(Batch.of(network.encode([(["Tea?"], "No thanks.")]), 0, torch.device("cpu")))[0, 1:]
    assert scores.entailment == pytest.approx(
        logits.softmax(0)[folder.outputs.index("entailment") - 1].item(), abs=1e-5
    )
    assert folder.identity in scores.signatures["entailment"]


def test_a_judge_without_the_head_gives_way_with_a_notice_unless_it_was_named_for_entailment(caplog):
    with caplog.at_level("INFO", "dialogentail"):
        metric = create_metric("entailment", MetricOptions(coherence_model=str(LARGE_JUDGE)))
    assert metric.settings == {"judge": JudgeFolder.read(SMALL_JUDGE).identity}
    assert "entailment comes from the judge that ships" in caplog.text
    with pytest.raises(dialogentail.InputError, match="is a judge with no entailment head"):
        create_metric("entailment", MetricOptions(entailment_model=str(LARGE_JUDGE)))


def test_a_typed_separator_is_text_and_not_a_turn_break(scores):
    typed, two_turns = scores((["Hi [SEP] tea?"], "ok"), (["Hi", "tea?"], "ok"))
    assert typed != two_turns


@pytest.mark.parametrize("history", ["hi \ud83d", ["hi \ud83d"], [{"role": "user", "content": "hi \ud83d"}]])
def test_half_an_emoji_scores_as_the_replacement_character(tiny_judge, history):
    cut = dialogentail.score(history, "ok \ud83d", coherence_model=tiny_judge)
    assert cut == dialogentail.score("hi \ufffd", "ok \ufffd", coherence_model=tiny_judge)


@pytest.mark.parametrize(("name", "warned"), [("halie", True), ("usr-personachat", False)])
def test_figures_on_a_set_that_the_judges_learned_from_come_with_a_warning(cli, public_data, tiny_judge, name, warned):
    flags = "--coherence_model", tiny_judge, "--resamples", 100, "--no_baselines"
    run = cli("benchmark", name, "--metrics", "coherence,length", *flags)
    warning = f"The coherence that ships was fitted on {name}: figures there flatter it.\n"
    assert (run.status, warning in run.err, "flatter" in run.err) == (0, warned, warned)
