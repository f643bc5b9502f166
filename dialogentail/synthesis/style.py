"""Write added text as the dialogues are written, so that case and spacing do not give a label away."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from dialogentail.text import normalize

_TOKEN = re.compile(r"\d+(?:[.,:]\d+)+|\w+(?:['’]\w+)*|\S")
_SPACED_MARK = re.compile(r" (?=[.,!?;:](?!\d))")
_ATTACHED_MARK = re.compile(r"\w[.,!?;:](?!\d)")


@dataclass(frozen=True, slots=True)
class Style:
    """ConvAI2 is `lower_case` and `spaced`: ``hi , how are you ?``."""

    lower_case: bool
    spaced: bool

    @classmethod
    def of(cls, turns: Iterable[str]) -> "Style":
        text = "\n".join(turns)
        return cls(text.islower(), len(_SPACED_MARK.findall(text)) > len(_ATTACHED_MARK.findall(text)))

    def apply(self, text: str) -> str:
        if self.lower_case:
            text = text.lower()
        elif text.islower():
            text = normalize(text)
        else:
            text = text[:1].upper() + text[1:]
        return " ".join(_TOKEN.findall(text)) if self.spaced else _SPACED_MARK.sub("", " ".join(text.split()))
