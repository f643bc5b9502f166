import json
import pickle
import runpy
import sys
from collections import Counter
from itertools import groupby

import pytest

from dialogentail import SwagReader
from dialogentail.logs.nli import read_nli_pairs
from dialogentail.paper.inferconvai import DULL_REPLIES


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run ``python -m dialogentail.preprocessing.MODULE`` in `tmp_path`, and return its exit status."""
    monkeypatch.chdir(tmp_path)

    def run_module(module, *words):
        monkeypatch.setattr(sys, "argv", [module, *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module(f"dialogentail.preprocessing.{module}", run_name="__main__")
        return stop.value.code

    return run_module


def triples(path):
    return [(pair.premise, pair.hypothesis, pair.label) for pair in read_nli_pairs(path)]


@pytest.fixture
def responses(tmp_path):
    path = tmp_path / "inputs/run.txt"
    path.parent.mkdir()
    path.write_text("hi\thow are you\nfine\na\nb\nc\nd\n")
    return path


def test_without_ratings_only_the_ground_truths_are_written(run, responses, tmp_path):
    assert run("responses_to_nli", responses) == 0
    assert {path.name for path in tmp_path.glob("*.*")} == {"groundtruth_nli_run.tsv", "groundtruth_nli_run.jsonl"}
    assert triples("groundtruth_nli_run.tsv") == [("hi how are you", "fine", "entailment")]


def test_ratings_become_labels_by_system_name(run, responses, tmp_path):
    ratings = [("TA-Seq2Seq", 1, 0.99), ("Seq2Seq", 1, 1.0), ("HRED", 1, 1.99), ("THRED", 1, 2.0)]
    (tmp_path / "ratings.pkl").write_bytes(pickle.dumps(ratings))
    assert run("responses_to_nli", responses, "--judgment_file", "ratings.pkl") == 0
    labels = {hypothesis: label for _, hypothesis, label in triples("nli_run.jsonl")}
    assert labels == {"a": "entailment", "b": "neutral", "c": "neutral", "d": "contradiction"}


@pytest.mark.parametrize(
    ("flags", "labels"),
    [(["--n_methods", 2], ["entailment", "neutral"]), (["--generator_types", "old", "new"], ["neutral", "entailment"])],
)
def test_other_systems_come_in_the_ratings_order_unless_named(run, responses, tmp_path, flags, labels):
    responses.write_text("hi\nhello\na\nb\n")
    (tmp_path / "ratings.csv").write_text("system,index,rating\nnew,1,3\nold,1,1\n")
    assert run("responses_to_nli", responses, "--judgment_file", "ratings.csv", *flags) == 0
    assert [label for _, _, label in triples("nli_run.tsv")] == labels


@pytest.mark.parametrize(
    ("count", "message"),
    [(1, "the rating 5 is not on the paper's scale"), (4, "rates 1 systems, but --n_methods is 4")],
)
def test_ratings_that_do_not_fit_are_refused(run, responses, tmp_path, capsys, count, message):
    responses.write_text("hi\nhello\na\n")
    (tmp_path / "ratings.json").write_text('[["bot", 1, 5]]')
    assert run("responses_to_nli", responses, "--judgment_file", "ratings.json", "--n_methods", count) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.glob("*nli*")) == []


def test_dialogue_nli_is_rewritten_with_the_usual_labels(run, tmp_path):
    labels = {"positive": "entailment", "neutral": "neutral", "negative": "contradiction"}
    rows = [
        {"id": f"n{label}", "label": label, "sentence1": "a\tb", "sentence2": '"c', "dtype": "x"} for label in labels
    ]
    (tmp_path / "dev.jsonl").write_text(json.dumps(rows))
    assert run("dnli", "dev.jsonl") == 0
    assert triples("dev_mnli.tsv") == triples("dev_snli.jsonl") == [("a b", '"c', label) for label in labels.values()]
    assert read_nli_pairs("dev_mnli.tsv")[0].id == "npositive"


def test_swag_becomes_coherent_poor_and_bad_replies(run, shared, tmp_path):
    source = shared / "data/nli/swag_sample_val.csv"
    assert run("swag_to_dialog", source, "--output_dir", ".") == 0
    records = map(json.loads, (tmp_path / "dial_swag_sample_val.csv.jsonl").read_text().splitlines())
    groups = [list(group) for _, group in groupby(records, key=lambda record: record["fold_ind"])]
    seen = Counter()
    for (_, sentence, distractors, gold), group in zip(SwagReader(source), groups, strict=True):
        coherent, poor, bad = (
            [
                record["sentence2"]
                for record in group
                if record["gold_label"] == label and record["sentence1"] == sentence
            ]
            for label in ("coherent", "poor", "bad")
        )
        assert (coherent, [text for text in poor if text not in DULL_REPLIES]) == ([gold], distractors)
        assert len(bad) <= len(distractors) // 2
        for words in map(str.split, bad):
            assert len(words) >= 5
            assert all(word in " ".join(distractors).lower() for word in words)
        seen.update(dull=len(poor) - len(distractors), bad=len(bad))
    assert 4 < seen["dull"] < 16
    assert seen["bad"] > 4


def test_swag_rows_with_no_gold_get_an_empty_label(run, tmp_path):
    (tmp_path / "test.csv").write_text("fold-ind,sent1,sent2,ending0,ending1,ending2,ending3\n7,It rains.,We,a,b,c,d\n")
    assert run("swag_to_dialog", "test.csv") == 0
    records = map(json.loads, (tmp_path / "dial_test.csv.jsonl").read_text().splitlines())
    assert [(record["sentence2"], record["gold_label"]) for record in records] == [(f"We {x}", "") for x in "abcd"]
