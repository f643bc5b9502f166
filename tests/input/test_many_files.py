"""Several files as one log, and chats of any length."""

import json

import pytest

from dialogentail.datasets.sources import stream_source
from dialogentail.errors import InputError
from dialogentail.logs.messages import MAX_TURNS
from dialogentail.logs.reading import ReadOptions, read_records
from tests.input.shapes import pairs, said

CHAT = "role,content\nuser,a\nassistant,b\n"


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
        return tmp_path

    return write


def log(source, **options):
    return list(stream_source(source, ReadOptions(**options)))


def test_paths_a_folder_and_a_glob_are_one_log(folder, caplog):
    row = {"prompt": "c", "response": "d", "file": "mine"}
    root = folder({"day10.jsonl": row, "day2.csv": CHAT, "old/day1.jsonl": row, "notes.md": "Hi", ".hidden.csv": ""})
    files = [str(root / name) for name in ("day2.csv", "day10.jsonl", "old/day1.jsonl")]
    for source in (root, files, [*files, files[0]], f"{root}/**/day*"):
        examples = log(source)
        assert [example.extra["file"] for example in examples] == files
        assert [example.id for example in examples] == ["0:1", 1, 2]
    assert examples[1].extra["record_file"] == "mine"
    assert "left out notes.md" in caplog.text
    assert "file" not in log(files[:1])[0].extra


def test_files_without_ids_are_conversations_of_their_own(folder):
    first, second = log(folder({"1.csv": CHAT, "2.csv": "role,content\nuser,c\nassistant,d\n"}))
    assert pairs([first, second]) == [("a", "b"), ("c", "d")]
    assert first.conversation_id != second.conversation_id


def test_a_conversation_may_go_on_in_the_next_file(folder):
    rows = {
        "1.csv": "session_id,question,answer\ns,a,b\n",
        "2.jsonl": {"session_id": "s", "question": "c", "answer": "d"},
    }
    assert pairs(log(folder(rows))) == [("a", "b"), ("abc", "d")]


def test_an_error_names_its_own_file(folder):
    root = folder(
        {"1.csv": "session_id,question,answer,rating\ns,a,b,good\n", "2.csv": "session_id,question,answer\nt,c,d\n"}
    )
    with pytest.raises(InputError, match=r"1\.csv:2: the rating 'good'.*inspect \S*1\.csv"):
        log(root)
    assert pairs(log(root, skip_bad_rows=True)) == [("c", "d")]


@pytest.mark.parametrize(("name", "message"), [("", "holds no file that ends in"), ("*.csv", "matches no file")])
def test_nothing_to_read_is_refused(folder, name, message):
    with pytest.raises(InputError, match=message):
        log(folder({"notes.md": "Hi"}) / name)


def test_a_file_may_have_brackets_in_its_name(folder):
    assert pairs(log(folder({"[1].csv": CHAT}) / "[1].csv")) == [("a", "b")]


def test_inspect_takes_several_files(folder, cli):
    root = folder({"1.csv": CHAT, "2.csv": CHAT})
    assert "The log is 2 files" in cli("inspect", root / "1.csv", root / "2.csv").out


TURNS = [said(("user", "assistant")[number % 2], str(number)) for number in range(20)]
LONG_CHATS = {
    "messages": [TURNS],
    "turns": TURNS,
    "sessions": [{"session_id": 1, "question": str(number), "answer": "b"} for number in range(10)],
    "threads": [{"id": n + 1, "previous_response_id": n or None, "input": str(n), "output": "b"} for n in range(10)],
}


@pytest.mark.parametrize("layout", LONG_CHATS)
def test_the_replies_of_a_chat_share_one_list_of_turns(layout):
    examples = list(read_records(LONG_CHATS[layout]))
    assert [len(example.history) for example in examples] == list(range(1, 20, 2))
    assert len({id(example.history._items) for example in examples[1:]}) == 1


@pytest.mark.parametrize("row", [said("user", "a", chat_id=1), {"session_id": 1, "question": "a", "answer": "b"}])
def test_a_table_past_the_limit_is_refused_as_soon_as_it_is_met(row):
    rows = iter([row] * (2 * MAX_TURNS))
    with pytest.raises(InputError, match=f"^row {MAX_TURNS}: the conversation has more turns than the limit"):
        list(read_records(rows))
    assert len(list(rows)) > 0.9 * MAX_TURNS
