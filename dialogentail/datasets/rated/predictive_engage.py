"""PredictiveEngage (Ghazarian et al. 2020): a CSV row for each single judgment."""

import csv
from collections import defaultdict
from collections.abc import Iterator

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath, open_text


def read_predictive_engage(path: StrPath) -> Iterator[Example]:
    """The file names no systems: its first half judges generated replies, its second half the true ones."""
    ratings: dict[tuple[str, str], list[float]] = defaultdict(list)
    with open_text(path) as stream:
        for row in csv.DictReader(stream):
            ratings[row["query"].strip(), row["response"].strip()].append(float(row["human_score"]))
    pairs = list(ratings)
    generated, true = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    for system, half in (("generated", generated), ("ground-truth", true)):
        for (query, response), (_, truth) in zip(half, true, strict=True):
            references = (truth,) if system == "generated" else ()
            judgments = tuple(ratings[query, response])
            yield Example((Turn(query),), response, system=system, references=references, ratings=judgments)
