import pytest
import sacrebleu

ROOT_HALF = 0.5**0.5


@pytest.mark.parametrize(
    ("name", "reply", "reference", "expected"),
    [
        ("average", "cat dog", "fish", 7 / 5 * ROOT_HALF),
        ("average", "cat cat dog", "cat", 2 / 5**0.5),
        # cat and dog meet fish at .6 and .8; fish meets dog at .8.
        ("greedy", "cat dog", "fish", (0.7 + 0.8) / 2),
        ("greedy", "bird", "cat", -2 / 5**0.5),
        # The extrema of cat and bird are (-2, 1): magnitude decides, and the sign stays.
        ("extrema", "cat bird", "dog", 1 / 5**0.5),
        ("extrema", "cat dog", "fish bird", 7 / 5 * ROOT_HALF),
    ],
)
def test_worked_examples(score, plane, name, reply, reference, expected):
    rows = score(name, ([], reply, reference), ([], reference, reply), embedding=plane)
    assert rows == [{name: pytest.approx(expected)}] * 2


@pytest.mark.parametrize("name", ["average", "greedy", "extrema"])
@pytest.mark.parametrize(
    ("reply", "references", "expected"),
    [
        ("cat", ["dog", "fish", "", "bird"], 0.6),
        ("Cat, zebra nothing!", ["fish"], 0.6),
        ("cat <unk> [SEP] __unk__ </s>", ["[UNK] fish"], 0.6),
        ("cat", [], None),
        ("cat", ["zebra"], None),
        ("zebra", ["cat"], None),
        ("", ["cat"], None),
    ],
)
def test_the_best_reference_counts_and_only_known_words_do(score, plane, name, reply, references, expected):
    assert score(name, ([], reply, *references), embedding=plane) == [{name: pytest.approx(expected)}]


def test_bleu_is_sacrebleus(score):
    reply, references = "I like small cats.", ["I like cats.", "small cats are fine"]
    rows = score("bleu", ([], reply, *references), ([], reply, reply), ([], reply), ([], reply, " "), ([], "", reply))
    assert [row["bleu"] for row in rows] == [sacrebleu.sentence_bleu(reply, references).score, 100, None, None, None]


def test_length_counts_words(score):
    assert score("length", ([], " I don't\tknow. "), ([], "")) == [{"length": 3}, {"length": None}]
