"""Small pieces of wording that the output of ``score`` and ``compare`` share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dialogentail.report.table import Table

if TYPE_CHECKING:
    from dialogentail.stats.bootstrap import Interval


def shorten(text: str, width: int = 60) -> str:
    text = " ".join(text[: 4 * width].split())
    return text if len(text) <= width else f"{text[: width - 1]}…"


def format_interval(interval: "Interval | None") -> str | None:
    return f"[{interval.low:z.3f}, {interval.high:z.3f}]" if interval else None


def signature_lines(signatures: Mapping[str, str]) -> Table:
    return Table("Signatures", [], [], "\n".join(signatures.values()))


def listed(names: Sequence[str]) -> str:
    """``a``, ``a and b``, ``a, b and c``."""
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
