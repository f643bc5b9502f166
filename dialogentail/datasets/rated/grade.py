"""GRADE (Huang et al. 2020): one list of judgments for three corpora, with the references in files of their own."""

import json
from collections.abc import Iterator, Mapping

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath, read_lines
from dialogentail.formats.json_files import read_json


def read_grade(path: StrPath, corpus: str, reference_files: Mapping[str, StrPath]) -> Iterator[Example]:
    """One corpus's rows. `reference_files` gives each system's references, a line for each of its rows."""
    references = {system: iter([line for _, line in read_lines(file)]) for system, file in reference_files.items()}
    for item in read_json(path):
        if item["Dataset"].removesuffix("_EVAL") == corpus:
            yield Example(
                tuple(Turn(turn.strip()) for turn in item["Context"].split("|||")),
                item["Response"].strip(),
                system=item["DialogModel"],
                references=(next(references[item["DialogModel"]]).strip(),),
                ratings=tuple(map(float, json.loads(item["HumanScores"]))),
            )
