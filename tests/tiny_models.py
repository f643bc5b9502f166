"""Fixtures that build tiny models on the spot. Their weights are random but seeded."""

import string

import pytest

WORDS = """
a about all am an and any are at bad be book books but can cat cats coffee day did do does dog dogs fine food for fun
go good great have he hello hey hi how i in is it know like live love me movie music my n't nice no not of ok on pets
pizza play read really she so sure tea thanks that the there they this time to today too two very was we weather well
what where who why with work yes you your 'm 's
""".split()  # noqa: SIM905


def tiny_tokenizer(**settings):
    """An uncased WordPiece tokenizer that spells out the words it lacks; other scripts are unknown to it."""
    from transformers import BertTokenizer

    characters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *characters, *string.punctuation]
    pieces = dict.fromkeys(pieces + [f"##{character}" for character in characters])
    return BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}, **settings)


def tiny_model(auto_class, model_type="bert", **settings):
    import torch
    from transformers import AutoConfig

    shape = {
        "vocab_size": len(tiny_tokenizer()),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 128,
        "pad_token_id": 0,
        # Wide enough for different texts to get clearly different scores.
        "initializer_range": 0.2,
    }
    given = {name: value for name, value in (shape | settings).items() if value is not None or name not in shape}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return auto_class.from_config(AutoConfig.for_model(model_type, **given)).eval()


def save_with_tokenizer(model, folder):
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_nli(tmp_path_factory):
    """The folder of a BERT classifier with three named labels."""
    from transformers import AutoModelForSequenceClassification

    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    model = tiny_model(AutoModelForSequenceClassification, id2label=labels)
    return save_with_tokenizer(model, tmp_path_factory.mktemp("tiny_nli"))


@pytest.fixture(scope="session")
def tiny_deberta(tmp_path_factory):
    """The folder of an NLI classifier built as DeBERTa-v3 is, with so few buckets that a short text has far tokens."""
    from transformers import AutoModelForSequenceClassification

    labels = ["contradiction", "entailment", "neutral"]
    model = tiny_model(
        AutoModelForSequenceClassification,
        "deberta-v2",
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        pooler_hidden_size=32,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        position_biased_input=False,
    )
    return save_with_tokenizer(model, tmp_path_factory.mktemp("tiny_deberta"))


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a BERT with no head."""
    from transformers import AutoModel

    return save_with_tokenizer(tiny_model(AutoModel), tmp_path_factory.mktemp("tiny_encoder"))


@pytest.fixture(scope="session")
def tiny_vectors(tmp_path_factory):
    """A GloVe text file with 16 dimensions for each of `WORDS`."""
    import numpy as np

    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 16))
    lines = [" ".join([word, *(f"{x:.5f}" for x in vector)]) for word, vector in zip(WORDS, vectors, strict=True)]
    path = tmp_path_factory.mktemp("tiny_vectors") / "vectors.txt"
    path.write_text("\n".join(lines) + "\n")
    return path
