import gzip
import io
import json
import logging
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import pooch
import pytest

from dialogentail.datasets import download, published
from dialogentail.datasets.catalog import CATALOG
from dialogentail.datasets.download import DownloadError, data_dir, fetch, fetch_url
from dialogentail.datasets.manifest import MANIFEST
from dialogentail.errors import InputError

NAME = "rated/fed/fed_data.json"
BODY = b"0123456789" * 100


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_pins_agree_with_the_shared_manifest(shared):
    facts = json.loads((shared / "data/manifest.json").read_text())
    ours = {name: (file.url, file.size, file.sha256) for name, file in MANIFEST.items() if file.sha256 or name in facts}
    assert set(ours) >= {path for name in ("mt-bench", "convai2") for path in CATALOG[name].files}
    assert ours == {name: (facts[name]["url"], facts[name]["bytes"], facts[name]["sha256"]) for name in ours}


def test_a_file_is_downloaded_once(server):
    server.serve(NAME, BODY)
    server.pin(NAME, BODY)
    assert fetch(NAME) == fetch(NAME) == data_dir() / NAME
    assert fetch(NAME).read_bytes() == BODY
    assert server.answers == [200]


def test_a_download_is_quiet_and_may_be_read_by_whoever_may_read_any_new_file(server, tmp_path):
    server.serve(NAME, BODY)
    (tmp_path / "new").touch()
    assert fetch(NAME).stat().st_mode == (tmp_path / "new").stat().st_mode
    assert not pooch.get_logger().isEnabledFor(logging.INFO)


def test_a_redirect_is_followed(server):
    server.serve(NAME, b"", status=302, headers={"Location": server.serve("moved", BODY)})
    server.pin(NAME, BODY)
    assert fetch(NAME).read_bytes() == BODY


@pytest.mark.parametrize("name", ["reddit", "inferconvai"])
def test_the_2019_toolkits_files_are_said_to_be_reported_broken(name):
    with pytest.raises(DownloadError, match="own users report its files on S3 as broken") as caught:
        CATALOG[name].download()
    assert f"put it at {data_dir() / CATALOG[name].files[0]}" in str(caught.value)


def test_simultaneous_downloads_leave_one_whole_file(server):
    server.serve(NAME, BODY)
    server.pin(NAME, BODY)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: fetch(NAME).read_bytes(), range(4))) == [BODY] * 4
    assert files_in(data_dir()) == [data_dir() / NAME]


@pytest.mark.parametrize(
    ("body", "behaviour", "cause"),
    [
        (BODY, {"sent": 500}, "500 bytes read"),
        (BODY, {"sent": 500, "states_length": False}, "has 500 bytes, not 1,000"),
        (BODY, {"sent": 500, "hangs": "after"}, "timed out"),
        (BODY, {"hangs": "before"}, "timed out"),
        (BODY[::-1], {}, "does not match the known hash"),
        (BODY * 2, {}, "larger than 1,000 bytes"),
        (BODY * 2, {"states_length": False}, "larger than 1,000 bytes"),
        (b"", {"status": 403}, "403 Forbidden"),
        (b"<!DOCTYPE html>Log in", {}, "a web page"),
        (b"", {"status": 302, "headers": {"Location": f"/{NAME}"}}, "30 redirects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_names_the_address_and_the_place_and_leaves_nothing(server, monkeypatch, body, behaviour, cause):
    if "hangs" in behaviour:
        monkeypatch.setattr(download, "STALL_SECONDS", 0.5)
    url = server.serve(NAME, body, **behaviour)
    server.pin(NAME, BODY)
    with pytest.raises(DownloadError, match=cause) as caught:
        fetch(NAME)
    assert url in str(caught.value)
    assert f"put it at {data_dir() / NAME}" in str(caught.value)
    assert files_in(data_dir()) == []


def test_offline_asks_no_server(server, monkeypatch):
    server.serve(NAME, BODY)
    monkeypatch.setenv("DIALOGENTAIL_DATA_OFFLINE", "1")
    with pytest.raises(DownloadError, match="DIALOGENTAIL_DATA_OFFLINE is set"):
        fetch(NAME)
    assert server.answers == []


def test_a_damaged_file_in_the_folder_is_named_and_kept(server):
    server.serve(NAME, BODY)
    server.pin(NAME, BODY)
    path = fetch(NAME)
    path.write_bytes(BODY[:500])
    with pytest.raises(InputError, match=re.escape(f"{path}: the file has 500 bytes, not 1,000")):
        fetch(NAME)
    assert path.read_bytes() == BODY[:500]


def test_a_data_folder_that_cannot_be_written_is_a_download_error(server, tmp_path, monkeypatch):
    server.serve(NAME, BODY)
    (tmp_path / "file").touch()
    monkeypatch.setenv("DIALOGENTAIL_DATA", str(tmp_path / "file"))
    with pytest.raises(DownloadError, match="cannot be written"):
        fetch(NAME)


def test_an_address_is_fetched_afresh_and_never_served_stale(server):
    url = server.serve("log.txt", b"old")
    assert fetch_url(url).read_bytes() == b"old"
    server.serve("log.txt", b"new")
    assert (path := fetch_url(url)).read_bytes() == b"new"
    assert path.parents[1].stat().st_mode & 0o077 == 0
    server.stop()
    with pytest.raises(DownloadError, match=r"log\.txt: Connection refused"):
        fetch_url(url)


@pytest.mark.parametrize(
    ("name", "kept"), [("my%20log.csv?raw=1", "my_log.csv"), ("a%2Fb.txt", "b.txt"), ("a/", "file")]
)
def test_an_address_gives_a_plain_file_name(server, name, kept):
    path = fetch_url(server.serve(name, b"text"))
    assert path.name == kept


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def hdf5():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file["weights"] = range(1000)
    return buffer.getvalue()


PAIRS = b'{"sentence1": "hi", "sentence2": "hello", "gold_label": "entailment"}\n' * 3
UNHASHED = {
    "glove": (published.GLOVE_ZIP, zipped("glove.840B.300d.txt", BODY), lambda: published.vectors_file("glove")),
    "word2vec": (published.WORD2VEC, gzip.compress(BODY), lambda: published.vectors_file("word2vec")),
    "elmo": (published.ELMO_WEIGHTS, hdf5(), published.elmo_folder),
    "inferconvai": (published.INFERCONVAI["train"], PAIRS, lambda: published.inferconvai("train")),
}


@pytest.mark.parametrize("kind", UNHASHED)
def test_half_a_file_with_no_hash_or_length_is_caught_by_parsing(server, kind):
    name, body, get = UNHASHED[kind]
    server.serve(published.ELMO_OPTIONS, b"{}")
    url = server.serve(name, body, sent=len(body) // 2, states_length=False)
    with pytest.raises(DownloadError, match=re.escape(url)):
        get()
    assert not (data_dir() / name).exists()
    server.serve(name, body, states_length=False)
    assert get().exists()
    assert (data_dir() / name).read_bytes() == body


def test_glove_is_unpacked(server):
    server.serve(*UNHASHED["glove"][:2])
    assert published.vectors_file("glove").read_bytes() == BODY


def test_without_inferconvai_the_message_says_how_to_make_it():
    with pytest.raises(DownloadError, match="dialogentail synthesize convai2 --split"):
        published.inferconvai("validation")


def test_a_hand_fetched_inferconvai_archive_serves_both_splits():
    archive = data_dir() / "nli/inferconvai/InferConvAI_v1.3_tsv.tar.gz"
    archive.parent.mkdir(parents=True)
    archive.touch()
    assert published.inferconvai("train") == published.inferconvai("validation") == archive
