"""Checking JSON against a schema, with errors that name the key."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath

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


def parse(schema: type[S], value: object, path: StrPath, remedy: str = "docs/esim.md lists the supported keys") -> S:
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
