"""The evaluation sets of Dialogue NLI (Welleck et al. 2019): contexts with a persona and candidate replies."""

from collections.abc import Iterator, Sequence

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json_lines

# The random candidates are left out: nobody checked them against the persona.
_CANDIDATES = {"label": ("true", 1.0), "similar": ("entailed", 1.0), "neg": ("contradicting", 0.0)}


def read_dnli_candidates(path: StrPath) -> Iterator[Example]:
    """Each candidate, rated 1 if it is consistent with the persona and 0 if not; its kind is its system."""
    for _, item in read_json_lines(path):
        history = alternating_turns(item["prefix"])
        for kind, (system, rating) in _CANDIDATES.items():
            for reply in item["candidates"][kind]:
                yield Example(
                    history,
                    reply,
                    system=system,
                    references=tuple(item["eval_labels"]),
                    persona=tuple(item["persona"]),
                    ratings=(rating,),
                )


def alternating_turns(texts: Sequence[str]) -> tuple[Turn, ...]:
    """The history of two speakers who are known to take strict turns, the user last."""
    return tuple(Turn(text, "user" if (len(texts) - i) % 2 else "assistant") for i, text in enumerate(texts))
