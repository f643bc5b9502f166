"""What an AllenNLP config and ELMo's ``options.json`` say that a model computes, with errors that name the key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.io.json_files import read_json

Size = Annotated[int, Field(gt=0, le=1 << 24)]
Depth = Annotated[int, Field(gt=0, le=64)]
Probability = Annotated[float, Field(ge=0, lt=1)]
# A key that is accepted and dropped: it changes speed or logging in AllenNLP, never the model.
Harmless = Annotated[Any, Field(exclude=True)]


class Section(BaseModel):
    """A part of a config. A key that it does not declare might change the model, so it is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


S = TypeVar("S", bound=Section)


def typed(default: str | None = None) -> BeforeValidator:
    """AllenNLP reads ``"adam"`` as ``{"type": "adam"}``, and some sections have a type when they name none."""

    def spell_out(section: Any) -> Any:
        if isinstance(section, str):
            return {"type": section}
        return {"type": default} | section if default and isinstance(section, dict) else section

    return BeforeValidator(spell_out)


def parse(
    schema: type[S], value: object, path: StrPath, remedy: str = "docs/training.md lists the supported keys"
) -> S:
    """Check JSON against `schema`, with an error that names the key."""
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        problems = error.errors()
        # With the wrong type, every other key of that section is wrong too and only distracts.
        problem = min(problems, key=lambda each: (each["loc"][-1:] != ("type",), each["type"] != "extra_forbidden"))
        key = _key(value, problem["loc"], missing=problem["type"] == "missing") or "the top level"
        match problem["type"]:
            case "extra_forbidden":
                cause = f"{key} is not supported"
            case "missing":
                cause = f"{key} is missing"
            case "literal_error":
                cause = f"{key} is {problem['input']!r:.60}, but only {problem['ctx']['expected']} is supported"
            case "union_tag_invalid":
                tag, tags = problem["ctx"]["tag"], problem["ctx"]["expected_tags"]
                cause = f"{key}.type is {tag!r:.60}, but only {tags} are supported"
            case "value_error":
                cause = f"in {key}, {problem['ctx']['error']}"
            case "model_type" | "model_attributes_type":
                cause = f"{key} should be an object"
            case _:
                cause = f"{key} is {problem['input']!r:.60}: {problem['msg'].removeprefix('Input ')}"
        raise InputError(cause, remedy=remedy, path=path) from error


def _key(value: Any, location: tuple[int | str, ...], *, missing: bool) -> str:
    """The dotted key as the user wrote it, without the union members' names that pydantic puts between."""
    parts = []
    for part in location[:-1] if missing else location:
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and part in range(len(value))):
            parts.append(part)
            value = value[part]  # type: ignore[index]
    return ".".join(map(str, [*parts, location[-1]] if missing else parts))


Activation = Literal["linear", "relu", "tanh", "sigmoid", "elu", "gelu", "leaky_relu"]


class ElmoIndexer(Section):
    type: Literal["elmo_characters"]
    namespace: Harmless = None


class WordIndexer(Section):
    type: Literal["single_id"] = "single_id"
    namespace: Literal["tokens"] = "tokens"
    lowercase_tokens: bool = False


Indexer = Annotated[ElmoIndexer | WordIndexer, Field(discriminator="type"), typed("single_id")]


class ReaderConfig(Section):
    type: Literal["snli"]
    token_indexers: dict[str, Indexer] = Field(default={"tokens": WordIndexer()})
    lazy: Harmless = None
    cache_directory: Harmless = None

    @model_validator(mode="before")
    @classmethod
    def _drop_default_tokenizer(cls, section: Any) -> Any:
        """0.8 calls spaCy's tokenizer ``word``, and 2.x ``spacy``."""
        if isinstance(section, dict) and section.get("tokenizer") in (
            "word",
            "spacy",
            {"type": "word"},
            {"type": "spacy"},
        ):
            return {key: value for key, value in section.items() if key != "tokenizer"}
        return section


class ElmoConfig(Section):
    type: Literal["elmo_token_embedder"]
    # None is the published model, as in AllenNLP 2.x.
    options_file: str | None = None
    weight_file: str | None = None
    # AllenNLP normalizes over the whole batch, which would make a score depend on its neighbours.
    do_layer_norm: Literal[False] = False
    dropout: Probability = 0.5
    requires_grad: bool = False
    projection_dim: Size | None = None


class EmbeddingConfig(Section):
    type: Literal["embedding"] = "embedding"
    embedding_dim: Size
    pretrained_file: str | None = None
    trainable: bool = True
    projection_dim: Size | None = None
    padding_index: Literal[0] | None = None
    vocab_namespace: Literal["tokens"] = "tokens"


TokenEmbedder = Annotated[ElmoConfig | EmbeddingConfig, Field(discriminator="type"), typed("embedding")]


class EmbedderConfig(Section):
    type: Literal["basic"] = "basic"
    token_embedders: dict[Annotated[str, Field(pattern=r"^[^.]+$")], TokenEmbedder] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _wrap_embedders(cls, section: Any) -> Any:
        """Early configs list the embedders with no ``token_embedders`` around them."""
        return (
            {"token_embedders": section} if isinstance(section, dict) and "token_embedders" not in section else section
        )


