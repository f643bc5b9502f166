from math import log10

import pytest

from dialogentail.errors import InputError
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.dull import DullPatterns


def patterns(tmp_path, *lines):
    (tmp_path / "dull.txt").write_text("\n".join(lines))
    return tmp_path / "dull.txt"


@pytest.mark.parametrize(
    ("reply", "similarity", "distance"),
    [
        ("fish", 0.6, 0.4),
        ("bird", -2 / 5**0.5, 1 + 2 / 5**0.5),
        # The mean of "know" and "fish" is (2, 2). Of these two content words, the wildcard holds one.
        ("I don't know fish", 0.5**0.5 * (1 + log10(3 / 4)), (1 - 0.5**0.5) * (1 + log10(4 / 3))),
        ("", None, None),
        ("zebra nothing", None, None),
    ],
)
def test_worked_examples(score, plane, reply, similarity, distance):
    for name, expected in [("semantic_similarity", similarity), ("semantic_distance", distance)]:
        assert score(name, (["a cat"], reply), embedding=plane) == [{name: pytest.approx(expected)}]


def test_the_whole_history_and_each_of_its_last_turns(score, plane):
    [row] = score("semantic_similarity", (["cat", "dog"], "fish"), embedding=plane, last_turns=3)
    assert list(row.values()) == pytest.approx([0.7 * 2**0.5, 0.8, 0.6, None])


def test_only_the_end_of_a_very_long_history_is_read(score, plane):
    [row] = score("semantic_similarity", (["dog"] * 488 + ["cat"] * 512, "cat"), embedding=plane)
    assert row == {"semantic_similarity": 1}


@pytest.mark.parametrize(
    "reply",
    ["I don't know.", "i do not know .", "I DO N'T KNOW!", "i don ' t know", "I don’t know...", "Well , I don't know"],
)
def test_a_dull_reply_is_dull_however_it_is_written(reply):
    assert DullPatterns().penalty(reply) == pytest.approx(log10(3 / 2))


@pytest.mark.parametrize(
    ("reply", "content_words", "left"),
    [
        ("I'm not sure about red pandas.", 3, 2),
        ("I'm not sure about", 1, 0),
        ("I am not sure about cats, my good friend!", 4, 1),  # Of two patterns, the one that leaves less.
        ("Honestly I am not sure about pandas.", 3, 3),  # The whole reply has to match.
        ("I am not sure aboutness matters.", 3, 3),
    ],
)
def test_the_penalty_counts_the_content_words_that_the_wildcards_hold(tmp_path, reply, content_words, left):
    dull = DullPatterns(patterns(tmp_path, "i am not sure about $1 .", "", "I'm not sure about $1, my good friend"))
    assert dull.penalty(reply) == pytest.approx(log10((2 + content_words) / (2 + left)))


@pytest.mark.parametrize("reply", ["I know a good place for pizza.", "Yes, two cats.", "My sister is a vet."])
def test_an_informative_reply_is_not_marked_down(reply):
    assert DullPatterns().penalty(reply) == 0


def test_patterns_are_text_and_not_regular_expressions(tmp_path):
    dull = DullPatterns(patterns(tmp_path, "cats (a+)+ [x", " ".join(["$1 cats"] * 30) + " dogs"))
    assert dull.penalty("cats " * 500) == 0
    assert dull.penalty("cats (a+)+ [x") > 0


def test_a_file_without_patterns_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"dull\.txt: holds no pattern"):
        DullPatterns(patterns(tmp_path, "", "$1 ."))


def test_editing_the_patterns_or_the_vectors_changes_the_settings(tmp_path, plane):
    options = MetricOptions(embedding=str(plane), dull_responses=str(patterns(tmp_path, "no idea")))
    settings = [create_metric("semantic_distance", options).settings]
    patterns(tmp_path, "no clue")
    settings.append(create_metric("semantic_distance", options).settings)
    plane.write_text("cat 1 1\n")
    settings.append(create_metric("semantic_distance", options).settings)
    assert len(set(map(str, settings))) == 3
