import json
import os
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSequenceClassification

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models import fingerprint
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.loading import Pretrained, load_classifier
from dialogentail.models.transformer.nli import TransformerNli
from tests.tiny_models import save_with_tokenizer, tiny_model, tiny_tokenizer

PAIRS = [(["hello there", "do you like cats ?"], "Yes i do"), (["how are you"], "pizza")]


def predict(folder, **settings):
    return TransformerNli(find_checkpoint(folder), device="cpu", **settings).predict(PAIRS)


@pytest.fixture
def folder(tiny_nli, tmp_path):
    return shutil.copytree(tiny_nli, tmp_path / tiny_nli.name)


def name_labels(folder, *names):
    config = json.loads((folder / "config.json").read_text())
    config |= {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}
    (folder / "config.json").write_text(json.dumps(config))


def save_as_in_2019(model_folder, folder, config_name="bert_config.json", layer_norm=("weight", "bias")):
    folder.mkdir()
    config = json.loads((model_folder / "config.json").read_text())
    kept = "hidden_act hidden_size intermediate_size max_position_embeddings num_attention_heads num_hidden_layers"
    (folder / config_name).write_text(json.dumps({key: config[key] for key in [*kept.split(), "vocab_size"]}))
    weights = {
        name.replace("Norm.weight", f"Norm.{layer_norm[0]}").replace("Norm.bias", f"Norm.{layer_norm[1]}"): tensor
        for name, tensor in load_file(model_folder / "model.safetensors").items()
    }
    torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    return folder


def write_vocabulary(folder, rename=None):
    vocabulary = tiny_tokenizer().get_vocab()
    words = [(rename or {}).get(word, word) for word in sorted(vocabulary, key=vocabulary.get)]
    (folder / "vocab.txt").write_text("\n".join(words) + "\n")


def test_labels_are_mapped_by_name(folder):
    entailment, neutral, contradiction = predict(folder).T
    name_labels(folder, "NEUTRAL", "Contradicts", "entailed")
    np.testing.assert_allclose(predict(folder).T, [neutral, contradiction, entailment], atol=1e-6)


def test_unnamed_labels_need_their_order(folder):
    expected = predict(folder)
    name_labels(folder, "LABEL_0", "LABEL_1", "LABEL_2")
    with pytest.raises(InputError, match=r"LABEL_0, LABEL_1, LABEL_2.*--label_order"):
        predict(folder)
    with pytest.raises(InputError, match="does not name each label once"):
        predict(folder, label_order=["neutral", "neutral", "entailment"])
    np.testing.assert_allclose(predict(folder, label_order=["contradiction", "entailment", "neutral"]), expected)


def test_a_classifier_of_two_labels_is_refused(tmp_path):
    with pytest.raises(InputError, match="has 2 labels"):
        predict(save_with_tokenizer(tiny_model(AutoModelForSequenceClassification), tmp_path))


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("bart", {"eos_token_id": 3, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}),
        ("gpt2", {"pad_token_id": None, "bos_token_id": 2, "eos_token_id": 3}),
    ],
)
def test_models_that_read_the_last_token_score_a_batch_as_single_pairs(tmp_path, architecture, settings):
    model = tiny_model(AutoModelForSequenceClassification, architecture, id2label=dict(enumerate(LABELS)), **settings)
    model.save_pretrained(tmp_path)
    tiny_tokenizer(model_input_names=["input_ids", "attention_mask"]).save_pretrained(tmp_path)
    nli, pairs = TransformerNli(find_checkpoint(tmp_path), device="cpu"), [*PAIRS, (["hi [SEP] there"], "yes")]
    np.testing.assert_allclose(nli.predict(pairs), [nli.predict([pair])[0] for pair in pairs], atol=1e-5)


def test_an_encoder_without_a_trained_head_is_refused(tiny_encoder):
    with pytest.raises(InputError, match=r"classifier\.bias.*random"):
        predict(tiny_encoder)


