import copy
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import dialogentail
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge.differences import add_differences, differences
from dialogentail.models.judge.folder import OPEN_JUDGE
from dialogentail.scores.scorer import Scorer


def test_differences_restore_a_tuned_network_to_within_their_rounding():
    torch.manual_seed(0)
    base = nn.Sequential(nn.Embedding(10, 256), nn.Linear(256, 256), nn.Linear(256, 2))
    tuned = copy.deepcopy(base)
    for parameter in tuned[1:].parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)

    packed = differences(tuned, base)
    add_differences(base, packed)

    assert sorted(packed) == ["1.bias.delta", "1.weight.scale", "1.weight.steps", "2.bias.delta", "2.weight.delta"]
    torch.testing.assert_close(base.state_dict(), tuned.state_dict(), atol=2e-4, rtol=0)


def test_a_low_rank_difference_is_up_times_down():
    layer = nn.Linear(2, 2, bias=False)
    nn.init.ones_(layer.weight)
    add_differences(layer, {"weight.up": torch.tensor([[1.0], [2.0]]), "weight.down": torch.tensor([[3.0, 4.0]])})
    assert layer.weight.tolist() == [[4, 5], [7, 9]]


def describe(folder, **changes):
    path = folder / "judge.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def add_tensor(folder, name):
    path = folder / "member0.safetensors"
    save_file({**{key: value.clone() for key, value in load_file(path).items()}, name: torch.zeros(3)}, path)


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: describe(folder, format_version=3), "format 3.*Upgrade"),
        (lambda folder: describe(folder, format_version=2), "judge.json: does not describe a judge"),
        (lambda folder: describe(folder, bases=[]), "judge.json: does not describe a judge"),
        (lambda folder: describe(folder, bases=[{"source": 1}]), "does not describe a judge"),
        (lambda folder: describe(folder, bases=[{"source": "a/b", "layers": -1}]), "does not describe a judge"),
        (lambda folder: (folder / "judge.json").unlink(), "is not a folder with a judge.json"),
        (lambda folder: (folder / "member0.safetensors").unlink(), "member0.safetensors: cannot be loaded"),
        (lambda folder: cut_in_half(folder / "member0.safetensors"), "member0.safetensors: cannot be loaded"),
        (lambda folder: add_tensor(folder, "elsewhere.delta"), "has no elsewhere"),
        (lambda folder: add_tensor(folder, "head.bias.up"), "head.bias is stored as up"),
    ],
)
def test_a_damaged_or_newer_judge_is_refused(tiny_judge, spoil, message):
    spoil(tiny_judge)
    with pytest.raises(dialogentail.InputError, match=message):
        dialogentail.score("hi", "hello", metrics="coherence", coherence_model=tiny_judge)


def drop_a_tensor(path):
    save_file({name: tensor.clone() for name, tensor in list(load_file(path).items())[1:]}, path)


@pytest.mark.parametrize("file", ["detectors.safetensors", "quality.safetensors"])
@pytest.mark.parametrize("spoil", [Path.unlink, cut_in_half, drop_a_tensor])
def test_a_damaged_judge_of_format_2_is_refused(tmp_path, spoil, file):
    folder = shutil.copytree(OPEN_JUDGE, tmp_path / "judge")
    spoil(folder / file)
    with pytest.raises(dialogentail.InputError, match=f"{file}: cannot be loaded"):
        dialogentail.score("hi", "hello", coherence_model=folder)


def test_a_folder_signs_with_the_revision_of_its_format(tiny_judge):
    def signature(name, **options):
        return Scorer([METRICS[name]], MetricOptions(**options), cache=False).signatures[name]

    assert signature("coherence").startswith("coherence|revision:2|judge:coherence_v2@")
    assert signature("coherence", coherence_model=str(tiny_judge)).startswith("coherence|judge:judge@")
    assert signature("coherence_v1", coherence_model=str(tiny_judge)).startswith("coherence|judge:coherence@")
    with pytest.raises(dialogentail.InputError, match="cannot give the scores of revision 1"):
        METRICS["coherence"].at_revision(1).build(MetricOptions(coherence_model=str(OPEN_JUDGE)))
