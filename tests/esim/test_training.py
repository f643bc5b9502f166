import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from dialogentail.models.allennlp.esim import EsimClassifier
from dialogentail.train.esim.loop import Learner
from dialogentail.train.runs import RunFolder

SCRIPT = Path(__file__).resolve().parents[2] / "training" / "allennlp.sh"


@pytest.fixture
def train(cli, workbench, tmp_path):
    def run(*flags, embedding="glove", into="run", **overrides):
        return cli("train", "esim", "-s", tmp_path / into, *workbench.flags(embedding, **overrides), *flags)

    return run


def weights_in(archive):
    with tarfile.open(archive) as tar:
        return torch.load(tar.extractfile("weights.th"))


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def test_it_learns_and_the_archive_gives_each_label_its_name(train, workbench, tmp_path):
    outcome = train(trainer__num_epochs=5, test_data_path="valid.jsonl", evaluate_on_test=True)
    metrics = json.loads((tmp_path / "run/metrics.json").read_bytes())
    assert json.loads(outcome.out) == metrics
    assert (metrics["best_validation_accuracy"], metrics["best_validation_majority_accuracy"]) == (1, 0.5)
    assert metrics["test_loss"] == pytest.approx(metrics["best_validation_loss"])
    assert (tmp_path / "run/vocabulary/labels.txt").read_text() == "contradiction\nneutral\nentailment\n"
    assert EsimClassifier(tmp_path / "run").predict(workbench.probes).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("version", ["0.8", "2.10"])
def test_real_configs_give_a_self_contained_archive_laid_out_as_allennlp_08_does(
    cli, oracles, tmp_path, monkeypatch, version
):
    with tarfile.open(oracles / f"esim_{version}/model.tar.gz") as tar:
        tar.extract("config.json", tmp_path, filter="data")
    with monkeypatch.context() as patch:
        patch.chdir(oracles)
        outcome = cli(
            "train", "esim", "-c", tmp_path / "config.json", "-s", tmp_path / "run", "-o", "{trainer: {num_epochs: 1}}"
        )
    assert "skipped 2 rows" in outcome.err

    ours, theirs = tmp_path / "run/model.tar.gz", oracles / "esim_0.8/model.tar.gz"
    with tarfile.open(ours) as our_tar, tarfile.open(theirs) as their_tar:
        assert set(our_tar.getnames()) - {"dialogentail.json"} == set(their_tar.getnames()) - {"vocabulary"}
        our_config, their_config = (json.load(tar.extractfile("config.json")) for tar in (our_tar, their_tar))
        assert not our_tar.extractfile("weights.th").read().startswith(b"PK"), "torch 1.1 cannot read the zip format"
    assert our_config["iterator"] == their_config["iterator"]
    assert our_config["model"].keys() == their_config["model"].keys()
    assert our_config["model"]["initializer"] == their_config["model"]["initializer"]
    our_weights, their_weights = weights_in(ours), weights_in(theirs)
    assert {name: each.shape for name, each in our_weights.items()} == {
        name: each.shape for name, each in their_weights.items()
    }
    assert all(torch.equal(our_weights[name], their_weights[name]) for name in our_weights if "_elmo_lstm" in name)
    assert EsimClassifier(ours).predict([(["i like dogs ."], "me too")]).sum() == pytest.approx(1)


def test_elmo_can_be_tuned_projected_and_joined_with_word_vectors(train, workbench, tmp_path):
    embedders = "model.text_field_embedder.token_embedders"
    overrides = {
        f"{embedders}.elmo": {"requires_grad": True, "projection_dim": 5},
        f"{embedders}.tokens": {
            "embedding_dim": 8,
            "pretrained_file": "vectors.txt",
            "trainable": False,
            "projection_dim": 3,
        },
        "dataset_reader.token_indexers.tokens": {"type": "single_id"},
    }
    assert train(embedding="elmo", **overrides).status == 0
    first, second = (torch.load(tmp_path / f"run/model_state_epoch_{epoch}.th") for epoch in (0, 1))
    unchanged = [name for name in first if torch.equal(first[name], second[name])]
    assert unchanged == ["_text_field_embedder.token_embedder_tokens.weight"]
    word, *vector = (workbench.folder / "vectors.txt").read_text().splitlines()[0].split()
    row = 1 + (tmp_path / "run/vocabulary/tokens.txt").read_text().splitlines().index(word)
    np.testing.assert_allclose(first[unchanged[0]][row], np.array(vector, dtype=float), atol=1e-6)
    assert EsimClassifier(tmp_path / "run").predict(workbench.probes).shape == (3, 3)


