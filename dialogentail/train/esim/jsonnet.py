"""Evaluating a Jsonnet config as ``allennlp train`` does."""

import json
import os
import re
from pathlib import Path
from typing import Any

import rjsonnet

from dialogentail.errors import InputError
from dialogentail.formats.files import open_text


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
