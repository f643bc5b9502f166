"""From a row of a score table back to the conversation that it is about."""

from collections.abc import Mapping
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.formats.messages import as_history
from dialogentail.formats.values import Notation, as_id, as_ratings, as_text, as_texts


def row_example(row: Mapping[Any, Any], system: str | None = None) -> Example:
    """As much of the example as the row holds; other tools' scores may come with no text at all."""
    notation = Notation()
    return Example(
        history=as_history([row.get("history")], notation),
        response=as_text(row.get("response"), "response"),
        id=as_id(row.get("id")),
        system=system,
        conversation_id=row["conversation_id"],
        persona=as_texts([row.get("persona")], "persona", notation),
        ratings=as_ratings([row.get("rating")], notation),
    )
