"""How an AllenNLP config says to train, with AllenNLP's defaults, and its Jsonnet evaluated as AllenNLP does."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import rjsonnet
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from dialogentail.errors import InputError
from dialogentail.io.files import open_text
from dialogentail.models.allennlp.config import EsimConfig, Harmless, ModelConfig, Section, Size, typed

Seed = Annotated[int, Field(ge=0, lt=1 << 63)]


def _cast(value: Any) -> Any:
    """``std.extVar`` gives only strings, so AllenNLP reads ``"0.1"`` and ``"true"`` as what they spell."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


class _TorchArguments(Section):
    """A section whose further keys are arguments to a torch function, which refuses those it does not know."""

    model_config = ConfigDict(extra="allow")

    @property
    def arguments(self) -> dict[str, Any]:
        return {key: _cast(value) for key, value in (self.model_extra or {}).items()}


class InitializerConfig(_TorchArguments):
    type: Literal[
        "constant",
        "kaiming_normal",
        "kaiming_uniform",
        "lstm_hidden_bias",
        "normal",
        "orthogonal",
        "uniform",
        "xavier_normal",
        "xavier_uniform",
        "zero",
    ]


class OptimizerConfig(_TorchArguments):
    type: Literal["adadelta", "adagrad", "adam", "adamax", "adamw", "rmsprop", "sgd"]


class PlateauConfig(Section):
    type: Literal["reduce_on_plateau"]
    mode: Literal["min", "max"] = "min"
    factor: Annotated[float, Field(gt=0, lt=1)] = 0.1
    patience: NonNegativeInt = 10
    threshold: NonNegativeFloat = 1e-4
    threshold_mode: Literal["rel", "abs"] = "rel"
    cooldown: NonNegativeInt = 0
    min_lr: NonNegativeFloat = 0
    eps: NonNegativeFloat = 1e-8
    verbose: Harmless = None


class TrainerConfig(Section):
    """`class_weights`, as in ``train bert``, and the metric ``+macro_f1`` are ours: AllenNLP has neither."""

    type: Literal["default", "gradient_descent"] = Field("default", exclude=True)
    optimizer: Annotated[OptimizerConfig, typed()]
    learning_rate_scheduler: PlateauConfig | None = None
    num_epochs: Size = 20
    patience: Size | None = None
    validation_metric: Literal["+accuracy", "+macro_f1", "-loss"] = "-loss"
    class_weights: Annotated[float, Field(ge=0, le=1)] | None = None
    grad_norm: PositiveFloat | None = None
    grad_clipping: PositiveFloat | None = None
    cuda_device: Annotated[int, Field(ge=-1)] | None = None
    num_serialized_models_to_keep: Annotated[int, Field(ge=-1)] | None = 2
    model_save_interval: NonNegativeFloat = 600
    summary_interval: Harmless = None
    histogram_interval: Harmless = None
    should_log_parameter_statistics: Harmless = None
    should_log_learning_rate: Harmless = None
    log_batch_size_period: Harmless = None
    run_confidence_checks: Harmless = None

    @model_validator(mode="before")
    @classmethod
    def _read_checkpointer(cls, section: Any) -> Any:
        """2.x moved two settings into a ``checkpointer``, and later renamed them."""
        if not isinstance(section, dict) or not isinstance(moved := section.get("checkpointer"), dict):
            return section
        names = {
            "keep_most_recent_by_count": "num_serialized_models_to_keep",
            "save_every_num_seconds": "model_save_interval",
        }
        rest = {key: value for key, value in section.items() if key != "checkpointer"}
        return rest | {names.get(key, key): value for key, value in moved.items()}


class IteratorConfig(Section):
    """0.8's ``iterator``, which is also 2.x's ``batch_sampler``."""

    type: Literal["bucket", "basic"]
    batch_size: Size = 32
    sorting_keys: Harmless = None
    padding_noise: Harmless = None
    biggest_batch_first: Harmless = None
    cache_instances: Harmless = None
    max_instances_in_memory: Harmless = None


class DataLoaderConfig(Section):
    type: Literal["multiprocess", "simple"] = "multiprocess"
    batch_sampler: IteratorConfig | None = None
    batch_size: Size | None = None
    shuffle: Harmless = None
    num_workers: Harmless = None
    max_instances_in_memory: Harmless = None

    @model_validator(mode="after")
    def _check_batching(self) -> Self:
        if (self.batch_sampler is None) == (self.batch_size is None):
            raise ValueError("give one of batch_sampler and batch_size")
        return self


