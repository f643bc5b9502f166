"""Every file in data/ is read, and says the same as its counterparts."""

from dataclasses import replace

import pytest

from dialogentail.logs.judgments import join_judgments
from dialogentail.logs.parallel import read_parallel
from dialogentail.logs.reading import ReadOptions, read_examples


@pytest.fixture
def responses(data):
    return list(read_examples(data / "responses.jsonl"))


def test_json_lines(responses):
    assert [example.system for example in responses] == ["baseline", "tuned"] * 3
    assert [example.rating for example in responses] == [0.5, 3, 1.5, 2.5, 0, 3]
    assert responses[2].turns == ("Is the café on Mill Street open on Sundays?",)
    assert responses[2].response == "I don't know."
    assert responses[2].references == ("Yes, from nine until two.",)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_tables(data, responses, suffix):
    assert list(read_examples(data / f"responses.{suffix}")) == responses


@pytest.mark.parametrize("suffix", ["pkl", "csv", "json"])
def test_response_file_with_judgments(data, responses, suffix):
    examples = read_examples(data / "response_file.txt", ReadOptions(generator_types=["baseline", "tuned"]))
    assert join_judgments(examples, data / f"judgments.{suffix}") == responses


def test_parallel_files(data, responses):
    paths = (data / "parallel" / f"{name}.txt" for name in ("contexts", "responses", "references"))
    tuned = [replace(example, id=i, system=None, ratings=()) for i, example in enumerate(responses[1::2])]
    assert list(read_parallel(*paths)) == tuned


def test_chat_logs(data):
    openai, sharegpt, turns = (
        list(read_examples(data / name)) for name in ("chat_openai.jsonl", "chat_sharegpt.json", "chat_turns.csv")
    )
    assert [replace(example, sources=()) for example in openai] == sharegpt == turns
    assert [source.text for source in openai[0].sources] == ["{}", "shipped"]
    assert [example.id for example in openai] == ["order-17:1", "order-17:3", "return-4:1", "return-4:3"]
    assert [turn.role for turn in openai[1].history] == ["user", "assistant", "user"]
    assert openai[1].extra == {"turn": 3, "channel": "web"}
    assert openai[1].system_prompt == "You help the customers of a shoe shop."
