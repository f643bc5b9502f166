"""Each kind of ``--embedding``."""

import numpy as np
import pytest
import spacy
import torch
from transformers import AutoModel, AutoTokenizer

from dialogentail.errors import InputError
from dialogentail.models.embedding import find_embedding


def token_states(folder, text):
    with torch.no_grad():
        inputs = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
        return AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0].numpy()


def test_a_transformer_pools_its_pieces_without_special_or_unknown_ones(tiny_encoder):
    text = "hello 猫 zoo cats"
    _, hello, _, z, o, second_o, cats, _ = token_states(tiny_encoder, text)
    embedding = find_embedding(str(tiny_encoder), "cpu")
    sentences, words = embedding.sentences([text, "猫", ""]), embedding.words([text, "猫", ""])
    np.testing.assert_allclose(sentences[text], np.mean([hello, z, o, second_o, cats], axis=0), atol=1e-5)
    np.testing.assert_allclose(words[text], [hello, (z + o + second_o) / 3, cats], atol=1e-5)
    assert sentences["猫"] is sentences[""] is None
    assert len(words["猫"]) == len(words[""]) == 0


def test_a_text_too_long_for_the_transformer_is_read_in_windows(tiny_encoder):
    halves = "i like cats " * 30, "we love dogs " * 30
    expected = np.concatenate([token_states(tiny_encoder, half)[1:-1] for half in halves])
    text = "".join(halves)
    np.testing.assert_allclose(find_embedding(str(tiny_encoder), "cpu").words([text])[text], expected, atol=1e-4)


def test_metrics_share_one_copy_of_an_embedding(plane):
    assert find_embedding(str(plane)) is find_embedding(str(plane))


def save_pipeline(folder, vectors):
    pipeline = spacy.blank("xx")
    for word, vector in vectors.items():
        pipeline.vocab.set_vector(word, np.array(vector, np.float32))
    folder.mkdir(parents=True)
    pipeline.to_disk(folder)
    return folder


def test_a_spacy_pipeline_by_folder_or_by_package_name(score, tmp_path, monkeypatch):
    folder = save_pipeline(tmp_path / "en_pets/en_pets-1.0", {"cat": [1, 0], "fish": [3, 4]})
    (record := tmp_path / "en_pets-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: en_pets\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[spacy_models]\nen_pets = en_pets\n")
    monkeypatch.syspath_prepend(tmp_path)
    for embedding in (folder, "en_pets"):
        assert score("average", ([], "A Cat!", "fish"), embedding=embedding) == [{"average": pytest.approx(0.6)}]


def test_a_spacy_pipeline_without_vectors_is_refused(score, tmp_path):
    with pytest.raises(InputError, match="small: has no word vectors"):
        score("average", ([], "cat", "fish"), embedding=save_pipeline(tmp_path / "small", {}))


def test_an_elmo_folder(score, shared):
    cases = ([], "i like cats", "i like cats"), ([], "i like cats", "no")
    same, other = score("greedy", *cases, embedding=shared / "oracles/allennlp/elmo_tiny")
    assert other["greedy"] < same["greedy"] == pytest.approx(1)


def test_the_name_glove_finds_a_file_put_there_by_hand(score, plane, tmp_path, monkeypatch):
    (tmp_path / "vectors").mkdir()
    plane.rename(tmp_path / "vectors/glove.840B.300d.txt")
    monkeypatch.setenv("DIALOGENTAIL_DATA", str(tmp_path))
    assert score("average", ([], "cat", "fish"), embedding="glove") == [{"average": pytest.approx(0.6)}]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("glove", r"glove\.840B\.300d\.zip"),
        ("word2vec", r"word2vec-google-news-300\.gz"),
        ("elmo", r"options\.json"),
        ("xx_absent_web_md", "spacy download xx_absent_web_md"),
        ("vectors/absent.vec", "absent.vec: there is no such vector file"),
    ],
)
def test_an_embedding_that_is_not_there_says_how_to_supply_it(name, message):
    with pytest.raises(InputError, match=message):
        find_embedding(name)
