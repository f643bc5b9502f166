"""ELMo's ``options.json``: the sizes, and the clips and activation that the weights do not reveal."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat

from dialogentail.formats.json_files import read_json
from dialogentail.models.allennlp.schema import Depth, Section, Size, parse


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
    char_cnn: CnnOptions
    lstm: LstmOptions


def read_elmo_options(path: Path) -> ElmoOptions:
    return parse(ElmoOptions, read_json(path), path, "Use the options.json that came with the weights")
