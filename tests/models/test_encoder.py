"""The quick forward pass against transformers' own, one unpadded sequence at a time."""

import copy
import threading

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification

from dialogentail.errors import InputError
from dialogentail.models.device import pick_device
from dialogentail.models.transformer import encoder as encoder_module
from dialogentail.models.transformer import packed
from dialogentail.models.transformer.batching import Batch, batches, prepared_ahead
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.packed import Int8Linear
from dialogentail.models.transformer.pairs import Tokens
from tests.tiny_models import tiny_model

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_avx2 = pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="int8 needs an x86 CPU with AVX2")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
ARCHITECTURES = ["bert", "roberta", "xlm-roberta", "distilbert", "electra"]


def classifier(architecture="bert"):
    model = tiny_model(AutoModelForSequenceClassification, architecture, num_labels=3)
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # They start at zero, which would hide a forgotten one.
            parameter.data.normal_(std=0.1, generator=generator)
    return model


def sequences(count, segments=True):
    random = np.random.default_rng(0)
    lengths = random.integers(1, 30, (count, 2)).tolist()
    return [
        Tokens((2, *random.integers(5, 150, a + b).tolist(), 3), (0,) * (a + 1) + (int(segments),) * (b + 1))
        for a, b in lengths
    ]


@torch.no_grad()
def reference(model, sequence):
    segments = {"token_type_ids": torch.tensor([sequence.type_ids])} if any(sequence.type_ids) else {}
    output = model(torch.tensor([sequence.ids]), output_hidden_states=True, **segments)
    return output.logits[0].numpy(), output.hidden_states[-1][0].numpy()


