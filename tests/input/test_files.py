import gzip
import io
import os
import stat
import sys
from pathlib import Path

import pytest

from dialogentail.errors import InputError
from dialogentail.io.files import (
    MAX_LINE_LENGTH,
    atomic_folder,
    atomic_path,
    cache_dir,
    private_cache_dir,
    read_lines,
    write_text,
)
from dialogentail.logs.reading import ReadOptions, read_examples

LINES = ["It’s a café…", "", "CAFÉ’S “naïve” €5"]


def texts(path):
    return [line for _, line in read_lines(path)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings_and_line_ends_change_nothing(save, encoding, line_end, pack):
    assert texts(save(pack(line_end.join(LINES).encode(encoding)))) == LINES


CODE_PAGES = {
    "cp1252": ["café au lait", "£5 €6", "••••••", "Grüße, Größe", "Não, obrigação", "Þú ert góður", "a – b — c"],
    "cp1250": ["Gdzie jest moje zamówienie? Dziękuję, już wysłaliśmy.", "Děkuji, už je na cestě."],
    "cp1251": ["привет", "Да, нет", "Где мой заказ?", "Добре, дякую", "Say спасибо"],
    "koi8-r": ["Где мой заказ? Он придёт завтра."],
    "cp932": ["はい、元気です", "注文はどこですか。明日の朝に届きます。", "Say ありがとう"],
    "gb18030": ["我的订单在哪里", "北京和上海"],
    "big5": ["我的訂單在哪裡？明天會送到。"],
    "euc-kr": ["주문은 어디에 있나요? 내일 도착합니다."],
}


@pytest.mark.parametrize(("encoding", "text"), [(name, text) for name in CODE_PAGES for text in CODE_PAGES[name]])
@pytest.mark.parametrize("plain_lines", [0, 200])
def test_code_pages_are_told_apart(save, caplog, encoding, text, plain_lines):
    caplog.set_level("INFO", "dialogentail")
    lines = ['{"history": "some plain words"}'] * plain_lines + [text]
    assert texts(save("\n".join(lines).encode(encoding))) == lines
    assert "is not UTF-8, so it is read as" in caplog.text


def test_a_code_page_that_shows_late_has_to_be_named(read, refusal):
    content = ("history,response\n" + "a,b\n" * 20_000 + "Привет,Как дела?\n").encode("cp1251")
    assert refusal(content, "a.csv").startswith(
        "is not utf-8 throughout (see byte 80,018). Name its encoding with --encoding cp1251"
    )
    assert read(content, "a.csv", encoding="cp1251")[-1].response == "Как дела?"


def test_utf_8_with_a_damaged_character_is_refused_and_not_taken_for_a_code_page(refusal):
    content = "history,response\nПривет,Как дела?\nЧто,".encode() + b"cut \xd0\n"
    assert refusal(content, "a.csv").startswith(f"is not utf-8 throughout (see byte {len(content) - 1})")


def test_a_named_encoding_is_heeded_or_refused(read, refusal, data):
    content = "history,response\nΓεια σου,Καλημέρα\n".encode("cp1253")
    assert read(content, "download", encoding="cp1253")[0].response == "Καλημέρα"
    assert refusal(content, "a.csv", encoding="utf-8").startswith("is not utf-8 throughout")
    assert refusal(content, "a.csv", encoding="utf-16").startswith("is not utf-16 throughout")
    assert "Leave out --encoding" in refusal((data / "responses.parquet").read_bytes(), "a.parquet", encoding="utf-8")
    for name in ("klingon", "rot13"):
        with pytest.raises(InputError, match="there is no encoding"):
            ReadOptions(encoding=name)


@pytest.mark.parametrize("items", [1, 5000])
def test_a_slip_in_json_is_placed_and_not_quoted(refusal, items):
    start = "[" + '{"history": "a", "response": "b"}, ' * items + '{"api_key": '
    assert refusal(start + "sk-made-up}]").startswith(
        f"1: not valid JSON (expecting value, at column {len(start) + 1:,})"
    )


def test_an_index_that_pandas_wrote_twice_is_one_column(read, refusal):
    header = "id,history,id,response\n"
    assert [example.id for example in read(header + "x,a,x,b\n", "a.csv")] == ["x"]
    assert refusal(header + "x,a,y,b\n", "a.csv").startswith("2: the header has two columns called 'id'")


def test_only_line_ends_end_a_line(save):
    assert texts(save("a\u2028b\x0cc\x85d\n")) == ["a\u2028b\x0cc\x85d"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(bytes(range(32, 127)) * 50)[:60], "cut short"),
        ("hello".encode("utf-16")[:-1], "not utf-16 throughout"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe", "not a text file"),
        (gzip.compress(b"a" * (MAX_LINE_LENGTH + 1), 1), "1: the line is longer than the limit"),
    ],
    ids=["gzip", "utf-16", "image", "long line"],
)
def test_unreadable_files_are_named(save, content, cause):
    with pytest.raises(InputError, match=f"broken:.*{cause}"):
        texts(save(content, "broken"))


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        texts(tmp_path / name)


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, content):
        self.source = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.source.readinto(memoryview(buffer)[:3])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name", ["responses.jsonl", "responses.csv", "responses.xlsx", "responses.parquet", "response_file.txt"]
)
def test_stdin_is_recognized_by_content(data, monkeypatch, name, pack):
    options = ReadOptions(generator_types=["a", "b"] if name.endswith(".txt") else None)
    stdin = io.TextIOWrapper(io.BufferedReader(Trickle(pack((data / name).read_bytes()))))
    monkeypatch.setattr(sys, "stdin", stdin)
    assert list(read_examples("-", options)) == list(read_examples(data / name, options))
    assert not stdin.closed