class VocabularyConfig(Section):
    min_count: dict[Literal["tokens"], Size] = Field(default={})
    max_vocab_size: Size | dict[Literal["tokens"], Size] | None = None


def _unwrap_regexes(section: Any) -> Any:
    """2.x keeps the list under ``regexes``."""
    return section["regexes"] if isinstance(section, dict) and section.keys() == {"regexes"} else section


class UntrainedModelConfig(ModelConfig):
    initializer: Annotated[
        list[tuple[re.Pattern[str], Annotated[InitializerConfig, typed()]]],
        BeforeValidator(_unwrap_regexes),
    ] = Field(default=[])


class Experiment(EsimConfig):
    """A whole config."""

    model: UntrainedModelConfig
    trainer: TrainerConfig
    iterator: IteratorConfig | None = None
    data_loader: DataLoaderConfig | None = Field(None, exclude=True)
    vocabulary: VocabularyConfig = VocabularyConfig()
    train_data_path: str
    validation_data_path: str | None = None
    test_data_path: str | None = None
    evaluate_on_test: bool = False
    datasets_for_vocab_creation: list[Literal["train", "validation", "test"]] | None = None
    random_seed: Seed = 13370
    pytorch_seed: Seed = 133
    numpy_seed: Harmless = None

    @model_validator(mode="after")
    def _check_sections(self) -> Self:
        if (self.iterator is None) == (self.data_loader is None):
            raise ValueError("give one of iterator (AllenNLP 0.8) and data_loader (2.x)")
        if self.validation_data_path is None and (self.trainer.patience or self.trainer.learning_rate_scheduler):
            raise ValueError("trainer.patience and trainer.learning_rate_scheduler need a validation_data_path")
        if self.evaluate_on_test and self.test_data_path is None:
            raise ValueError("evaluate_on_test needs a test_data_path")
        return self

    @property
    def batching(self) -> IteratorConfig:
        if loader := self.data_loader:
            return loader.batch_sampler or IteratorConfig(type="basic", batch_size=loader.batch_size or 0)
        assert self.iterator is not None
        return self.iterator

    def as_json(self) -> dict[str, Any]:
        """The config as AllenNLP 0.8 spells it, whichever generation it came in, with the defaults written out."""
        iterator = self.batching.model_dump()
        if self.batching.type == "bucket":
            iterator["sorting_keys"] = [["premise", "num_tokens"], ["hypothesis", "num_tokens"]]
        return self.model_dump(mode="json", exclude_none=True) | {"iterator": iterator}


def evaluate_config(path: Path, overrides: str = "") -> dict[str, Any]:
    """The config's JSON, with ``std.extVar`` reading the environment and `overrides` merged in.

    An override names its place by nesting, by dotted keys or by both; a list's items go by number.
    """
    with open_text(path) as stream:
        config = _evaluate(stream.read(), str(path))
    if overrides.strip():
        for key, value in _evaluate(overrides, "--overrides").items():
            _override(config, key, value)
    return config


def _evaluate(source: str, name: str) -> dict[str, Any]:
    variables = {key: value for key, value in os.environ.items() if _is_text(key + value)}
    try:
        value = json.loads(rjsonnet.evaluate_snippet(name, source, jpathdir=str(Path(name).parent), ext_vars=variables))
    except RuntimeError as error:
        cause, _, trace = str(error).strip().partition("\n")
        line = re.search(rf"{re.escape(name)}>?:(\d+)", trace)
        remedy = "Set it in the environment" if "external variable" in cause else "Mend the Jsonnet"
        raise InputError(cause[:300], remedy=remedy, path=name, line=int(line[1]) if line else None) from error
    if not isinstance(value, dict):
        raise InputError("is not an object", remedy="Write {key: value, ...}", path=name)
    return value


def _is_text(value: str) -> bool:
    """Whether the environment's bytes were valid UTF-8."""
    return value.encode(errors="ignore").decode() == value


def _override(section: Any, dotted_key: str, value: Any) -> None:
    name, dot, rest = dotted_key.partition(".")
    if dot:
        value = {rest: value}
    key: Any = name
    if isinstance(section, list):
        if not name.isdecimal() or int(name) >= len(section):
            cause = f"{name!r} is no place in a list of {len(section)}"
            raise InputError(cause, remedy="Count its items from 0", path="--overrides")
        key = int(name)
    if not isinstance(value, dict):
        section[key] = value
        return
    current = section[key] if isinstance(section, list) else section.get(key)
    if not isinstance(current, dict | list):
        section[key] = {}
    for inner_key, inner_value in value.items():
        _override(section[key], inner_key, inner_value)
