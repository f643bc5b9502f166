"""The CSV of Gupta et al. (2019): mean ratings, and several references for each context."""

import csv
from collections.abc import Iterator

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath, open_text


def read_gupta(path: StrPath) -> Iterator[Example]:
    with open_text(path) as stream:
        for row in csv.DictReader(stream):
            yield Example(
                tuple(Turn(turn.strip()) for turn in row["context"].split("||||")),
                row["response"].strip(),
                system=row["model"],
                references=tuple(reference.strip() for reference in row["all_references"].split("\t")),
                ratings=(float(row["human_average_rating"]),),
            )
