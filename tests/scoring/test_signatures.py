"""A signature holds exactly what changes the number, and restricted weights say so."""

import json
import shutil

import pytest
import sacrebleu

import dialogentail
from dialogentail.metrics import METRICS, MetricSpec
from dialogentail.metrics.length import Length


@pytest.fixture
def log(jsonl):
    return jsonl(
        [{"id": n, "history": [f"question {n}"], "response": "i like tea", "reference": "tea"} for n in (1, 2)]
    )


def test_renaming_a_models_folder_changes_nothing(cli, log, tiny_nli, tmp_path):
    first = shutil.copytree(tiny_nli, tmp_path / "first")
    cli("score", log, "--bert_dir", first, "-o", tmp_path / "old.csv")
    outcome = cli("compare", tmp_path / "old.csv", log, "--bert_dir", first.rename(tmp_path / "second"))
    assert (outcome.status, "2 of 2 rows came from the cache" in outcome.err) == (0, True)


def test_upgrading_sacrebleu_changes_nothing(cli, log, tmp_path, monkeypatch):
    cli("score", log, "--metrics", "bleu", "-o", tmp_path / "old.csv")
    monkeypatch.setattr(sacrebleu, "__version__", "99")
    assert cli("compare", tmp_path / "old.csv", log).status == 0


def test_scores_with_markup_are_not_compared_with_those_without(cli, log, tmp_path):
    cli("score", log, "--metrics", "length", "--keep_markup", "-o", tmp_path / "old.csv")
    assert "markup:kept" in cli("compare", tmp_path / "old.csv", log).err
    assert cli("compare", tmp_path / "old.csv", log, "--keep_markup").status == 0


def test_restricted_weights_say_so_once_in_a_run(cli, log, jsonl, monkeypatch, caplog):
    class Restricted(Length):
        pass

    spec = MetricSpec("restricted", Restricted, alias_of="length", terms="research only")
    monkeypatch.setitem(METRICS, "restricted", spec)
    other = jsonl(map(json.loads, log.read_text().splitlines()), "other.jsonl")
    for words in (["score", log], ["compare", log, other]):
        assert cli(*words, "--metrics", "restricted").err.count("The weights of restricted are for research only.") == 1
    assert "weights" not in cli("score", log, "--metrics", "length").err
    caplog.clear()
    for _ in range(3):
        dialogentail.score("hi", "hello", metrics="restricted")
    assert caplog.text.count("research only") == 1


@pytest.mark.parametrize("metric", ["entailment", "coherence_v1", "coherence_large"])
def test_the_non_commercial_weights_say_so(cli, jsonl, metric):
    outcome = cli("score", jsonl([{"history": ["hi"], "response": ""}]), "--metrics", metric)
    assert f"The weights of {metric} are for non-commercial use only." in outcome.err


def test_a_users_own_checkpoint_has_no_terms_of_ours(cli, log, tiny_nli):
    assert "non-commercial" not in cli("score", log, "--bert_dir", tiny_nli).err
