from dataclasses import replace

import pytest

from dialogentail.datasets.rated import ALL_REPORT_SETS, GROUPS, load_rated
from dialogentail.dialogue import Source


@pytest.mark.parametrize(
    ("name", "rows", "faulty"),
    [
        ("ragtruth", 2617, 1079),
        ("d2t-eval", 1200, 798),
        ("quintd", 1200, 917),
        ("qa-feedback", 500, 198),
        ("begin", 4836, 3044),
        ("faithdial-audit", 2404, 1642),
        ("q2", 1088, 460),
        ("factcg", 2068, 1034),
    ],
)
def test_each_reply_stands_beside_its_sources(public_data, name, rows, faulty):
    examples = load_rated(name).examples
    assert (len(examples), sum(example.rating == 0 for example in examples)) == (rows, faulty)
    assert sum(not example.sources for example in examples) <= 2  # two questions of qa-feedback have no passage
    assert (name in ALL_REPORT_SETS) == (name not in GROUPS["grounding-fit"]) == (name == "ragtruth")


def test_a_sets_hash_tells_its_sources_apart(public_data):
    rated = load_rated("q2")
    other = [replace(example, sources=(Source("document", "Other."),)) for example in rated.examples]
    assert replace(rated, examples=other).sha256() != rated.sha256()
