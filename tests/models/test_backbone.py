"""The short ways to a model's tokens and states give what transformers gives."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import AutoModel

from dialogentail.models.defaults import DEFAULT_MODELS
from dialogentail.models.transformer.backbone import Bert, Weights, load_backbone
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.loading import load_tokenizer
from dialogentail.models.transformer.pairs import PairTokenizer, TextTokenizer, Tokens
from tests.tiny_models import tiny_model

PLAIN_BERTS = [model.checkpoint for model in DEFAULT_MODELS if model.is_plain_bert]
AWKWARD = [
    *" \t\n\x00\x1c\x85\xa0\u0301\u200b\u3000aBé!'1中Σ🙂",
    "  ",
    "'s",
    "hello",
    "[SEP]",
    "</s>",
    "<mask>",
    "[mask]",
]
TEXTS = st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join)


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_the_weights_alone_give_the_states_of_transformers_model(architecture, tmp_path):
    model = tiny_model(AutoModel, architecture).eval()
    model.save_pretrained(tmp_path)
    ours = Bert(model.config.to_dict(), Weights(tmp_path, model.config.layer_norm_eps))
    padding = model.config.pad_token_id
    sequences = [Tokens((2, 7, padding, 9, 3), (0, 0, 0, 1, 1)), Tokens((2, 8, 3), (0, 0, 0))]
    for mine, theirs in zip(*(Encoder(each, "cpu").token_states(sequences) for each in (ours, model)), strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.hub
@pytest.mark.parametrize("checkpoint", PLAIN_BERTS, ids=lambda checkpoint: checkpoint.source)
def test_a_default_model_reads_the_same_both_ways(checkpoint):
    results = []
    for trainable in (False, True):
        backbone = load_backbone(checkpoint, trainable=trainable)
        assert isinstance(backbone.model, Bert) != trainable
        pairs = [(["Où est le café?", " ".join(AWKWARD)], "".join(AWKWARD)), (["word " * 600], "Yes.")]
        tokens = PairTokenizer(backbone.tokenizer, backbone.max_length, backbone.separator).encode(pairs)
        results.append((tokens, Encoder(backbone.model, "cpu").first_token_states(tokens[:1]).tolist()))
    assert results[0] == results[1]


@cache
def tokenizers(name):
    tokenizer = load_tokenizer(find_checkpoint(name))
    return tokenizer, TextTokenizer(tokenizer)


@pytest.mark.hub
@pytest.mark.parametrize("name", ["bert-base-uncased", "bert-base-cased", "cross-encoder/nli-MiniLM2-L6-H768"])
@given(texts=st.lists(TEXTS, min_size=5, max_size=10))
@example(texts=[f"{a}{b} {b}{a}" for a in AWKWARD for b in AWKWARD])
def test_the_rust_tokenizer_called_directly_gives_the_same_tokens(name, texts):
    whole, direct = tokenizers(name)
    assert direct(texts) == [tuple(whole.encode(text, add_special_tokens=False)) for text in texts]


@pytest.mark.hub
def test_the_default_metric_does_without_transformers():
    code = "import dialogentail, sys; dialogentail.score(['Hi!'], 'Hello.'); sys.exit('transformers' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
