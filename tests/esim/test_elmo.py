import json
import shutil

import numpy as np
import pytest

from dialogentail.errors import InputError
from dialogentail.models.allennlp.config import read_elmo_options
from dialogentail.models.allennlp.elmo import CharacterEncoder, ElmoEmbedder, character_ids, load_bilm


@pytest.fixture(params=["elmo_tiny", "elmo_fixture"])
def recorded(request, oracles):
    folder = oracles / request.param
    return folder, json.loads((folder / "expected.json").read_bytes())["sentences"]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=0)


def test_character_ids_are_allennlps(recorded):
    for sentence in recorded[1]:
        assert [character_ids(token) for token in sentence["tokens"]] == sentence["char_ids"]


def test_every_layer_matches_allennlp_alone_and_in_a_batch(recorded):
    folder, sentences = recorded
    bilm = load_bilm(read_elmo_options(folder / "options.json"), folder / "weights.hdf5")
    for sentence in sentences:
        assert_close(bilm([sentence["tokens"]]).layers, sentence["token_vectors"])
    together = bilm([sentence["tokens"] for sentence in sentences]).layers
    assert_close(together, np.concatenate([sentence["token_vectors"] for sentence in sentences], axis=1))


def test_a_carried_state_matches_allennlp_without_resets(recorded):
    folder, sentences = recorded
    bilm, state = load_bilm(read_elmo_options(folder / "options.json"), folder / "weights.hdf5"), None
    for sentence in sentences:
        layers, state = bilm([sentence["tokens"]], state)
        assert_close(layers.mean(dim=1), sentence["layer_means_no_reset"])


def test_embedder_averages_the_layers(recorded):
    folder, sentences = recorded
    embedder, texts = ElmoEmbedder(folder), [sentence["text"] for sentence in sentences]
    for sentence, mean, words in zip(
        sentences, embedder.embed_sentences(texts), embedder.embed_words(texts), strict=True
    ):
        assert_close(mean, np.mean(sentence["layer_means"], axis=0))
        assert_close(words, np.mean(sentence["token_vectors"], axis=0))


def test_a_text_without_words_has_no_vector(random_elmo):
    embedder = ElmoEmbedder(random_elmo)
    assert [vector is None for vector in embedder.embed_sentences(["", "hi \ud83d", " \n"])] == [True, False, True]
    assert [vectors.shape for vectors in embedder.embed_words(["", "hi there"])] == [(0, 8), (2, 8)]
    assert embedder.embed_sentences([]) == []


def test_each_distinct_word_is_encoded_once(random_elmo, monkeypatch):
    encoded, encode = [], CharacterEncoder._encode
    monkeypatch.setattr(CharacterEncoder, "_encode", lambda self, words: encoded.extend(words) or encode(self, words))
    embedder = ElmoEmbedder(random_elmo)
    embedder.embed_sentences(["a b a", "b c"])
    embedder.embed_words(["c d a"])
    assert sorted(encoded) == ["</S>", "<S>", "a", "b", "c", "d"]


def cut_in_half(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: cut_in_half(folder / "weights.hdf5"), r"weights\.hdf5: cut off"),
        (lambda folder: cut_in_half(folder / "options.json"), r"options\.json"),
        (lambda folder: (folder / "weights.hdf5").unlink(), r"0 files named \*\.hdf5"),
        (lambda folder: edit(folder / "options.json", '"dim": 6', '"dim": 7'), r"\(8, 24\), but the options ask for"),
        (
            lambda folder: edit(folder / "options.json", '"n_layers": 2', '"n_layers": 3'),
            "Cell2/LSTMCell/W_0 is missing",
        ),
        (lambda folder: edit(folder / "options.json", "cell_clip", "clip"), "lstm.cell_clip is missing"),
    ],
)
def test_a_spoilt_folder_gets_a_plain_message(random_elmo, tmp_path, spoil, message):
    folder = shutil.copytree(random_elmo, tmp_path / "elmo")
    spoil(folder)
    with pytest.raises(InputError, match=message):
        ElmoEmbedder(folder)
