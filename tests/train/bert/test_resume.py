import itertools
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dialogentail.cli import main
from dialogentail.train.bert.loop import Learner
from dialogentail.train.runs import RunFolder

LONG = ["--max_steps=30", "--class_weights=0.5", "--gradient_accumulation_steps=2"]


def results(folder):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    record = json.loads(files.pop("training.json"))
    return files, record["recipe"], record["steps"]


@pytest.fixture(scope="module")
def unbroken(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert main(["train", "bert", *flags, *LONG, "--output_dir", str(folder)]) == 0
    return results(folder)


@pytest.fixture
def interrupted(train, monkeypatch):
    """Train until the `call`-th call of a function, counted from 0."""

    def run(owner, name, call, *more):
        function, calls = getattr(owner, name), itertools.count()

        def failing(*args):
            if next(calls) == call:
                raise KeyboardInterrupt
            return function(*args)

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, failing)
            patch.setattr("dialogentail.train.bert.run.write_log", lambda *_: None)  # a plot at every step is slow
            assert train(*LONG, *more).status == 130

    return run


def test_a_killed_process_resumes_to_the_same_bytes(train, flags, unbroken, tmp_path):
    folder = tmp_path / "model"
    command = [sys.executable, "-m", "dialogentail.huggingface", *flags, *LONG, "--save_seconds=0"]
    with subprocess.Popen([*command, "--output_dir", folder]) as process:
        while process.poll() is None and not (folder / "unfinished_run" / "training_curve.png").exists():
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "from step 0" not in train(*LONG, "--resume").err
    assert results(folder) == unbroken


@pytest.mark.parametrize("step", [7, 17], ids=["between epochs", "within a later epoch"])
def test_a_run_resumes_from_its_last_checkpoint(train, interrupted, unbroken, tmp_path, step):
    interrupted(Learner, "step", step, "--save_seconds=0")
    assert f"from step {step} to 30" in train(*LONG, "--resume").err
    assert results(tmp_path / "model") == unbroken


def test_a_run_stopped_while_it_moves_the_model_into_place_resumes(train, interrupted, unbroken, tmp_path):
    interrupted(Path, "replace", 5)
    assert (tmp_path / "model" / "eval_results.txt").exists() or (tmp_path / "model" / "model.safetensors").exists()
    assert not (tmp_path / "model" / "config.json").exists()
    assert train(*LONG, "--resume").status == 0
    assert results(tmp_path / "model") == unbroken


def test_an_old_model_survives_until_the_run_that_overwrites_it_ends(train, interrupted, unbroken, tmp_path):
    folder = tmp_path / "model"
    train()
    old = (folder / "model.safetensors").read_bytes()
    for refused in (train(), train(*LONG, "--resume")):
        assert refused.status == 2
        assert "already holds a model" in refused.err
    (folder / "pytorch_model.bin").write_text("stale")
    (folder / "notes.txt").write_text("mine")

    interrupted(Learner, "step", 3, "--overwrite")
    assert (folder / "model.safetensors").read_bytes() == old
    assert train(*LONG, "--resume").status == 0
    (folder / "notes.txt").unlink()
    assert results(folder) == unbroken


def test_resume_starts_a_new_run_and_leaves_a_finished_one(train):
    first, second = train("--resume"), train("--resume")
    assert "from step 0" in first.err
    assert "already finished" in second.err
    assert "Training" not in second.err
    assert (second.status, second.out) == (0, first.out)


def test_an_unfinished_run_is_neither_lost_nor_mixed_with_another(train, interrupted, pairs_file, tmp_path):
    interrupted(Learner, "step", 2, "--save_seconds=0")
    edited = tmp_path / "edited.jsonl"
    edited.write_text(pairs_file.read_text().replace("neutral", "entailment", 1))
    for more, message in (
        ([], "Add --resume"),
        (["--do_eval"], "unfinished run"),
        (["--resume", "--seed", 1], "seed 42, not 1"),
        (["--resume", "--train_dataset", edited], "training_data"),
    ):
        outcome = train(*LONG, *more)
        assert outcome.status == 2
        assert message in outcome.err
    assert "from step 0" in train("--overwrite").err


def test_a_folder_takes_one_run_at_a_time(train, tmp_path):
    with RunFolder(tmp_path / "model").locked():
        refused = train()
    assert (refused.status, "in use by another run" in refused.err) == (2, True)
    assert train().status == 0


def test_a_model_is_not_trained_onto_itself_and_a_newer_record_is_refused(train, tmp_path):
    folder = tmp_path / "model"
    train()
    assert "is the model to train from" in train("--model", folder, "--overwrite").err
    (folder / "training.json").write_text('{"format_version": 2}')
    assert "Upgrade dialogentail" in train("--do_eval").err