@pytest.fixture
def faint_cue(tmp_path):
    """As in synthesized pairs, the replies likeliest to be true turns are still neutral more often than not."""
    counts = {("yes", "entailment"): 8, ("yes", "neutral"): 16, ("maybe", "neutral"): 16, ("never", "contradiction"): 8}
    lines = (
        (json.dumps({"sentence1": "i like tea", "sentence2": cue, "gold_label": label}) + "\n") * count
        for (cue, label), count in counts.items()
    )
    (path := tmp_path / "faint.jsonl").write_text("".join(lines))
    steady = {"num_epochs": 30, "patience": None, "learning_rate_scheduler": None}
    data = {"train_data_path": str(path), "validation_data_path": str(path)}
    return {**data, "iterator__batch_size": 48, "trainer": steady}


def test_the_cpu_config_says_entailment_where_an_unweighted_model_is_warned_of(train, faint_cue):
    unweighted = train(into="unweighted", trainer__class_weights=0, trainer__validation_metric="-loss", **faint_cue)
    assert "never predicts entailment: it does for 0 of 48 pairs, and 8 have that label" in unweighted.err

    weighted = train(**faint_cue)
    assert "never predicts" not in weighted.err
    assert json.loads(weighted.out)["best_validation_confusion"] == [[8, 0, 0], [16, 16, 0], [0, 0, 8]]


def test_a_run_without_validation_pairs_is_warned_too(train, faint_cue):
    outcome = train(trainer__class_weights=0, **faint_cue | {"validation_data_path": None})
    assert "never predicts entailment" in outcome.err


def test_initializers_apply(train, tmp_path):
    train(trainer__optimizer={"type": "sgd", "lr": 0}, trainer__num_epochs=1)
    weights = weights_in(tmp_path / "run/model.tar.gz")
    assert weights["_encoder._module.bias_hh_l0"].tolist() == [0] * 8 + [1] * 8 + [0] * 16
    recurrent = weights["_encoder._module.weight_hh_l0_reverse"]
    np.testing.assert_allclose(recurrent.T @ recurrent, np.eye(8), atol=1e-5)


def test_gradients_are_clipped(train, tmp_path):
    train(trainer__optimizer={"type": "sgd", "lr": 1}, trainer__grad_norm=0.01, iterator__batch_size=96)
    first, second = (torch.load(tmp_path / f"run/model_state_epoch_{epoch}.th") for epoch in (0, 1))
    assert torch.cat([(first[name] - second[name]).flatten() for name in first]).norm() == pytest.approx(0.01, rel=1e-2)


def test_a_plateau_halves_the_rate_then_stops_and_the_best_epoch_is_kept(train, tmp_path):
    # At this rate the weights move, but no label does.
    outcome = train(
        trainer={
            "num_epochs": 9,
            "patience": 3,
            "optimizer.lr": 1e-6,
            "learning_rate_scheduler.patience": 0,
            "num_serialized_models_to_keep": -1,
        }
    )
    assert "Stopping early" in outcome.err
    epochs = [json.loads(file.read_bytes()) for file in sorted(tmp_path.glob("run/metrics_epoch_*.json"))]
    assert [epoch["learning_rate"] for epoch in epochs] == [1e-6, 1e-6, 5e-7, 2.5e-7]
    archived = weights_in(tmp_path / "run/model.tar.gz")
    assert same_weights(archived, torch.load(tmp_path / "run/model_state_epoch_0.th"))
    assert not same_weights(archived, torch.load(tmp_path / "run/model_state_epoch_3.th"))


