"""However a batch is divided, the step is the same. Dropout is off, since its draws follow the division."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch


@pytest.fixture
def same_run(encoder_without_dropout):
    return [f"--model={encoder_without_dropout}", "--max_steps=9", "--class_weights", "--json"]


def test_accumulation_gives_the_whole_batch_s_step(train, weights, same_run):
    train(*same_run, folder="whole")
    train(*same_run, "--gradient_accumulation_steps=3", folder="parts")
    torch.testing.assert_close(weights("parts"), weights("whole"), rtol=0, atol=3e-4)


def test_two_processes_under_torchrun_train_the_model_that_one_does(train, weights, flags, same_run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1", f"--master_port={port}"]
    command = ["-m", "dialogentail.huggingface", *flags, *same_run, "--gradient_accumulation_steps=2"]
    two = subprocess.run(
        [sys.executable, *torchrun, *command, "--output_dir", tmp_path / "two"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert two.returncode == 0, two.stderr
    assert two.stderr.count("Training on 2 x cpu") == 1

    one = json.loads(train(*same_run, folder="one").out)
    torch.testing.assert_close(weights("two"), weights("one"), rtol=0, atol=3e-4)
    assert json.loads(two.stdout)["loss"] == pytest.approx(one["loss"], abs=1e-4)
    assert json.loads(two.stdout)["confusion"] == one["confusion"]
