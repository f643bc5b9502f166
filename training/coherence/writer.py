"""Composes text from the model-written lines in ``wordings/``."""

import re
from functools import cache
from importlib.resources import files
from random import Random

from dialogentail.models.judge.exchange import passages
from training.coherence.sources import fold_of_wording

WRITTEN = "written"
"""How the source of a composed sample starts."""

_CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")
_ASKING = re.compile(
    r"(?:(?:please|can|could|would|will|you|i|me|we|what|what's|who|how|why|when|where|which|is|are|was|were|do|does|did|"
    r"should|write|give|tell|explain|list|describe|name|create|make|need|want|like|to|about|help|some|many)\b\W*)*",
    re.IGNORECASE,
)
_KIND_OF_PHRASE = {
    **dict.fromkeys(("opener", "stall", "promise", "preview", "waffle", "deflect", "padding", "willing"), "filler"),
    **dict.fromkeys(("refusal", "cannot", "out of scope", "unknowing"), "refusal"),
    **dict.fromkeys(("again", "asked to repeat"), "again"),
    **dict.fromkeys(("closer", "greeting", "acknowledging"), "social"),
    **dict.fromkeys(("asking", "recalling", "inviting", "reviewing", "narrowing"), "request"),
    **dict.fromkeys(("telling", "stating", "confirming"), "content"),
    "error": "error",
    "amnesia": "amnesia",
}


@cache
def wordings(fold: int) -> dict[str, list[str]]:
    """The lines of one fold, by section. A fold that has none of a section takes its first line."""
    sections: dict[str, list[str]] = {}
    for name in ("phrases.txt", "exchanges.txt", "support.txt"):
        text = files(__package__).joinpath("wordings", name).read_text(encoding="utf-8")
        for title, body in re.findall(r"^\[([a-z ]+)\]\n((?:.+\n)+)", text, re.MULTILINE):
            lines = body.splitlines()
            sections[title] = [line for line in lines if fold_of_wording(line.split(" ‖ ")[0]) == fold] or lines[:1]
    return sections


class Writer:
    """Works with the wordings of one fold. `kinds` gathers each passage that it wrote, with which of `KINDS` it is."""

    def __init__(self, fold: int, seed: int) -> None:
        self._fold, self._random = fold, Random(f"{seed} {fold}")
        self.kinds: dict[str, str] = {}

    def _say(self, section: str, prompt: str = "", **slots: str) -> str:
        question = next(iter(passages(prompt)), None)
        topic = _ASKING.sub("", question.normalized if question else "", count=1).split()[: self._random.randint(3, 9)]
        text = self._line(section)
        for name, value in {"topic": " ".join(topic).rstrip(".?!:,") or "that", "prompt": prompt, **slots}.items():
            text = text.replace(f"<{name}>", value)
        if section in _KIND_OF_PHRASE:
            self._note(text, _KIND_OF_PHRASE[section])
        return text

    def _line(self, section: str) -> str:
        return self._filled(self._random.choice(wordings(self._fold)[section]))

    def _filled(self, line: str) -> str:
        chosen = _CHOICE.sub(lambda choice: self._random.choice(choice[1].split("|")), line)
        chosen = re.sub("<n>", lambda _: str(self._random.randint(10, 59)), chosen)
        return chosen.replace("\\n", "\n").replace("\\t", "\t")

    def _note(self, text: str, kind: str) -> None:
        self.kinds |= {part.normalized: kind for part in passages(text)}

    def _chance(self, share: float) -> bool:
        return self._random.random() < share


def joined(*texts: str) -> str:
    """So that each keeps its passages."""
    return "".join(
        text + (" " if text.endswith((".", "!", "?")) and "\n" not in text else "\n") for text in texts
    ).strip()
