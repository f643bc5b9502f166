import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from dialogentail.errors import InputError
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions

HISTORY = ["hello there", "do you like cats ?"]


def test_the_columns_are_the_classifiers_probabilities(score, tiny_nli):
    inputs = AutoTokenizer.from_pretrained(tiny_nli)(" ".join(HISTORY), "yes i do", return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForSequenceClassification.from_pretrained(tiny_nli)(**inputs).logits[0]
    contradiction, entailment, neutral = logits.softmax(-1).tolist()
    expected = {
        "entailment": entailment,
        "entailment_neutral": neutral,
        "entailment_contradiction": contradiction,
        "entailment_label": ["contradiction", "entailment", "neutral"][logits.argmax()],
        "entailment_truncated": 0,
    }
    assert score("entailment", (HISTORY, "yes i do"), entailment_model=tiny_nli) == [pytest.approx(expected, abs=1e-5)]


def test_an_empty_reply_or_history_is_null_and_keeps_its_place(score, tiny_nli):
    cases = [(HISTORY, "hi"), (HISTORY, ""), ([], "hi"), ([" "], "hi"), (HISTORY, "ok")]
    rows = score("entailment", *cases, entailment_model=tiny_nli)
    assert [set(row.values()) == {None} for row in rows] == [False, True, True, True, False]
    assert rows[-1] == pytest.approx(score("entailment", cases[-1], entailment_model=tiny_nli)[0], abs=1e-5)
    assert score("entailment", entailment_model=tiny_nli) == []


def test_each_of_the_last_turns_is_scored_as_a_history_of_its_own(score, tiny_nli):
    [row] = score("entailment", (HISTORY, "yes"), entailment_model=tiny_nli, last_turns=3)
    last, first = score("entailment", (HISTORY[1:], "yes"), (HISTORY[:1], "yes"), entailment_model=tiny_nli)
    assert row["entailment_turn1"] == pytest.approx(last["entailment"], abs=1e-5)
    assert row["entailment_turn2_neutral"] == pytest.approx(first["entailment_neutral"], abs=1e-5)
    assert row["entailment_turn3"] is row["entailment_turn3_label"] is None


@pytest.mark.parametrize(("max_length", "turns_that_fit"), [(None, 31), (10_000, 31), (12, 2)])
def test_a_long_history_scores_as_its_last_turns_and_the_cut_is_counted(score, tiny_nli, max_length, turns_that_fit):
    history = ["i like my dog"] * 969 + ["how are you today"] * 31
    cases = (history, "fine"), (history[-turns_that_fit:], "fine")
    long, short = score("entailment", *cases, entailment_model=tiny_nli, max_length=max_length)
    assert long["entailment"] == pytest.approx(short["entailment"], abs=1e-6)
    assert (long["entailment_truncated"], short["entailment_truncated"]) == (1, 0)


def test_each_option_that_changes_the_numbers_changes_the_settings(tiny_nli):
    changes = [{}, {"fast": True}, {"max_length": 20}, {"label_order": ("neutral", "entailment", "contradiction")}]
    metrics = [create_metric("entailment", MetricOptions(entailment_model=str(tiny_nli), **c)) for c in changes]
    assert len({str(metric.settings) for metric in metrics}) == len(changes)


def test_an_esim_archive_takes_the_transformers_place(score, shared):
    from dialogentail.models.allennlp.esim import EsimClassifier

    archive = shared / "oracles/allennlp/esim_0.8/model.tar.gz"
    [row] = score("entailment", (HISTORY, "yes i do"), esim_model=archive)
    [expected] = EsimClassifier(archive).predict([(HISTORY, "yes i do")])
    assert [row["entailment"], row["entailment_neutral"], row["entailment_contradiction"]] == pytest.approx(expected)


def test_a_missing_archive_is_named(score, tmp_path):
    with pytest.raises(InputError, match=r"absent\.tar\.gz"):
        score("entailment", esim_model=tmp_path / "absent.tar.gz")


def test_reading_the_settings_loads_neither_torch_nor_spacy(tiny_nli, tiny_encoder):
    program = f"""
import sys
from dialogentail.metrics import MetricOptions, create_metric
options = MetricOptions(entailment_model={str(tiny_nli)!r}, embedding={str(tiny_encoder)!r})
for name in ("entailment", "semantic_distance", "greedy"):
    assert create_metric(name, options).settings
print(*sys.modules)
"""
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "transformers", "spacy"} & set(modules)
