import io
import json
import os
import pickle
import shutil
import tarfile

import numpy as np
import pytest
import torch

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.io.archive import unpacked
from dialogentail.models.allennlp.archive import archive_identity
from dialogentail.models.allennlp.esim import EsimClassifier

VERSIONS = ["0.8", "2.10"]


def recorded(oracles, version):
    """The pairs, and AllenNLP's probabilities for them in our label order."""
    pairs = json.loads((oracles / f"esim_{version}/expected.json").read_bytes())["pairs"]
    expected = [[pair["reset_each_pair"]["probs"][label] for label in LABELS] for pair in pairs]
    return [([pair["premise"]], pair["hypothesis"]) for pair in pairs], np.array(expected)


def assert_matches(oracles, version, *arguments):
    pairs, expected = recorded(oracles, version)
    np.testing.assert_allclose(EsimClassifier(*arguments).predict(pairs), expected, atol=1e-5, rtol=0)


def members_of(archive):
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def pack(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return path


def with_model(members, change):
    config = json.loads(members["config.json"])
    change(config["model"])
    return members | {"config.json": json.dumps(config).encode()}


def saved(value):
    torch.save(value, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def members(oracles):
    return members_of(oracles / "esim_0.8/model.tar.gz")


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("batch_size", [1, 3, 20])
def test_probabilities_match_allennlp_whatever_the_batch(oracles, version, batch_size):
    pairs, expected = recorded(oracles, version)
    model = EsimClassifier(oracles / f"esim_{version}/model.tar.gz")
    for batch in np.array_split(np.random.default_rng(batch_size).permutation(20), 20 // batch_size):
        np.testing.assert_allclose(model.predict([pairs[index] for index in batch]), expected[batch], atol=1e-5, rtol=0)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_unpacked_folder_and_that_folder_packed_again_load(oracles, version, tmp_path):
    shutil.copytree(oracles / "elmo_tiny", tmp_path / "elmo_tiny")
    with tarfile.open(oracles / f"esim_{version}/model.tar.gz") as tar:
        tar.extractall(tmp_path / "model", filter="data")
    assert_matches(oracles, version, tmp_path / "model")
    assert_matches(oracles, version, shutil.make_archive(tmp_path / "again", "gztar", tmp_path, "./model"))


@pytest.mark.parametrize("named", ["/home/trainer/elmo/tiny.json", "C:\\elmo\\tiny.json"])
@pytest.mark.parametrize("place", ["runs/first", "runs"])
def test_elmo_options_are_found_beside_the_archive_or_above_it(oracles, tmp_path, named, place):
    members = with_model(
        members_of(oracles / "esim_2.10/model.tar.gz"),
        lambda model: model["text_field_embedder"]["token_embedders"]["elmo"].update(options_file=named),
    )
    archive = pack(tmp_path / "runs/first/model.tar.gz", members)
    with pytest.raises(InputError, match=r"does not hold its ELMo options.*--elmo_options"):
        EsimClassifier(archive)
    shutil.copyfile(oracles / "elmo_tiny/options.json", tmp_path / place / "tiny.json")
    assert_matches(oracles, "2.10", archive)


def test_elmo_options_can_be_named_and_count_in_the_identity(oracles, tmp_path):
    archive = shutil.copyfile(oracles / "esim_2.10/model.tar.gz", tmp_path / "model.tar.gz")
    options = shutil.copyfile(oracles / "elmo_tiny/options.json", tmp_path / "mine.json")
    assert_matches(oracles, "2.10", archive, options)
    before = archive_identity(archive, options)
    options.write_text(options.read_text().replace("0.9", "0.8"))
    assert archive_identity(archive, options) != before
    with pytest.raises(InputError, match="ELMo options"):
        EsimClassifier(archive, oracles / "elmo_fixture/options.json")


def test_turns_are_joined_and_the_oldest_go_first(oracles):
    model = EsimClassifier(oracles / "esim_0.8/model.tar.gz")
    recent = ["tea is good ."] * 128
    histories = [["hi there", "i like dogs ."], ["hi there i like dogs ."], recent, ["long ago"] * 1000 + recent, []]
    probabilities, cuts = model.predict_with_cuts([(turns, "ok") for turns in histories] + [(["hi"], " ")])
    np.testing.assert_array_equal(probabilities[0], probabilities[1])
    np.testing.assert_array_equal(probabilities[2], probabilities[3])
    assert np.isnan(probabilities).all(axis=1).tolist() == [False] * 4 + [True] * 2
    assert cuts == [False, False, False, True, False, False]
    assert model.predict([]).shape == (0, 3)


@pytest.mark.parametrize("name", ["config.json", "weights.th", "vocabulary/labels.txt"])
def test_a_missing_member_is_named(members, tmp_path, name):
    del members[name]
    with pytest.raises(InputError, match=f"model.tar.gz: holds no {name}"):
        EsimClassifier(pack(tmp_path / "model.tar.gz", members))


@pytest.mark.parametrize("kept", [0, 10, 50_000, -4])
def test_a_cut_off_archive_is_named(oracles, tmp_path, kept):
    (tmp_path / "model.tar.gz").write_bytes((oracles / "esim_0.8/model.tar.gz").read_bytes()[:kept])
    with pytest.raises(InputError, match=r"model\.tar\.gz: cut off"):
        EsimClassifier(tmp_path / "model.tar.gz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.update(type="bimpm", matcher={}), "model.type is 'bimpm', but only 'esim'"),
        (lambda model: model["encoder"].update(type="gru"), "model.encoder.type is 'gru'"),
        (lambda model: model["encoder"].update(stateful=True), "model.encoder.stateful is not supported"),
        (lambda model: model["encoder"].update(num_layers=2), "weight_ih_l1 is absent here"),
        (lambda model: model["similarity_function"].update(scale_output=True), "scale_output is not supported"),
    ],
)
def test_another_model_is_refused(members, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        EsimClassifier(pack(tmp_path / "model.tar.gz", with_model(members, change)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("dialogentail.json", b'{"format_version": 2}', "format 2.*Upgrade"),
        ("config.json", b'{"model": ', r"model\.tar\.gz/config\.json"),
        ("config.json", b"[]", "should be an object"),
        ("config.json", b'{"model_type": "bert"}', "--bert_dir"),
        ("vocabulary/labels.txt", b"yes\nno\nmaybe\n", "the labels are"),
        ("weights.th", b"", "weights.th: is damaged"),
        ("weights.th", saved([1, 2]), "weights.th: is damaged"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_spoilt_member_is_named(members, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        EsimClassifier(pack(tmp_path / "model.tar.gz", members | {name: content}))


@pytest.mark.parametrize("serialize", [saved, pickle.dumps])
def test_pickled_code_is_never_run(members, tmp_path, serialize):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="pickled code is never run"):
        EsimClassifier(pack(tmp_path / "model.tar.gz", members | {"weights.th": serialize({"w": MakesFolder()})}))
    assert not (tmp_path / "ran").exists()


def test_no_member_is_written_under_its_own_name_and_no_link_is_followed(tmp_path):
    (tmp_path / "private").write_text("private")
    with tarfile.open(tmp_path / "odd.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo(str(tmp_path / "absolute")))
        tar.addfile(tarfile.TarInfo(f"../../../..{tmp_path}/climbing"))
        link = tarfile.TarInfo("config.json")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
        tar.addfile(link)
    with unpacked(tmp_path / "odd.tar", lambda name: True) as files:
        assert [file.name for file in files.values()] == ["0", "1"]
        assert sorted(file.name for file in tmp_path.iterdir()) == ["odd.tar", "private"]
    assert not any(file.exists() for file in files.values())


def test_an_archive_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("dialogentail.io.archive.MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        EsimClassifier(pack(tmp_path / "model.tar.gz", {"weights.th": bytes(100_001)}))
