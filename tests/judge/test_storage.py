import copy
import json
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import dialogentail
from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import METRICS, create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge.differences import add_differences, differences
from dialogentail.models.judge.folder import JUDGE, SMALL_JUDGE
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
        (lambda folder: describe(folder, format_version=4), "format 4.*Upgrade"),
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
def test_a_judge_with_damaged_heads_is_refused(tmp_path, spoil, file):
    folder = shutil.copytree(JUDGE, tmp_path / "judge")
    spoil(folder / file)
    with pytest.raises(dialogentail.InputError, match=f"{file}: cannot be loaded"):
        dialogentail.score("hi", "hello", coherence_model=folder)


def name_features(folder, **heads):
    describe(folder, features=json.loads((folder / "judge.json").read_text())["features"] | heads)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: name_features(folder, loop=["rhyme"]), "features that this version lacks: rhyme.*Upgrade"),
        (lambda folder: name_features(folder, loop="loop"), "does not describe a judge"),
        (lambda folder: name_features(folder, rhyme=["loop"]), "does not fit the judge's heads"),
        pytest.param(lambda folder: name_features(folder, loop=["size"]), "8 features .* 13", marks=pytest.mark.hub),
        (lambda folder: shutil.rmtree(folder / "multilingual"), "multilingual: is not a folder with a judge.json"),
        (lambda folder: describe(folder / "multilingual", languages=[]), "names no languages"),
    ],
)
def test_a_description_that_does_not_fit_its_judge_is_refused(tmp_path, spoil, message):
    spoil(folder := shutil.copytree(JUDGE, tmp_path / "judge"))
    with pytest.raises(dialogentail.InputError, match=message):
        dialogentail.score("hi", "hello", coherence_model=folder)


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """What record_format_2.py wrote with release 07edd40, whose folders name their encoder by a relative path."""
    with tarfile.open(Path(__file__).with_name("format_2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def judge_in(folder):
    return create_metric("coherence", MetricOptions(coherence_model=str(folder)))


@pytest.mark.parametrize("name", ["open", pytest.param("stacked", marks=pytest.mark.hub)])
def test_a_folder_of_format_2_keeps_its_numbers_reasons_and_quotes(recorded, name):
    rows = judge_in(name).score([Example(tuple(map(Turn, history)), reply) for *history, reply in recorded["chats"]])
    assert rows == [row | {"coherence": pytest.approx(row["coherence"], abs=1e-4)} for row in recorded["rows"][name]]


def test_a_signature_holds_the_weights_that_a_judge_builds_on(recorded, tiny_judge):
    before = {name: judge_in(name).settings for name in ("open", "stacked")}
    assert before["stacked"]["base"] == f"{before['open']['base']}+{judge_in(SMALL_JUDGE).settings['judge']}"
    assert judge_in(Path("open").rename("renamed")).settings == before["open"]
    add_to = Path("encoder/config.json")
    add_to.write_text(add_to.read_text() + "\n")
    after = judge_in("renamed").settings
    assert (after["judge"], after["base"] != before["open"]["base"]) == (before["open"]["judge"], True)
    assert [list(judge_in(folder).settings) for folder in (JUDGE, SMALL_JUDGE, tiny_judge)] == [
        ["judge"],
        ["judge"],
        ["judge", "base"],
    ]


def test_only_a_folder_that_stands_on_non_commercial_weights_has_terms(recorded):
    terms = [judge_in(folder).terms for folder in (JUDGE, "open", "stacked", SMALL_JUDGE)]
    assert terms == [None, None, "non-commercial use only", "non-commercial use only"]


def test_a_folder_signs_with_the_revision_of_its_format(recorded, tiny_judge):
    def signature(name, folder=None):
        options = MetricOptions(coherence_model=folder and str(folder))
        return Scorer([METRICS[name]], options, cache=False).signatures[name]

    assert signature("coherence").startswith("coherence|revision:3|judge:")
    assert signature("coherence", "open").startswith("coherence|revision:2|judge:")
    assert signature("coherence", tiny_judge).startswith("coherence|judge:")
    for shipped in ("coherence_v1", "coherence_open"):
        assert signature(shipped, tiny_judge) == signature(shipped)
