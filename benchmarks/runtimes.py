"""A classifier on ONNX Runtime and OpenVINO, as peers for scoring_speed.py. Needs the [runtimes] extra.

These are the engines behind sentence-transformers' ``backend="onnx"`` and ``"openvino"``. Its bridge to them, Optimum,
cannot be installed beside transformers 5, so they are fed here as `CrossEncoder.predict` feeds them: sorted by length,
in padded batches of 32.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from dialogentail.models.transformer.loading import Pretrained

os.environ["CI"] = "true"  # the one switch in the environment that keeps OpenVINO and NNCF from sending statistics

import nncf
import onnxruntime
import openvino
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

Pairs = Sequence[tuple[str, str]]
Batch = dict[str, np.ndarray]
BATCH_SIZE = 32


def runtimes(pretrained: Pretrained, calibration: Pairs, folder: Path) -> dict[str, Callable[[Pairs], np.ndarray]]:
    """For each runtime and precision, a function from pairs of texts to the classifier's probabilities."""
    config, threads = pretrained.model.config, torch.get_num_threads()

    def tokenized(pairs: Pairs) -> Batch:
        settings = {"padding": True, "truncation": True, "max_length": pretrained.max_length, "return_tensors": "np"}
        return dict(pretrained.tokenizer(list(pairs), **settings))

    def predict_with(run: Callable[[Batch], np.ndarray]) -> Callable[[Pairs], np.ndarray]:
        def predict(pairs: Pairs) -> np.ndarray:
            order = np.argsort([-len(first) - len(second) for first, second in pairs])
            batches = (order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE))
            logits = np.concatenate([run(tokenized([pairs[index] for index in batch])) for batch in batches])
            return softmax(logits, axis=1)[np.argsort(order)]

        return predict

    def on_onnx_runtime(path: Path) -> Callable[[Batch], np.ndarray]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it slows the next contender
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda batch: session.run(None, batch)[0]

    def on_openvino(model: openvino.Model) -> Callable[[Batch], np.ndarray]:
        compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})
        return lambda batch: compiled(batch)[0]

    exported, fused, int8 = (folder / f"{name}.onnx" for name in ("exported", "fused", "int8"))
    sample = {name: torch.from_numpy(array) for name, array in tokenized(calibration[:2]).items()}
    axes = {name: {0: "batch", 1: "tokens"} for name in sample}
    pretrained.model.set_attn_implementation("eager")
    torch.onnx.export(
        pretrained.model, (), exported, kwargs=sample, input_names=list(sample), dynamic_axes=axes, dynamo=False
    )
    pretrained.model.set_attn_implementation("sdpa")
    optimize_model(str(exported), "bert", config.num_attention_heads, config.hidden_size).save_model_to_file(str(fused))
    quantize_dynamic(fused, int8, extra_options={"DefaultTensorType": 1})
    samples = nncf.Dataset([tokenized([pair]) for pair in calibration])
    quantized = nncf.quantize(openvino.Core().read_model(exported), samples, model_type=nncf.ModelType.TRANSFORMER)
    engines = {
        "ONNX Runtime": on_onnx_runtime(fused),
        "ONNX Runtime, int8": on_onnx_runtime(int8),
        "OpenVINO": on_openvino(openvino.Core().read_model(exported)),
        "OpenVINO, int8": on_openvino(quantized),
    }
    return {name: predict_with(run) for name, run in engines.items()}
