"""The weights that ship. The golden scores also hold format 1 to its meaning."""

import pytest

import dialogentail
from dialogentail.models.judge.ensemble import CrossEncoder
from dialogentail.models.judge.folder import JUDGE, LARGE_JUDGE, SMALL_JUDGE, JudgeFolder

HISTORY = ["Hi! Do you have any pets?", "Yes, two dogs. I walk them every morning."]
REPLIES = [
    "That sounds like good exercise. What are their names?",
    "I don't know.",
    "The train to Paris leaves at noon.",
    "dogs every pets two the morning walk",
]


def scored(metric, replies=REPLIES, **options):
    return dialogentail.score_batch([(HISTORY, reply) for reply in replies], metrics=metric, **options)


@pytest.mark.parametrize(("folder", "megabytes"), [(SMALL_JUDGE, 25), (LARGE_JUDGE, 10), (JUDGE, 6)])
def test_the_weights_stay_small(folder, megabytes):
    assert 1e6 < sum(file.stat().st_size for file in folder.rglob("*.*")) <= megabytes * 1e6


@pytest.mark.hub
def test_the_first_judge_has_at_most_35_million_parameters():
    assert sum(weight.numel() for weight in CrossEncoder.load(JudgeFolder.read(SMALL_JUDGE), 0).parameters()) <= 35e6


@pytest.mark.hub
@pytest.mark.parametrize(
    ("metric", "fast", "expected"),
    [
        ("coherence_v1", False, [0.8479, 0.2548, 0.1852, 0.1620]),
        ("coherence_v1", True, [0.8479, 0.2548, 0.1852, 0.1620]),
        ("coherence_large", False, [0.8611, 0.2698, 0.1778, 0.1269]),
    ],
)
def test_golden_scores(metric, fast, expected):
    assert scored(metric, fast=fast)[metric].tolist() == pytest.approx(expected, abs=0.03 if fast else 2e-4)


@pytest.mark.hub
def test_entailment_needs_nothing_trained():
    table = scored("entailment")
    assert table["entailment_label"].tolist() == ["entailment", "neutral", "neutral", "contradiction"]
    assert table["entailment"].tolist() == pytest.approx([0.9745, 0.0003, 0.1322, 0], abs=2e-4)


@pytest.mark.hub
def test_entailment_counts_a_history_or_a_reply_that_was_cut():
    rows = [(HISTORY, "Nice."), (HISTORY * 20, "Nice."), (HISTORY, "very " * 60)]
    assert dialogentail.score_batch(rows, metrics="entailment")["entailment_truncated"].tolist() == [0, 1, 1]


@pytest.mark.hub
@pytest.mark.parametrize(("metric", "highest"), [("coherence_v1", 0.3), ("coherence", 0.5)])
def test_gamed_replies_score_low(metric, highest):
    true = REPLIES[0]
    gamed = [HISTORY[-1], " ".join(sorted(true.split())), "good exercise " * 5, f"{true} {true} {true}"]
    assert max(scored(metric, gamed)[metric]) < highest


def test_a_flag_for_checkpoints_is_not_silently_ignored_by_the_shipped_head(cli):
    run = cli("score", "demo", "--metrics", "entailment", "--max_length", 64)
    assert (run.status, "--bert_dir" in run.err) == (2, True)
