"""The layout in which DSTC10 republished the ratings of Zhao et al. (2020) and Gupta et al. (2019)."""

from collections.abc import Iterator

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json


def read_dstc10(path: StrPath, quality: str) -> Iterator[Example]:
    for item in read_json(path):
        yield Example(
            tuple(Turn(line.strip()) for line in item["context"].split("\n") if line.strip()),
            item["response"].strip(),
            system=item["model"],
            references=tuple(reference.strip() for reference in item["reference"]),
            ratings=tuple(map(float, item["annotations"][quality])),
        )