@pytest.mark.parametrize(("interval", "place"), [(600, "epoch 1, batch 0"), (0, "epoch 1, batch 3")])
def test_an_interrupted_run_recovers_to_the_same_weights(train, tmp_path, monkeypatch, interval, place):
    settings = {"trainer": {"num_epochs": 3, "model_save_interval": interval, "validation_metric": "-loss"}}
    whole = json.loads(train(into="whole", **settings).out)
    steps, step = iter(range(9)), Learner.step

    def step_until_interrupted(*arguments):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "step", step_until_interrupted)
        assert train(**settings).status == 130
    assert not (tmp_path / "run/model.tar.gz").exists()
    assert "has model.dropout 0.1, not 0.2" in train("--recover", model__dropout=0.2, **settings).err

    outcome = train("--recover", **settings)
    assert f"Recovering at {place}" in outcome.err
    assert json.loads(outcome.out) | {"training_duration": 0} == whole | {"training_duration": 0}
    assert same_weights(weights_in(tmp_path / "run/model.tar.gz"), weights_in(tmp_path / "whole/model.tar.gz"))
    assert sorted(file.name for file in tmp_path.glob("run/model_state_*")) == [
        "model_state_epoch_1.th",
        "model_state_epoch_2.th",
    ]


def test_an_earlier_run_gives_way_only_to_overwrite_with_good_input(train, tmp_path):
    train()
    archive, notes = tmp_path / "run/model.tar.gz", tmp_path / "run/notes.txt"
    before = archive.read_bytes()
    notes.write_text("mine")
    (tmp_path / "bad.jsonl").write_text('{"sentence1": "a", "sentence2": "b", "gold_label": "maybe"}\n')
    assert "--overwrite" in train().err
    assert "bad.jsonl:1: 'maybe' is not a label" in train("--overwrite", "--train_dataset", tmp_path / "bad.jsonl").err
    with RunFolder(tmp_path / "run").locked():
        assert "in use by another run" in train("--overwrite").err
    assert archive.read_bytes() == before

    assert train("--overwrite", trainer__num_epochs=1).status == 0
    assert not (tmp_path / "run/metrics_epoch_1.json").exists()
    assert notes.read_text() == "mine"
    (tmp_path / "run/training_state.th").unlink()
    assert "no training_state.th to go on from" in train("--recover").err


def test_recover_leaves_another_programs_folder_alone(train, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/config.json").write_text("theirs")
    assert train("--recover").status == 2
    assert (tmp_path / "run/config.json").read_text() == "theirs"


def test_a_missing_gpu_is_a_notice(train):
    outcome = train(trainer={"cuda_device": 99, "num_epochs": 1})
    assert outcome.status == 0
    assert "cuda_device 99, which is not here" in outcome.err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"trainer.optimizer.parameter_groups": []}, "parameter_groups"),
        ({"trainer.optimizer.lr": 1e30}, "diverged"),
        ({"model.initializer.0.1.scale": 2}, "xavier_uniform cannot set"),
        ({"model.encoder.input_size": 9}, "input_size is 9, but the token embedders give 8"),
        (
            {"model.text_field_embedder.token_embedders.tokens.embedding_dim": 9, "model.encoder.input_size": 9},
            "vectors of 8 values",
        ),
        ({"validation_data_path": "nowhere.jsonl"}, "nowhere.jsonl: no such file, named by validation_data_path"),
    ],
)
def test_a_run_that_cannot_work_gets_a_plain_message(train, tmp_path, overrides, message):
    outcome = train(**overrides)
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "run/model.tar.gz").exists()


def test_the_script_runs_from_any_folder_with_a_trailing_overwrite(workbench, tmp_path):
    (tmp_path / "my run").mkdir()
    (tmp_path / "my run/model.tar.gz").write_text("old")
    command = [SCRIPT, *workbench.flags("elmo", trainer__num_epochs=1), "--serialization-output", "my run", "-w"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHON": sys.executable}, check=True, capture_output=True)
    assert EsimClassifier(tmp_path / "my run/model.tar.gz").predict(workbench.probes).shape == (3, 3)
