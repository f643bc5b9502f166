"""The parts of an AllenNLP config that decide what an ESIM model computes, with AllenNLP's defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from dialogentail.dialogue import LABELS
from dialogentail.models.allennlp.schema import Depth, Harmless, Probability, Section, Size, typed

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