class LstmConfig(Section):
    type: Literal["lstm"]
    input_size: Size
    hidden_size: Size
    num_layers: Depth = 1
    bidirectional: bool = False
    bias: bool = True
    dropout: Probability = 0.0

    @property
    def output_size(self) -> int:
        return self.hidden_size * (2 if self.bidirectional else 1)


class FeedForwardConfig(Section):
    input_dim: Size
    num_layers: Depth
    hidden_dims: list[Size]
    activations: list[Activation]
    dropout: list[Probability]

    @model_validator(mode="before")
    @classmethod
    def _repeat_single_values(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        try:
            depth = TypeAdapter(Depth).validate_python(section.get("num_layers"))
        except ValidationError:
            depth = 1  # the field's own check reports it
        section = {"dropout": 0.0} | section
        for key in ("hidden_dims", "activations", "dropout"):
            if key in section and not isinstance(section[key], list):
                section[key] = [section[key]] * depth
        return section

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if {len(self.hidden_dims), len(self.activations), len(self.dropout)} != {self.num_layers}:
            raise ValueError(f"hidden_dims, activations and dropout must each have {self.num_layers} values, or be one")
        return self


class DotProduct(Section):
    type: Literal["dot_product"] = "dot_product"


class ModelConfig(Section):
    type: Literal["esim"]
    text_field_embedder: EmbedderConfig
    encoder: LstmConfig
    similarity_function: Annotated[DotProduct, typed()] = Field(
        validation_alias=AliasChoices("similarity_function", "matrix_attention")
    )
    projection_feedforward: FeedForwardConfig
    inference_encoder: LstmConfig
    output_feedforward: FeedForwardConfig
    output_logit: FeedForwardConfig
    dropout: Probability = 0.5

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        projection, output = self.projection_feedforward, self.output_feedforward
        for key, given, needed in (
            ("projection_feedforward.input_dim", projection.input_dim, 4 * self.encoder.output_size),
            ("inference_encoder.input_size", self.inference_encoder.input_size, projection.hidden_dims[-1]),
            ("output_feedforward.input_dim", output.input_dim, 4 * self.inference_encoder.output_size),
            ("output_logit.input_dim", self.output_logit.input_dim, output.hidden_dims[-1]),
            ("output_logit.hidden_dims", self.output_logit.hidden_dims[-1], len(LABELS)),
        ):
            if given != needed:
                raise ValueError(f"{key} is {given}, but must be {needed}")
        return self


class EsimConfig(Section):
    """A model and the reader that feeds it."""

    model: ModelConfig
    dataset_reader: ReaderConfig

    @model_validator(mode="after")
    def _check_indexers(self) -> Self:
        indexers, embedders = self.dataset_reader.token_indexers, self.model.text_field_embedder.token_embedders
        if indexers.keys() != embedders.keys():
            raise ValueError(f"token_indexers names {sorted(indexers)}, but token_embedders {sorted(embedders)}")
        for key, embedder in embedders.items():
            if isinstance(embedder, ElmoConfig) != isinstance(indexers[key], ElmoIndexer):
                raise ValueError(f"the {indexers[key].type} indexer {key!r} cannot feed {embedder.type}")
        if len({embedder.type for embedder in embedders.values()}) < len(embedders):
            raise ValueError("token_embedders may hold one ELMo and one word embedding, no more")
        return self

    @property
    def elmo(self) -> tuple[str, ElmoConfig] | None:
        """The ELMo embedder's dotted key and its settings."""
        for key, embedder in self.model.text_field_embedder.token_embedders.items():
            if isinstance(embedder, ElmoConfig):
                return f"model.text_field_embedder.token_embedders.{key}", embedder
        return None

    @property
    def word_indexer(self) -> WordIndexer | None:
        indexers = self.dataset_reader.token_indexers.values()
        return next((indexer for indexer in indexers if isinstance(indexer, WordIndexer)), None)


class TrainedModelConfig(ModelConfig):
    initializer: Harmless = None
    regularizer: Harmless = None


class ArchivedConfig(EsimConfig):
    """The config of a finished model, where it no longer matters how it was trained."""

    model_config = ConfigDict(extra="ignore")
    model: TrainedModelConfig


class _Options(Section):
    # bilm-tf also writes its training settings here; they mean nothing to a trained model.
    model_config = ConfigDict(extra="ignore")


class CharacterEmbedding(_Options):
    dim: Size


class CnnOptions(_Options):
    embedding: CharacterEmbedding
    filters: Annotated[list[tuple[Annotated[int, Field(gt=0, le=50)], Size]], Field(min_length=1, max_length=50)]
    n_highway: Annotated[int, Field(ge=0, le=64)]
    activation: Literal["relu", "tanh"]
    max_characters_per_token: Literal[50] = 50

    @property
    def n_filters(self) -> int:
        return sum(count for _, count in self.filters)


class LstmOptions(_Options):
    dim: Size
    projection_dim: Size
    n_layers: Depth
    cell_clip: NonNegativeFloat | None
    proj_clip: NonNegativeFloat | None
    use_skip_connections: Literal[True]


class ElmoOptions(_Options):
    """The sizes, and the clips and activation that the weights do not reveal."""

    char_cnn: CnnOptions
    lstm: LstmOptions


def read_elmo_options(path: Path) -> ElmoOptions:
    return parse(ElmoOptions, read_json(path), path, "Use the options.json that came with the weights")
