"""Scores of a tiny model of each common family, from its folder, against plain transformers on one pair at a time."""

import string

import numpy as np
import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    FunnelTokenizer,
    GPT2Tokenizer,
    RobertaTokenizer,
    XLNetTokenizer,
)

import dialogentail
from dialogentail.dialogue import LABELS
from dialogentail.models.transformer.checkpoint import SENSITIVE_TO_PADDING, find_checkpoint
from dialogentail.models.transformer.embedder import TransformerEmbedder
from tests.tiny_models import WORDS, tiny_model, tiny_tokenizer

PAIRS = [(" ".join(WORDS[n : 2 * n + 1]), " ".join(WORDS[40 + n : 43 + n + n % 3])) for n in range(3, 12)]


def wordpiece(**settings):
    return lambda: tiny_tokenizer(**settings)


def without_segments():
    return tiny_tokenizer(model_input_names=["input_ids", "attention_mask"])


def bytewise(kind, **settings):
    pieces = ["<pad>", "<unk>", "<s>", "</s>", "<mask>", "<|endoftext|>", "Ġ", *string.ascii_lowercase]
    return lambda: kind(vocab={piece: index for index, piece in enumerate(pieces)}, merges=[], **settings)


def xlnet_tokenizer():
    pieces = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "▁", *string.ascii_lowercase]
    return XLNetTokenizer(vocab=[(piece, -1.0) for piece in pieces + [f"▁{word}" for word in WORDS]])


def funnel_tokenizer():
    pieces = ["<pad>", "<unk>", "<cls>", "<sep>", "<mask>", "<s>", "</s>", *WORDS]
    return FunnelTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})


BART = {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
FUNNEL = {"architectures": ["FunnelModel"], "num_hidden_layers": None, "block_sizes": [1, 1]}
T5 = {"d_kv": 8, "d_ff": 32, "num_decoder_layers": 1, "decoder_start_token_id": 0}
LEFT_PADDED = bytewise(GPT2Tokenizer, pad_token="<pad>", padding_side="left")
# Its tokenizer, and how its config differs from a tiny BERT's. None leaves a setting out.
FAMILIES = {
    "albert": (wordpiece(), {}),
    "bart": (bytewise(RobertaTokenizer), BART | {"eos_token_id": 3}),
    "bert": (wordpiece(), {}),
    "camembert": (bytewise(RobertaTokenizer), {}),
    "convbert": (wordpiece(), {"embedding_size": 32}),
    "deberta-v2": (wordpiece(), {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}),
    "distilbert": (without_segments, {"hidden_dim": 32}),
    "electra": (wordpiece(), {}),
    "fnet": (wordpiece(model_input_names=["input_ids", "token_type_ids"]), {}),
    "funnel": (funnel_tokenizer, FUNNEL | {"d_inner": 32, "d_head": 16}),
    "gpt2": (LEFT_PADDED, {}),
    "llama": (LEFT_PADDED, {}),
    "mobilebert": (wordpiece(), {"embedding_size": 16, "intra_bottleneck_size": 16}),
    "modernbert": (without_segments, {}),
    "mpnet": (without_segments, {"pad_token_id": 1}),
    "nystromformer": (wordpiece(), {}),
    "roberta": (bytewise(RobertaTokenizer), {}),
    "t5": (without_segments, T5 | {"eos_token_id": 3}),
    "xlm-roberta": (bytewise(RobertaTokenizer), {}),
    "xlnet": (
        xlnet_tokenizer,
        {"max_position_embeddings": None, "d_model": 32, "n_head": 2, "d_inner": 32, "d_head": 16, "pad_token_id": 5},
    ),
    "yoso": (wordpiece(), {"type_vocab_size": 2}),
}


def save(family, auto_class, folder):
    tokenizer, settings = FAMILIES[family]
    model = tiny_model(auto_class, family, id2label=dict(enumerate(LABELS)), **settings)
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():  # Biases and the padding's vector start at zero, which would hide a slip.
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=generator)
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return model, AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("family", sorted({*FAMILIES, *SENSITIVE_TO_PADDING}))
def test_entailment_equals_that_of_transformers(family, tmp_path):
    model, tokenizer = save(family, AutoModelForSequenceClassification, tmp_path)
    with torch.no_grad():
        theirs = torch.cat([model(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1) for pair in PAIRS])

    ours = dialogentail.score_batch(PAIRS, metrics="entailment", entailment_model=str(tmp_path), device="cpu")

    np.testing.assert_allclose(ours[["entailment", "entailment_neutral"]], theirs[:, :2], atol=1e-5)
    assert theirs.std(dim=0).max() > 1e-3, "the pairs should score differently"
    # Only where scores once depended on the batch may the signature differ from the released one.
    assert ("+unpadded" in ours.attrs["signatures"]["entailment"]) == (family in SENSITIVE_TO_PADDING)


@pytest.mark.parametrize("family", ["bert", "funnel", "gpt2", "mpnet", "roberta", "xlnet"])
def test_an_embedding_is_the_mean_of_the_states_of_transformers(family, tmp_path):
    model, tokenizer = save(family, AutoModel, tmp_path)
    texts = [history for history, _ in PAIRS]

    ours = TransformerEmbedder(find_checkpoint(tmp_path), "cpu").embed_sentences(texts)

    for text, vector in zip(texts, ours, strict=True):
        inputs = tokenizer(text, return_tensors="pt")
        is_word = ~torch.isin(inputs["input_ids"], torch.tensor(tokenizer.all_special_ids))
        np.testing.assert_allclose(vector, model(**inputs).last_hidden_state[is_word].mean(0).detach(), atol=1e-4)
