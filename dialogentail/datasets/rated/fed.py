"""FED (Mehri and Eskenazi 2020): the rated turns of each conversation, then the whole conversation."""

from collections.abc import Iterator

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json

_ROLES = {"User": "user", "System": "assistant"}


def read_fed(path: StrPath) -> Iterator[Example]:
    """The rated turns. Those of one conversation share its id, so that they are resampled together."""
    conversation = 0
    for item in read_json(path):
        if "response" not in item:
            conversation += 1
            continue
        yield Example(
            tuple(map(_turn, item["context"].split("\n"))),
            _turn(item["response"]).content,
            system=item["system"],
            conversation_id=f"fed-{conversation}",
            # Raters could answer in words, such as "N/A (no errors)": that is no rating, not 0.
            ratings=tuple(float(rating) for rating in item["annotations"]["Overall"] if not isinstance(rating, str)),
        )


def _turn(line: str) -> Turn:
    speaker, _, content = line.partition(":")
    return Turn(content.strip(), _ROLES[speaker])
