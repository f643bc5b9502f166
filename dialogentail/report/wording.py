"""One way to write each kind of number, and users' text made safe to show."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dialogentail.stats.bootstrap import Interval

UNNAMED = "(unnamed)"

_BREAK = re.compile(r"[\t\n\r\u2028\u2029]")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""`text` on one line. What a terminal would obey, or XML refuse, is spelled out, as in ``\x1b``."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], _BREAK.sub(" ", text))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:z.3f}" if isinstance(value, float) else printable(str(value))


def format_coefficient(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """A number that cannot pass 1, without its leading zero.

    >>> format_coefficient(-0.0512), format_coefficient(0.25, 2, signed=True)
    ('-.051', '+.25')
    """
    return re.sub(r"^([-+]?)0\.", r"\1.", f"{value:{'+' if signed else ''}z.{digits}f}")


def format_estimate(value: float, interval: "Interval | None", *, signed: bool = False) -> str:
    """A coefficient and its interval, as in ``.491 [.42, .55]``."""
    ends = f" [{format_coefficient(interval.low, 2)}, {format_coefficient(interval.high, 2)}]" if interval else ""
    return format_coefficient(value, signed=signed) + ends


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_p(p: float) -> str:
    return "<.001" if p < 0.001 else format_coefficient(p)


def format_interval(interval: "Interval | None") -> str | None:
    return f"[{interval.low:z.3f}, {interval.high:z.3f}]" if interval else None


def shorten(text: str, width: int = 60) -> str:
    text = " ".join(text[: 4 * width].split())
    return text if len(text) <= width else f"{text[: width - 1]}…"


def listed(names: Sequence[str]) -> str:
    """``a``, ``a and b``, ``a, b and c``."""
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def listed_briefly(names: Sequence[str], most: int = 5) -> str:
    """`listed`, with ``and 45 others`` past `most` names."""
    return listed(names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} others"])


def format_share(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def format_score(value: float, tie: float = 0, *, signed: bool = False) -> str:
    """Three places, or three digits where the places would hide a number that is more than `tie`."""
    return f"{value:{'+' if signed else ''}z{'.2e' if tie < abs(value) < 0.001 else '.3f'}}"


def excerpt(text: str, span: tuple[int, int] | None, width: int) -> str:
    """`shorten`, keeping the passage at `span` in sight and marked.

    >>> excerpt("It shipped today. Bananas are yellow.", (18, 25), 24)
    '…oday. «Bananas» are ye…'
    """
    if span is None:
        return shorten(text, width)
    before, after = (
        re.sub(r"\s+", " ", part) for part in (text[: span[0]][-4 * width :], text[span[1] :][: 4 * width])
    )
    passage = f"«{shorten(text[span[0] : span[1]], width - 4)}»"
    room = width - len(passage)
    lead = max(room // 2, room - len(after), 1)
    before = before if len(before) <= lead else f"…{before[len(before) - lead + 1 :]}"
    room -= len(before)
    return before + passage + (after if len(after) <= room else f"{after[: max(room - 1, 0)]}…")
