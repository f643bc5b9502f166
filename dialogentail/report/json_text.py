"""Results as JSON for other programs."""

import json
from typing import Any

from dialogentail.stats.bootstrap import Undefined


def format_json(results: object) -> str:
    """Nested dataclasses as strict JSON: never NaN, but ``{"undefined": reason}`` for a statistic that has no value."""
    return json.dumps(results, default=_fields, indent=2, allow_nan=False)


def to_plain(results: object) -> dict[str, Any]:
    """What a program gets when it parses `format_json`."""
    plain: dict[str, Any] = json.loads(format_json(results))
    return plain


def _fields(value: object) -> dict[str, object]:
    return {"undefined": value.reason} if isinstance(value, Undefined) else vars(value)
