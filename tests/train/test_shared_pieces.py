import math
import re
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.errors import InputError
from dialogentail.train.batches import length_grouped_batches, longest_first_batches
from dialogentail.train.classification import class_weights, classification_figures, warn_of_neglected_labels
from dialogentail.train.runs import load_checkpoint, save_checkpoint


@given(st.lists(st.integers(1, 50), min_size=1, max_size=200), st.integers(1, 9))
def test_an_epoch_holds_every_index_once(lengths, size):
    for batches in (length_grouped_batches(lengths, size, seed=1, epoch=0), longest_first_batches(lengths, size)):
        assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
        assert len(batches) == math.ceil(len(lengths) / size)
        assert max(map(len, batches)) <= size


def test_grouping_leaves_little_padding_and_changes_with_seed_and_epoch_alone():
    lengths = np.random.default_rng(0).integers(10, 100, 5000)

    def epoch(seed, number):
        return [batch.tolist() for batch in length_grouped_batches(lengths, 32, seed=seed, epoch=number)]

    widths = [lengths[batch].max() for batch in epoch(1, 0)]
    assert sum(widths) * 32 < 1.05 * lengths.sum()
    assert widths[:50] != sorted(widths[:50])
    assert epoch(1, 0) == epoch(1, 0)
    assert epoch(1, 1) != epoch(1, 0) != epoch(2, 0)


def test_class_weights():
    gold = [0, 1, 1, 1, 1, 2]
    assert class_weights(gold, 0) == pytest.approx([1, 1, 1])
    assert class_weights(gold, 0.5) == pytest.approx([1.5, 0.75, 1.5])
    assert class_weights(gold, 1) == pytest.approx([2, 0.5, 2])
    assert class_weights([0, 1, 1, 1], 1)[:2] == pytest.approx([2, 2 / 3])


def test_figures_of_a_worked_example():
    gold = [0, 0, 1, 1, 1, 2]
    rows = [[0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.5, 0.4, 0.1], [0.1, 0.8, 0.1], [0.2, 0.7, 0.1], [0.4, 0.1, 0.5]]
    assert classification_figures(gold, rows).as_text().splitlines() == [
        "pairs = 6",
        f"loss = {-math.log(0.8 * 0.3 * 0.4 * 0.8 * 0.7 * 0.5) / 6:.4f}",
        "accuracy = 0.6667",
        "macro_f1 = 0.7222",
        "majority_accuracy = 0.5000",
        "majority_macro_f1 = 0.2222",
        "entailment_recall = 0.5000",
        "auc_true_vs_neutral = 0.8333",
        "confusion_columns = predicted_entailment predicted_neutral predicted_contradiction",
        "confusion_gold_entailment = 1 1 0",
        "confusion_gold_neutral = 1 2 0",
        "confusion_gold_contradiction = 0 0 1",
    ]


@pytest.mark.parametrize(("gold", "recall"), [([0, 0], "1.0000"), ([1, 2], "undefined")])
def test_figures_that_the_labels_leave_undefined_are_said_in_words(gold, recall):
    text = classification_figures(gold, [[1, 0, 0]] * 2).as_text()
    assert f"entailment_recall = {recall}\nauc_true_vs_neutral = undefined\n" in text


@pytest.mark.parametrize(
    ("confusion", "neglected"),
    [
        ([[1, 935, 50], [0, 2555, 50], [0, 12, 617]], ["entailment"]),
        ([[570, 365, 51], [813, 1691, 101], [4, 6, 619]], []),
        ([[0, 5, 0], [0, 9, 0], [0, 1, 0]], ["entailment", "contradiction"]),
        ([[5, 0, 0], [0, 9, 0], [0, 0, 0]], []),
    ],
)
def test_a_label_that_is_all_but_never_predicted_is_named(caplog, confusion, neglected):
    warn_of_neglected_labels(confusion, "Train on")
    assert re.findall(r"all but never predicts (\w+)", caplog.text) == neglected


def test_a_failed_save_keeps_the_last_checkpoint(tmp_path):
    path = tmp_path / "state.pt"
    save_checkpoint(path, {"step": 1})
    with pytest.raises(TypeError, match="pickle"):
        save_checkpoint(path, {"step": (step for step in [2])})
    assert load_checkpoint(path) == {"step": 1}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_text("hello"), "damaged"),
        (lambda path: torch.save({"format_version": 1, "object": Fraction(1, 2)}, path), "damaged"),
        (lambda path: torch.save({"format_version": 2}, path), "format 2.*Upgrade"),
    ],
)
def test_a_bad_checkpoint_is_refused(tmp_path, spoil, message):
    path = tmp_path / "state.pt"
    save_checkpoint(path, {"weights": torch.ones(1000)})
    spoil(path)
    with pytest.raises(InputError, match=message):
        load_checkpoint(path)
