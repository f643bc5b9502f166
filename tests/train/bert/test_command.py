import csv
import gzip
import json
import tarfile

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline

from dialogentail.datasets.published import INFERCONVAI
from dialogentail.dialogue import LABELS
from dialogentail.logs.nli import read_nli_pairs, write_nli_pairs
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.nli import TransformerNli
from dialogentail.train.classification import classification_figures
from tests.tiny_models import save_with_tokenizer, tiny_model


def figures_by_the_metric(folder, pairs_file):
    pairs = read_nli_pairs(pairs_file)
    probabilities = TransformerNli(find_checkpoint(folder)).predict([([p.premise], p.hypothesis) for p in pairs])
    return classification_figures([LABELS.index(pair.label) for pair in pairs], probabilities)


def test_the_2019_flags_give_a_standard_folder_that_has_learnt(cli, tiny_encoder, pairs_file, tmp_path):
    folder = tmp_path / "model"
    outcome = cli(
        *("train", "bert", "--do_train", "--do_eval", "--output_dir", folder, "--model", tiny_encoder),
        *("--train_dataset", pairs_file, "--eval_dataset", pairs_file, "--cache_dir", tmp_path / "cache"),
        *("--train_batch_size", 8, "--eval_batch_size", 16, "--num_train_epochs", "12.0", "--max_seq_length", 64),
        *("--learning_rate", 5e-3, "--warmup_proportion", 0.1, "--gradient_accumulation_steps", 2, "--seed", 1),
        *("--local_rank", -1, "--no_cuda"),
    )
    assert outcome.status == 0
    assert outcome.out == (folder / "eval_results.txt").read_text()
    results = dict(line.split(" = ") for line in outcome.out.splitlines())
    assert results["accuracy"] == results["macro_f1"] == "1.0000"

    classify = pipeline("text-classification", model=str(folder))
    answers = classify([{"text": "a good book", "text_pair": cue} for cue in ("yes", "ok", "no")])
    assert tuple(answer["label"] for answer in answers) == LABELS

    record = json.loads((folder / "training.json").read_text())
    assert (record["steps"], record["recipe"]["seed"], sum(record["train_dataset"]["labels"].values())) == (84, 1, 49)
    log = list(csv.DictReader((folder / "training_log.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in log if row["accuracy"]] == [*range(9, 84, 9), 84]
    rates = [float(row["learning_rate"]) for row in log]
    assert (rates[0], rates[7], rates[-1]) == pytest.approx((5e-3 / 8, 5e-3, 5e-3 / 76), rel=1e-4)
    assert (folder / "training_curve.png").read_bytes().startswith(b"\x89PNG")
    assert not (folder / "unfinished_run").exists()


def test_evaluating_alone_repeats_the_figures_at_the_length_trained_with(train, cli, pairs_file, tmp_path):
    trained = train("--max_seq_length", 8)
    results = tmp_path / "model" / "eval_results.txt"
    results.unlink()
    again = cli("train", "bert", "--do_eval", "--no_cuda", "--output_dir", results.parent, "--eval_dataset", pairs_file)
    assert "cut to 8 tokens" in again.err
    assert again.out == trained.out == results.read_text()


def test_an_entailment_model_is_read_by_its_label_names_and_keeps_its_head(train, tiny_nli, pairs_file, tmp_path):
    expected = figures_by_the_metric(tiny_nli, pairs_file)
    for mode in (["--do_eval"], ["--do_train", "--learning_rate", 1e-12]):
        figures = json.loads(train("--model", tiny_nli, "--json", *mode).out)
        assert figures["loss"] == pytest.approx(expected.loss, abs=1e-5)
        assert figures["confusion"] == expected.confusion


def test_a_2019_folder_is_evaluated_with_the_tokenizer_of_the_model_flag(train, tiny_nli, pairs_file, tmp_path):
    model = AutoModelForSequenceClassification.from_pretrained(tiny_nli)
    config = {k: v for k, v in model.config.to_dict().items() if k not in ("model_type", "id2label", "label2id")}
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "bert_config.json").write_text(json.dumps(config))
    torch.save(model.state_dict(), tmp_path / "model" / "pytorch_model.bin")
    figures = json.loads(train("--do_eval", "--json").out)
    assert figures["loss"] == pytest.approx(figures_by_the_metric(tiny_nli, pairs_file).loss, abs=1e-5)


@pytest.mark.parametrize(
    ("auto_class", "model_type", "settings"),
    [
        (AutoModel, "roberta", {}),
        (AutoModel, "distilbert", {"hidden_dim": 64}),
        (AutoModelForSequenceClassification, "electra", {"num_labels": 1}),
    ],
)
def test_other_encoders_train_into_folders_that_the_metric_reads_alike(
    train, pairs_file, tmp_path, auto_class, model_type, settings
):
    base = save_with_tokenizer(tiny_model(auto_class, model_type, **settings), tmp_path / "base")
    outcome = train("--model", base, "--max_seq_length", 500, "--json")
    assert "not the 500 asked for" in outcome.err
    expected = figures_by_the_metric(tmp_path / "model", pairs_file)
    assert json.loads(outcome.out)["loss"] == pytest.approx(expected.loss, abs=1e-5)


def test_class_weights_move_the_model_from_the_labels_shares_to_equal_ones(train, tmp_path):
    alike = tmp_path / "alike.tsv"
    rows = [f"hi\thello\t{label}\n" for label in ["entailment", "contradiction", *["neutral"] * 6]]
    alike.write_text("premise\thypothesis\tlabel\n" + "".join(rows))
    for folder, more, shares in (("plain", [], [1 / 8, 6 / 8, 1 / 8]), ("weighed", ["--class_weights"], [1 / 3] * 3)):
        assert train("--train_dataset", alike, "--max_steps", 60, *more, folder=folder).status == 0
        learnt = TransformerNli(find_checkpoint(tmp_path / folder)).predict([(["hi"], "hello")])
        np.testing.assert_allclose(learnt[0], shares, atol=0.06)


def test_an_archive_gives_both_splits_and_the_same_model_as_a_gzipped_file(train, weights, pairs_file, tmp_path):
    pairs = read_nli_pairs(pairs_file)
    with tarfile.open(tmp_path / "pairs.tar.gz", "w:gz") as archive:
        for name, part in (("nli_train.tsv", pairs), ("nli_valid.tsv", pairs[:5])):
            write_nli_pairs(part, tmp_path / name, tmp_path / "unused.jsonl")
            archive.add(tmp_path / name, f"InferConvAI/{name}")
    assert "pairs = 5\n" in train("--train_dataset", tmp_path / "pairs.tar.gz", "--eval_dataset=", folder="tar").out

    unlabelled = json.dumps({"sentence1": "a", "sentence2": "b", "gold_label": "-"}) + "\n"
    (tmp_path / "pairs.jsonl.gz").write_bytes(gzip.compress((unlabelled * 2 + pairs_file.read_text()).encode()))
    outcome = train("--train_dataset", tmp_path / "pairs.jsonl.gz", "--eval_dataset=", folder="gz")
    assert (outcome.status, outcome.out) == (0, "")
    assert "skipped 2 rows" in outcome.err
    torch.testing.assert_close(weights("gz"), weights("tar"), rtol=0, atol=0)


def test_without_datasets_it_uses_inferconvai_or_says_how_to_make_it(train, pairs_file, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGENTAIL_DATA", str(tmp_path / "data"))
    missing = train("--train_dataset=", "--eval_dataset=")
    assert missing.status == 2
    assert "dialogentail synthesize" in missing.err

    lines = pairs_file.read_text().splitlines(keepends=True)
    for split, part in (("train", lines[:40]), ("validation", lines[40:])):
        path = tmp_path / "data" / INFERCONVAI[split]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(part))
    found = train("--train_dataset=", "--eval_dataset=")
    assert "InferConvAI train: 40 pairs" in found.err
    assert "pairs = 9\n" in found.out


@pytest.mark.parametrize("flag", ["--train_dataset", "--eval_dataset"])
def test_a_bad_label_names_its_line_before_training(train, pairs_file, tmp_path, flag):
    bad = tmp_path / "bad.jsonl"
    bad.write_text(pairs_file.read_text() + '{"sentence1": "a", "sentence2": "b", "gold_label": "maybe"}\n')
    outcome = train(flag, bad)
    assert outcome.status == 2
    assert f"{bad}:50: 'maybe' is not a label" in outcome.err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--learning_rate", "nan"], "a number above 0"),
        (["--num_train_epochs", "0"], "a number above 0"),
        (["--warmup_proportion", "10"], "from 0 to 1"),
        (["--seed", 2**64], "below 2**64"),
        (["--gradient_accumulation_steps", 9], "8 pairs cannot be cut into 9 parts"),
        (["--max_seq_length", 3], "no room for text"),
        (["--learning_rate", 1e30, "--max_steps", 9], "--learning_rate"),
        (["--train_dataset", "empty.tsv"], "empty.tsv: holds no labelled pairs"),
        (["--output_dir", "empty.tsv"], "is a file"),
        (["--do_eval"], "would be random"),
        (["--do_eval", "--model="], "no model to evaluate"),
    ],
)
def test_bad_usage_is_explained_and_leaves_no_model(train, tmp_path, monkeypatch, more, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.tsv").write_text("sentence1\tsentence2\tgold_label\n")
    outcome = train(*more)
    assert outcome.status == 2
    assert message in outcome.err
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize("validation", [[], ["--eval_dataset="]], ids=["validated", "not validated"])
def test_a_model_that_neglects_a_label_is_warned_of(train, validation):
    assert "all but never predicts" in train("--max_steps=1", "--learning_rate=1e-9", *validation).err
    assert "never predicts" not in train("--max_steps=60", "--class_weights", "--overwrite", *validation).err