@pytest.mark.parametrize(
    ("config_name", "layer_norm"), [("bert_config.json", ("gamma", "beta")), ("config.json", ("weight", "bias"))]
)
def test_a_2019_folder_scores_as_the_same_weights_do_today(tiny_nli, tmp_path, config_name, layer_norm):
    old = save_as_in_2019(tiny_nli, tmp_path / "old", config_name, layer_norm)
    np.testing.assert_allclose(predict(old, fallback_tokenizer=str(tiny_nli)), predict(tiny_nli), atol=1e-6)
    write_vocabulary(old)
    np.testing.assert_allclose(predict(old), predict(tiny_nli), atol=1e-6)


def test_a_2019_vocabulary_with_capitals_is_cased(tiny_nli, tmp_path):
    old = save_as_in_2019(tiny_nli, tmp_path / "old")
    write_vocabulary(old, rename={"yes": "Yes"})
    assert load_classifier(find_checkpoint(old)).tokenizer.tokenize("Yes") == ["Yes"]


@pytest.mark.hub
def test_a_2019_folder_takes_the_tokenizer_of_bert_base_uncased(tiny_nli, tmp_path):
    tiny_model(AutoModelForSequenceClassification, vocab_size=30522, num_labels=3).save_pretrained(tmp_path / "new")
    old = save_as_in_2019(tmp_path / "new", tmp_path / "old")
    assert load_classifier(find_checkpoint(old)).tokenizer.encode("Hello") == [101, 7592, 102]
    with pytest.raises(InputError, match=r"tokenizer has 30522 tokens but its network has \d+"):
        predict(save_as_in_2019(tiny_nli, tmp_path / "other"))


def test_pickled_code_in_the_weights_is_not_run(tiny_nli, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    old = save_as_in_2019(tiny_nli, tmp_path / "old")
    torch.save({"classifier.weight": MakesAFolder()}, old / "pytorch_model.bin")
    with pytest.raises(InputError, match="never run"):
        predict(old)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
@pytest.mark.parametrize("fault", ["cut", "missing"])
def test_a_damaged_folder_is_named(folder, name, fault):
    if fault == "cut":
        os.truncate(folder / name, (folder / name).stat().st_size // 2)
    else:
        (folder / name).unlink()
    with pytest.raises(InputError, match=folder.name):
        predict(folder)


@pytest.mark.parametrize(
    ("architecture", "stated", "expected"),
    [("bert", None, 128), ("roberta", None, 127), ("bert", 50, 50), ("bert", 512, 128)],
)
def test_the_length_limit_is_the_lower_of_the_tokenizers_and_the_models(architecture, stated, expected):
    assert (
        Pretrained(tiny_model(AutoModel, architecture), tiny_tokenizer(model_max_length=stated)).max_length == expected
    )


def test_a_folders_identity_follows_its_model_and_nothing_else(tiny_nli, folder):
    (folder / "eval_results.txt").write_text("accuracy = 0.5\n")
    assert find_checkpoint(folder).identity == find_checkpoint(tiny_nli).identity
    name_labels(folder, "neutral", "entailment", "contradiction")
    assert find_checkpoint(folder).identity != find_checkpoint(tiny_nli).identity


def test_a_default_model_is_identified_by_its_pinned_revision():
    assert find_checkpoint("bert-base-uncased").identity == "google-bert/bert-base-uncased@86b5e0934494"


def test_a_mistyped_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="modle: there is no such file or folder"):
        find_checkpoint(tmp_path / "modle")


def test_a_large_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    reads, read_and_hash = [], fingerprint._read_and_hash
    monkeypatch.setattr(fingerprint, "_REMEMBER_FROM_BYTES", 1)
    monkeypatch.setattr(fingerprint, "_read_and_hash", lambda path: reads.append(path) or read_and_hash(path))
    file, edited = tmp_path / "weights", tmp_path / "edited"
    file.write_text("one")
    first = fingerprint.fingerprint(file)
    assert (fingerprint.fingerprint(file), len(reads)) == (first, 1)
    edited.write_text("two")
    shutil.copystat(file, edited)
    edited.replace(file)
    assert fingerprint.fingerprint(file) != first
