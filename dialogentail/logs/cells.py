"""Lists and objects that stand in a text, as JSON or as Python and NumPy print them."""

import ast
import re
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.json_files import parse_json

LIST_START = re.compile(r"""\[\s*(["']|\{\s*["']|\[\s*["'{]|\(["']|\]\Z)""")
_OBJECT_START = re.compile(r"""\{\s*["'}]""")
_ITEM_AND_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\})(\s+(?=['"{]))?""")


def from_cell(value: object) -> Any:
    """The list or object that a text spells out. Any other value, and a text that only starts like one, is kept."""
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    return _literal(value) if LIST_START.match(value) or _OBJECT_START.match(value) else value


def unquoted(value: object) -> Any:
    """The text that a JSON string spells out, as tracers store even a plain text. Any other value is kept."""
    if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"':
        with suppress(InputError):
            return parse_json(value)
    return value


@lru_cache(maxsize=8)  # a cell is looked at for its layout, and then for each path into it
def _literal(text: str) -> Any:
    with suppress(InputError):
        return parse_json(text)
    # NumPy prints no commas, and Python would join the strings on either side of the gap into one.
    literal = _ITEM_AND_GAP.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(literal)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
    return value if isinstance(value, list | dict) else text
