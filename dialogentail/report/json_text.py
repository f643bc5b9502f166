"""Results as JSON for other programs."""

import json

from dialogentail.stats.bootstrap import Undefined


def format_json(results: object) -> str:
    """Nested dataclasses as strict JSON: never NaN, but ``{"undefined": reason}`` for a statistic that has no value."""
    return json.dumps(results, default=_fields, indent=2, allow_nan=False)


def _fields(value: object) -> dict[str, object]:
    return {"undefined": value.reason} if isinstance(value, Undefined) else vars(value)
