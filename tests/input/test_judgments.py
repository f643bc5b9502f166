import os
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.logs.judgments import join_judgments, read_judgments

EXAMPLES = [
    Example((Turn(f"question {sample}"),), "answer", id=2 * sample + place, system=system)
    for sample in range(3)
    for place, system in enumerate(["HRED", "TA-Seq2Seq"])
]
TRIPLES = [(example.system, example.id // 2 + 1, example.id / 2) for example in EXAMPLES]
RATINGS = [0, 0.5, 1, 1.5, 2, 2.5]


def table(triples, header="system,index,rating"):
    return "\n".join([header, *(",".join(map(str, triple)) for triple in triples)])


@pytest.fixture
def join(save):
    return lambda content, name="ratings.csv", examples=EXAMPLES: [
        example.rating for example in join_judgments(examples, save(content, name))
    ]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("name", ["ratings.pkl", "download"])
def test_pickles_with_numpy_scalars(join, protocol, name):
    kinds = [np.float64, np.float32, np.float16] * 2
    triples = [(np.str_(s), np.int64(i), kind(r)) for (s, i, r), kind in zip(TRIPLES, kinds, strict=True)]
    assert join(pickle.dumps(triples, protocol), name) == RATINGS


def test_a_pickle_from_python_2(save):
    content = (
        b"(lp0\n(S'caf\\xc3\\xa9'\np1\nI1\ncnumpy.core.multiarray\nscalar\np2\n(cnumpy\ndtype\np3\n(S'f8'\np4\nI0\nI1\n"
        b"tp5\nRp6\n(I3\nS'<'\np7\nNNNI-1\nI-1\nI0\ntp8\nbS'\\x00\\x00\\x00\\x00\\x00\\x00\\xf8?'\np9\ntp10\nRp11\ntp12\na."
    )
    [judgment] = read_judgments(save(content, "ratings.pkl"))
    assert (judgment.system, judgment.index, judgment.ratings) == ("café", 1, (1.5,))


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_runs_no_code(join, tmp_path, protocol):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match=r"asks to run '\w+.mkdir'"):
        join(pickle.dumps([MakesFolder()], protocol), "ratings.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(TRIPLES)[:40], "not a whole pickle"),
        (b"", "not a whole pickle"),
        (b"\x80\x02]r\xff\xff\xff\x7f.", "a reference is out of range"),
        (pickle.dumps(pd.DataFrame(TRIPLES)), "an object such as a DataFrame"),
        (pickle.dumps(3), "holds 3, not a list"),
        (pickle.dumps([TRIPLES[0], ("HRED", 2)]), r"in item 2, \('HRED', 2\) is not"),
    ],
    ids=["cut", "empty", "memo", "frame", "number", "pair"],
)
def test_bad_pickles(join, content, cause):
    with pytest.raises(InputError, match=f"ratings.pkl: .*{cause}"):
        join(content, "ratings.pkl")


@pytest.mark.parametrize(
    "content",
    [
        table(reversed(TRIPLES)),
        table((system, index - 1, rating) for system, index, rating in TRIPLES),
        table((system.lower().replace("-", "_"), f"0{index}.0", rating) for system, index, rating in TRIPLES),
        "Ratings\n\n" + table(TRIPLES, "Model,Sample,Score").replace(",", ";").replace(".", ","),
        table(TRIPLES, "system,id,rating"),
        table(enumerate(RATINGS), "id,rating"),
        [list(triple) for triple in TRIPLES],
        str([list(triple) for triple in TRIPLES]).replace("'", '"'),
    ],
)
def test_ways_to_write_ratings(join, content):
    assert join(content, "ratings") == RATINGS


def test_a_row_for_each_rater(save):
    rows = [(*triple[:2], rating, rater) for triple in TRIPLES for rater, rating in (("b", 3), ("a", 1))]
    joined = join_judgments(EXAMPLES, save(table(rows, "system,index,rating,rater"), "ratings.csv"))
    assert {example.ratings for example in joined} == {(1, 3)}


def test_samples_that_carry_their_number_may_be_in_any_order(join):
    numbered = [replace(example, id=example.id // 2) for example in reversed(EXAMPLES)]
    assert join(table(TRIPLES), examples=numbered) == RATINGS[::-1]


def test_ids_of_the_users_own(join):
    examples = [replace(example, id=f"r{example.id}") for example in EXAMPLES]
    assert join("id,rating\nr5,1\nr0,2\n", examples=examples) == [2, None, None, None, None, 1]
    with pytest.raises(InputError, match=r":3: ratings that match no response: index r9;"):
        join("id,rating\nr5,1\nr9,2\n", examples=examples)


def test_missing_ratings_are_named(join, caplog):
    assert join(table([*TRIPLES[1:-1], ("TA-Seq2Seq", 3, "N/A")])) == [None, *RATINGS[1:-1], None]
    assert "missing rating: HRED 1, TA-Seq2Seq 3." in caplog.text


def test_ratings_of_a_further_system_are_named(join, caplog):
    assert join(table([*TRIPLES, ("ground_truth", 0, 3)])) == RATINGS
    assert "match no response: ground_truth 0" in caplog.text


def test_a_pickle_of_the_first_samples_counts_from_1(join):
    assert join(pickle.dumps(TRIPLES[:2]), "ratings.pkl") == [0, 0.5, None, None, None, None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table([*TRIPLES, TRIPLES[2]]), ":8: duplicate ratings: HRED 2"),
        (table([*TRIPLES, ("HRED", 4, 1)]), ":8: ratings that match no response: HRED 4"),
        (table(TRIPLES).replace("HRED", "THRED"), "no response: THRED 1, THRED 2, THRED 3; .*missing rating: HRED 1"),
        (table(TRIPLES[:4]), "could count from 0 or from 1"),
        (table([("HRED", 1.5, 1)]), ":2: the index '1.5' is not a whole number"),
        (table(TRIPLES, "system,index,grade"), ":2: found no rating"),
        (table([(1, 2), (2, 2), (3, 2)], "index,rating"), "would fit several responses"),
        (table([]), "holds no ratings"),
    ],
)
def test_ratings_that_do_not_fit(join, content, cause):
    with pytest.raises(InputError, match=cause):
        join(content)
