import json

import numpy as np
import pandas as pd
import pytest

from dialogentail.dialogue import Turn
from dialogentail.errors import InputError
from dialogentail.io.files import MAX_LINE_LENGTH
from dialogentail.io.json_files import MAX_JSON_DEPTH, read_json, read_json_lines
from dialogentail.logs.messages import MAX_TURNS
from dialogentail.logs.reading import example_from_record

ROW = {"history": ["hi"], "response": "hello"}
LINE = json.dumps(ROW) + "\n"


def test_every_field(read):
    record = {
        "id": "a1",
        "system": "bot",
        "conversation_id": 7,
        "history": [{"role": "system", "content": "Be kind."}, {"role": "Human", "content": "hi"}, "well?"],
        "response": " hello ",
        "references": ["hey", ""],
        "persona": "I like tea.",
        "rating": [4, None, "N/A (unclear)", "5"],
        "topic": {"name": "greeting"},
    }
    [example] = read([record])
    assert (example.id, example.system, example.conversation_id, example.response) == ("a1", "bot", "7", "hello")
    assert example.history == (Turn("hi", "user"), Turn("well?"))
    assert (example.references, example.persona, example.ratings) == (("hey",), ("I like tea.",), (4, 5))
    assert example.extra == {"topic": {"name": "greeting"}}


def test_empty_responses_keep_their_place(read):
    examples = read([ROW | {"response": response} for response in ["hi", "", None, "ok"]])
    assert [(example.id, example.response) for example in examples] == [(0, "hi"), (1, ""), (2, ""), (3, "ok")]


@pytest.mark.parametrize("content", ["", "\n\n", "[]", "[\n]\n"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.txt"])
def test_no_rows_give_no_examples(read, content, name, caplog):
    assert read(content, name) == []
    assert "holds no rows" in caplog.text


@pytest.mark.parametrize(
    ("history", "turns"),
    [
        ("hello there", [Turn("hello there")]),
        ("two\nlines\tand a tab", [Turn("two\nlines\tand a tab")]),
        ('["text", "that looks like a list"]', [Turn('["text", "that looks like a list"]')]),
        ("a|||b __eou__ c __eou__", [Turn("a"), Turn("b"), Turn("c")]),
        (["a ||| b"], [Turn("a ||| b")]),
        (np.array(["a", "b"]), [Turn("a"), Turn("b")]),
        ([Turn("a", "user")], [Turn("a", "user")]),
        ("User: a\nb\nSystem: c", [Turn("a\nb", "user"), Turn("c", "assistant")]),
        ("System: Be kind.\nHuman: a\nAssistant: b", [Turn("a", "user"), Turn("b", "assistant")]),
    ],
)
def test_histories(history, turns):
    assert list(example_from_record({"history": history, "response": "x"}).history) == turns


def test_a_speaker_label_is_dropped_only_after_a_transcript():
    assert example_from_record({"history": "User: hi", "response": "System: hello"}).response == "hello"
    assert example_from_record({"history": "hi", "response": "System: hello"}).response == "System: hello"


@pytest.mark.parametrize("gap", [None, float("nan"), np.float32("nan"), pd.NA])
def test_gaps_in_a_data_frame(gap):
    example = example_from_record(dict.fromkeys(["history", "response", "system", "reference", "rating"], gap))
    assert (example.history, example.response, example.system, example.references) == ((), "", None, ())
    assert example.rating is None


def test_rows_without_a_history_are_not_one_conversation(read):
    first, second, third = read([{"response": "x", "reference": reference} for reference in "aba"])
    assert first.conversation_id == third.conversation_id != second.conversation_id


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([ROW] * 2),
        json.dumps([ROW] * 2, indent=2),
        json.dumps({"version": 1, "data": [ROW] * 2}, indent=2),
        (json.dumps(ROW, indent=2) + "\n") * 2,
        f"\ufeff{LINE} \n\ufeff{LINE}\n\n",
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "download"])
def test_ways_to_write_records(read, content, name):
    assert read(content, name) == read([ROW] * 2)