@pytest.mark.parametrize(
    ("start", "row"),
    [
        (b"", b'{"history": "a", "response": "b"}\n'),
        (b"[", b'{"history": "a", "response": "b"},'),
        (b"history,response\n", b"a,b\n"),
    ],
)
def test_the_first_example_comes_before_the_file_is_read(monkeypatch, start, row):
    source = io.BytesIO(start + row * 500_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
    assert next(read_examples("-")).response == "b"
    assert source.tell() < 300_000


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "out.txt", "old")

    def fail():
        with atomic_path(tmp_path / "out.txt") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.txt": "old"}


def test_writing_keeps_links_and_permissions(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "private").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic_path(tmp_path / "pipe") as scratch:
        assert scratch == tmp_path / "pipe"
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("file/below", "cannot be written")])
def test_places_that_cannot_be_written(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=cause):
        write_text(tmp_path / name, "text")


def fill(folder, files, *, fail=False):
    with atomic_folder(folder) as scratch:
        for name, text in files.items():
            write_text(scratch / name, text)
        if fail:
            raise KeyboardInterrupt


def test_a_folder_appears_whole_and_spares_other_files(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path / "model", {"weights": "half"}, fail=True)
    assert not any(tmp_path.iterdir())
    fill(tmp_path / "model", {"weights": "old", "notes": "mine", "vocabulary/old": "old"})
    fill(tmp_path / "model", {"weights": "new", "vocabulary/new": "new"})
    found = {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert found == {"model/weights": "new", "model/notes": "mine", "model/vocabulary/new": "new"}


def test_the_cache_folder_can_be_chosen(monkeypatch):
    monkeypatch.setenv("DIALOGENTAIL_CACHE", "~/scores")
    assert cache_dir() == Path.home() / "scores"


def test_the_cache_folder_is_its_owners_alone_unless_the_user_made_it(monkeypatch, tmp_path):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(tmp_path / "cache"))
    assert (mode(private_cache_dir("vectors")), mode(cache_dir())) == (0o700, 0o700)
    cache_dir().chmod(0o755)
    assert mode(private_cache_dir()) == 0o755
    monkeypatch.delenv("DIALOGENTAIL_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: tmp_path / "cache")
    assert mode(private_cache_dir()) == 0o700