def with_dtype(monkeypatch, model, dtype):
    monkeypatch.setattr(encoder_module, "fast_dtype", lambda device: dtype)
    return Encoder(copy.deepcopy(model), "cpu", fast=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_output_equals_that_of_transformers(architecture, device):
    model = classifier(architecture)
    inputs = sequences(30, segments=architecture in {"bert", "electra"})
    inputs += inputs[:3]
    logits, states = zip(*(reference(model, sequence) for sequence in inputs), strict=True)
    encoder = Encoder(model, device)
    np.testing.assert_allclose(encoder.logits(inputs), logits, atol=1e-4)
    np.testing.assert_allclose(encoder.first_token_states(inputs), [rows[0] for rows in states], atol=1e-4)
    for ours, theirs in zip(encoder.token_states(inputs), states, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_attention_meant_for_gpus_equals_that_for_cpus(monkeypatch):
    encoder, inputs = Encoder(classifier(), "cpu"), sequences(30)
    by_length = encoder.logits(inputs)
    monkeypatch.setattr(packed, "_attend_by_length", packed._attend_padded)
    np.testing.assert_allclose(encoder.logits(inputs), by_length, atol=1e-5)


def test_no_input_gives_no_output():
    encoder = Encoder(classifier(), "cpu")
    assert encoder.logits([]).shape == (0, 3)
    assert encoder.first_token_states([]).shape == (0, 32)
    assert encoder.token_states([]) == []


def test_a_repeated_sequence_is_computed_once():
    model, seen = classifier(), []
    model.bert.embeddings.register_forward_hook(lambda module, inputs, output: seen.append(len(output)))
    assert len(Encoder(model, "cpu").logits(sequences(4) * 50)) == 200
    assert seen == [4]


@pytest.mark.parametrize("dtype", [pytest.param(torch.int8, marks=needs_avx2), torch.bfloat16, torch.float16], ids=str)
def test_lower_precision_moves_the_logits_only_a_little(monkeypatch, dtype):
    model, inputs = classifier(), sequences(60)
    exact = Encoder(model, "cpu").logits(inputs)
    error = with_dtype(monkeypatch, model, dtype).logits(inputs) - exact
    assert 1e-5 < error.std() < 0.1 * exact.std(axis=0).mean()


@pytest.mark.parametrize(("dtype", "used"), [(torch.bfloat16, torch.bfloat16), (torch.int8, torch.float32)], ids=str)
def test_other_architectures_take_only_a_safe_precision(monkeypatch, dtype, used):
    model, inputs = classifier("electra"), sequences(10)
    encoder = with_dtype(monkeypatch, model, dtype)
    assert encoder.dtype == used
    np.testing.assert_allclose(encoder.logits(inputs), Encoder(model, "cpu").logits(inputs), atol=0.1)


@needs_cuda
@pytest.mark.parametrize(("architecture", "limit"), [("bert", 0.02), ("electra", 0.15)])
def test_fast_on_a_gpu_uses_half_precision(architecture, limit):
    model, inputs = classifier(architecture), sequences(3000)
    exact = Encoder(copy.deepcopy(model), "cuda").logits(inputs)
    assert 1e-5 < abs(Encoder(model, "cuda", fast=True).logits(inputs) - exact).max() < limit


@needs_avx2
def test_int8_scores_depend_on_neither_neighbours_nor_order(monkeypatch):
    model, inputs = classifier(), sequences(40)
    together = with_dtype(monkeypatch, model, torch.int8).logits(inputs)
    other = with_dtype(monkeypatch, model, torch.int8)
    alone = [other.logits([sequence])[0] for sequence in reversed(inputs)]
    np.testing.assert_allclose(together, alone[::-1], atol=1e-4)


@needs_avx2
def test_int8_redoes_close_calls_exactly(monkeypatch):
    model, inputs = classifier(), sequences(200)
    model.classifier.bias.data -= torch.from_numpy(Encoder(model, "cpu").logits(inputs).mean(axis=0))
    exact, fast = Encoder(model, "cpu").logits(inputs), with_dtype(monkeypatch, model, torch.int8).logits(inputs)
    close = np.diff(np.sort(exact))[:, -1] < 0.04
    assert close.sum() > 3
    np.testing.assert_allclose(fast[close], exact[close], atol=1e-4)


@needs_avx2
def test_int8_survives_a_huge_channel_and_weights_that_would_saturate():
    generator = torch.Generator().manual_seed(0)
    sample, inputs = torch.randn(2, 200, 64, generator=generator) + 100 * (torch.arange(64) == 7)
    weight, bias = torch.ones(16, 64), torch.arange(16.0)
    linear = Int8Linear(weight, bias)
    linear(sample)
    assert abs(linear(inputs) - (inputs @ weight.T + bias)).max() < 0.25


def run_out_of_memory_above(monkeypatch, places):
    build = Batch.of

    def limited(batch, *rest):
        if len(batch) * len(batch[0].ids) > places:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return build(batch, *rest)

    monkeypatch.setattr(Batch, "of", limited)


def test_batches_shrink_after_running_out_of_memory(monkeypatch):
    encoder, inputs = Encoder(classifier(), "cpu"), sequences(30)
    expected = encoder.logits(inputs)
    run_out_of_memory_above(monkeypatch, 100)
    np.testing.assert_allclose(encoder.logits(inputs), expected, atol=1e-5)


def test_no_memory_even_for_one_sequence_is_a_message(monkeypatch):
    run_out_of_memory_above(monkeypatch, 1)
    with pytest.raises(InputError, match="out of memory even for the smallest batch"):
        Encoder(classifier(), "cpu").logits(sequences(30))


@needs_cuda
def test_a_gpu_that_really_runs_out_of_memory_recovers(caplog):
    model = tiny_model(AutoModelForSequenceClassification, num_labels=3, intermediate_size=4096, initializer_range=0.05)
    encoder, inputs = Encoder(model, "cuda"), sequences(2000)
    expected = encoder.logits(inputs)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 200 * 2**20  # One full batch needs 1 GB.
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        with caplog.at_level("INFO", logger="dialogentail"):
            np.testing.assert_allclose(encoder.logits(inputs), expected, atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "ran out of memory" in caplog.text


def test_batches_keep_to_the_token_budget_but_never_drop_a_sequence():
    inputs = [Tokens((1,) * length, (0,) * length) for length in (30, 10, 9, 4, 4, 3, 2, 2, 1)]
    lengths = [[len(sequence.ids) for sequence in batch] for batch in batches(inputs, 20)]
    assert lengths == [[30], [10, 9], [4, 4, 3, 2, 2], [1]]


def test_the_next_slice_is_prepared_while_this_one_is_in_use():
    second_started = threading.Event()

    def prepare(items):
        if items[0]:
            second_started.set()
        return list(items)

    slices = prepared_ahead(prepare, range(5000))
    first = next(slices)
    assert second_started.wait(30)
    assert first + [item for rest in slices for item in rest] == list(range(5000))


def test_a_device_that_is_absent_is_named_with_those_present():
    assert pick_device("CPU") == torch.device("cpu")
    with pytest.raises(InputError, match=r"no device 'cuda:99' here.*cpu"):
        pick_device("cuda:99")


@pytest.mark.parametrize(
    ("features", "dtype"),
    [
        ("avx2 avx512 vnni avx512_bf16", torch.bfloat16),
        ("avx2 avx512 vnni", torch.int8),
        ("avx2 avx512", torch.float32),
        ("avx2", torch.int8),
        ("", torch.float32),
    ],
)
def test_fast_runs_exact_on_a_cpu_that_would_gain_nothing(monkeypatch, features, dtype):
    for feature in ("avx2", "avx512", "vnni", "avx512_bf16"):
        supported = feature in features.split()
        monkeypatch.setattr(torch.cpu, f"_is_{feature}_supported", lambda supported=supported: supported)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert packed.fast_dtype(torch.device("cpu")) == dtype