def test_a_list_on_one_line_may_be_longer_than_a_line(read):
    assert len(read(json.dumps([ROW | {"note": "x" * (MAX_LINE_LENGTH // 10)}] * 11))) == 11


def test_half_an_emoji_becomes_a_replacement_character(read):
    assert read(r'{"history": "\ud83d\ude00", "response": "cut \ud83d"}')[0].response == "cut \ufffd"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINE + '{"history": ["hi"],\n' + LINE, "2: not valid JSON"),
        (LINE + LINE[:25], "2: not valid JSON (unterminated string"),
        ('{\n"history": "a",\n"response": b\n}', "3: not valid JSON (expecting value, at column 13)"),
        ("[\n" + LINE + LINE + "]", "3: not valid JSON (expecting ',' or ']')"),
        ("[\n" + LINE + ",", "3: the file ends before"),
        ("[\n" + LINE + "]\n" + LINE, "4: more follows"),
        (LINE + '\n"hello"', "3: 'hello' is not a JSON object"),
        ([ROW, {"history": "a"}], "2: found no response among 'history'"),
        ([{"earlier": "a", "response": "b"}], "1: found no history among 'earlier', 'response'"),
        ([ROW | {"response": ["a", "b"]}], "1: the response is not text"),
        ([ROW | {"history": [["a", "b", "c"]]}], "1: the turn is not text"),
        ([ROW | {"rating": float("inf")}], "1: the rating inf is not a number"),
        ([ROW | {"rating": 10**400}], "1: the rating 1000"),
        ([ROW | {"history": ["a"] * (MAX_TURNS + 1)}], "1: the conversation has more turns than the limit"),
        ('{"id": ' + "1" * 5000 + "}", "1: a number has thousands of digits"),
        ('{"a":' + "[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH + "}", "1: the JSON is nested deeper"),
        ("[" * 200_000, "1: the JSON is nested deeper"),
        ('{"response": "' + "a" * MAX_LINE_LENGTH, "1: the JSON value is longer than the limit"),
        ("```json\n" + LINE + "```", "1: starts with a Markdown code fence"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_placed(refusal, content, message):
    assert refusal(content).startswith(message)


def test_values_at_the_limits_are_read(read):
    nested = json.loads("[" * (MAX_JSON_DEPTH - 1) + "]" * (MAX_JSON_DEPTH - 1))
    assert len(read([ROW | {"history": ["a"] * MAX_TURNS, "nested": nested}])[0].history) == MAX_TURNS


def test_skipped_rows_are_listed_and_counted(read, caplog):
    content = LINE + '{"history": [\n' + LINE + "oops\n" + '{"history": "a"}\n' + LINE + '{"cut'
    assert len(read(content, skip_bad_rows=True)) == 3
    assert [message.split(":")[1] for message in caplog.messages] == ["2", "4", "5", "7", " skipped 4 bad rows."]


def test_skipping_every_row_is_an_error(refusal):
    assert refusal([{"a": 1}] * 2, skip_bad_rows=True).startswith("no row could be read (2 skipped)")


def test_a_misspelt_choice_of_key_is_said(read, caplog):
    read([ROW | {"grade": 3}], columns={"rating": "garde"})
    assert "names 'garde' as the rating" in caplog.text


def test_documents_and_lines(save):
    assert read_json(save('\n{"a":\n[1]}\n'.encode("utf-16"))) == {"a": [1]}
    assert list(read_json_lines(save("1\n\n[2]\n"))) == [(1, 1), (3, [2])]
    with pytest.raises(InputError, match=":2: more follows"):
        read_json(save("{}\n{}"))
    with pytest.raises(InputError, match=":1: not valid JSON"):
        read_json(save(""))
    with pytest.raises(InputError, match=":2: not valid JSON"):
        list(read_json_lines(save("1\n{\n")))
