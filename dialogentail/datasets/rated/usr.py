"""USR (Mehri and Eskenazi 2020): contexts, each with the ground truth and several rated responses."""

from collections.abc import Iterator

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json

_GROUND_TRUTH = "Original Ground Truth"
_PERSONA = "your persona:"


def read_usr(path: StrPath) -> Iterator[Example]:
    """The ground truth is the reference and not a row, as in the published figures."""
    for item in read_json(path):
        history = tuple(Turn(line.strip()) for line in item["context"].split("\n") if line.strip())
        facts = item["fact"].split("\n")
        persona = tuple(fact.removeprefix(_PERSONA).strip() for fact in facts if fact.startswith(_PERSONA))
        references = tuple(reply["response"].strip() for reply in item["responses"] if reply["model"] == _GROUND_TRUTH)
        for reply in item["responses"]:
            if reply["model"] != _GROUND_TRUTH:
                yield Example(
                    history,
                    reply["response"].strip(),
                    system=reply["model"],
                    references=references,
                    persona=persona,
                    ratings=tuple(map(float, reply["Overall"])),
                )
