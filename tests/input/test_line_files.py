"""The response file and parallel text files, where a line's place is its meaning."""

import pytest

from dialogentail.errors import InputError
from dialogentail.logs.parallel import read_parallel
from dialogentail.logs.response_file import PAPER_SYSTEMS, Sample, read_response_file


def blocks(samples, systems):
    return ("first\tsecond\ntruth\n" + "reply\n" * systems) * samples


def test_the_papers_systems_are_the_default(save):
    assert read_response_file(save(blocks(1, 4))) == [
        Sample(("first", "second"), "truth", dict.fromkeys(PAPER_SYSTEMS, "reply"))
    ]


@pytest.mark.parametrize("ending", ["\n\n", "\n\n\n", "\n" * 20, "\n \n\t\n"])
def test_an_empty_last_response_survives_trailing_blank_lines(read, ending):
    examples = read("hello there\n\nhi\n\nok" + ending, "a.txt", generator_types="abcd")
    assert [example.response for example in examples] == ["hi", "", "ok", ""]
    assert (examples[0].turns, examples[0].references) == (("hello there",), ())


@pytest.mark.parametrize("history", ["[deleted]", "{sigh}", '"Well, chat', "yes, conversation", "response"])
def test_a_history_that_looks_like_another_format(read, history):
    assert read(f"{history}\ntruth\na\nb\nc\nd\n", "a.txt")[0].turns == (history,)


def test_a_response_file_may_have_any_name(read):
    assert len(read(blocks(2, 1), "a.tsv", generator_types=["a"])) == 2


def test_a_line_count_that_does_not_fit_names_both_numbers(refusal):
    message = refusal(blocks(2, 3), "a.txt", generator_types=["a", "b"])
    assert message.startswith("has 10 lines")
    assert "2 systems (a, b) make blocks of 4 lines" in message
    assert refusal("a\nb\nc\n", "a.txt").startswith("has 3 lines, but 4 systems")


@pytest.mark.parametrize(
    ("content", "systems"), [(blocks(6, 3), "abcd"), (blocks(2, 3) + "\n\n", "abcd"), (blocks(6, 4), "a")]
)
def test_a_line_count_that_fits_by_chance(refusal, content, systems):
    assert "tab-separated histor" in refusal(content, "a.txt", generator_types=systems)


def test_a_stray_tab_is_no_fault(read):
    assert len(read(blocks(3, 4).replace("reply", "re\tply", 1), "a.txt")) == 12


def test_a_system_named_twice(save):
    with pytest.raises(InputError, match="names 'a' twice"):
        read_response_file(save(blocks(1, 2)), ["a", "a"])


def test_parallel_files_keep_empty_lines_in_place(save):
    references = [save("r\n\n\ns\n"), save("t\n\n\n\n")]
    examples = read_parallel(save("a\tb\n\nc ||| d\ne\n\n\n"), save("hi\n\n\nok"), references)
    assert [(e.id, e.turns, e.response, e.references) for e in examples] == [
        (0, ("a", "b"), "hi", ("r", "t")),
        (1, (), "", ()),
        (2, ("c", "d"), "", ()),
        (3, ("e",), "ok", ("s",)),
    ]


def test_responses_without_contexts_are_separate_conversations(save):
    assert [example.conversation_id for example in read_parallel(None, save("a\nb\n"))] == ["0", "1"]


def test_parallel_files_of_different_lengths(save):
    with pytest.raises(InputError, match=r"short.txt: has 2 lines, but .*long.txt has 4\."):
        next(read_parallel(save("a\nb\nc\nd\n\n", "long.txt"), save("a\nb\n", "short.txt")))
