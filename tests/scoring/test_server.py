"""`dialogentail serve` as a real process, on loopback."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

parser = pytest.importorskip("prometheus_client.parser")
pytest.importorskip("fastapi")

OWN_METRIC = """
import pathlib, time

def held(history, response):
    while response == "hold" and not pathlib.Path("go").exists():
        pathlib.Path("holding").touch()
        time.sleep(0.01)
    return len(history) / (response != "crash")
"""
METRICS = ("--metrics", "length,own:held")
SECRET = "my-card-is-4242"


def reply(text):
    return {"history": ["hi"], "response": text}


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Server:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        line = next(line for line in process.stderr if line.startswith("Serving"))
        assert "http://127.0.0.1:" in line
        self.port = int(line.rpartition(":")[2])

    def ask(self, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def score(self, records, **headers):
        status, text = self.ask("/score", json.dumps(records), **headers)
        return status, json.loads(text)

    def count(self, name, **labels):
        families = parser.text_string_to_metric_families(self.ask("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(each.value for each in samples if (each.name, each.labels) == (f"dialogentail_{name}", labels))

    @contextmanager
    def busy_with(self, *records):
        """One request holds the scorer while `records` queue behind it. Gives the futures of all."""
        for name in ("go", "holding"):
            (self.folder / name).unlink(missing_ok=True)
        with ThreadPoolExecutor(1 + len(records)) as pool:
            try:
                futures = [pool.submit(self.score, reply("hold"))]
                wait_until((self.folder / "holding").exists)
                futures += [pool.submit(self.score, record) for record in records]
                wait_until(lambda: self.count("queued_requests") == len(futures))
                yield futures
            finally:
                (self.folder / "go").touch()

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def started(folder, *flags, **environment):
    (folder / "own.py").write_text(OWN_METRIC)
    command = [sys.executable, "-m", "dialogentail", "serve", "--port", "0", *map(str, flags)]
    environment = os.environ | {"DIALOGENTAIL_CACHE": str(folder / "cache"), "TMPDIR": str(folder), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        try:
            yield Server(process, folder)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with started(tmp_path_factory.mktemp("server"), *METRICS, "--max_queue", 4, "--max_body_mb", 1) as running:
        yield running


@pytest.mark.parametrize(
    "records",
    [
        reply("a b") | {"team": "é"},
        [reply("a b"), reply("")],
        {"messages": chat("q", "a b", "more", "c", "bye")},
        chat("q", "a b", "more", "c"),
        [{"session_id": 1, "turn": turn, "question": f"q{turn}", "answer": "a " * turn} for turn in (2, 1)],
    ],
)
def test_the_rows_are_the_commands(server, cli, records, monkeypatch):
    monkeypatch.chdir(server.folder)
    monkeypatch.syspath_prepend(server.folder)
    (server.folder / "log.json").write_text(json.dumps(records))
    printed = json.loads(cli("score", "log.json", *METRICS, "--json").out)
    assert printed["rows"]
    assert server.score(records) == (200, {"rows": printed["rows"]})
    assert json.loads(server.ask("/signatures")[1]) == printed["signatures"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (json.dumps([reply("a"), {"history": ["q"], "response": {"a": 1}}]), 422, "request, row 1: "),
        ('{"history": ', 422, "not valid JSON"),
        (b'"\xff"', 422, "not UTF-8"),
        ('"own.py"', 422, "neither a record nor a list"),
        ('["demo"]', 422, "row 0: is a str"),
        (json.dumps(reply("crash")), 422, "held failed on row 0"),
        (json.dumps([["q", "a"]] * 10_001), 413, "10,000 replies"),
        (json.dumps({"messages": chat(*["word " * 80] * 1000)}), 413, "characters of rows"),
    ],
    ids=range(8),
)
def test_a_bad_request_gets_its_cause(server, body, status, cause):
    answer = server.ask("/score", body)
    assert answer[0] == status
    assert cause in json.loads(answer[1])["detail"]


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(server):
    assert server.ask("/score", b"", **{"Content-Length": "1000001"})[0] == 413
    assert server.ask("/score", iter([b" " * 1_000_001]))[0] == 413


def test_fields_named_like_options_are_only_carried(server):
    status, answer = server.score(reply("a") | {"metrics": "bleu", "output": "rows.csv"})
    assert (status, answer["rows"][0]["metrics"], "bleu" in answer["rows"][0]) == (200, "bleu", False)


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(server):
    batches = server.count("batch_replies_count")
    with server.busy_with(*(reply("a " * size) for size in (1, 2, 3))) as futures:
        assert server.score(reply("a"))[0] == 503
        assert server.ask("/health")[0] == 200
    assert [future.result()[1]["rows"][0]["length"] for future in futures] == [1, 1, 2, 3]
    assert server.count("batch_replies_count") == batches + 2
    assert server.count("requests_total", status="503") == 1


def test_one_requests_failure_is_not_its_neighbours(server):
    with server.busy_with(reply("a"), reply("crash"), {"nothing": 1}) as futures:
        pass
    assert [future.result()[0] for future in futures] == [200, 200, 422, 422]


def test_it_describes_itself(server):
    description = json.loads(server.ask("/openapi.json")[1])
    example = description["paths"]["/score"]["post"]["requestBody"]["content"]["application/json"]["example"]
    assert server.score(example)[0] == 200


def test_sigterm_finishes_what_was_accepted_and_no_text_is_kept(tmp_path):
    with started(tmp_path, *METRICS) as server:
        assert server.score([{"history": [SECRET], "response": "a", "system": s} for s in (SECRET, SECRET.upper())])
        assert server.ask(f"/score?q={SECRET}", json.dumps({SECRET: SECRET}))[0] == 422
        with server.busy_with(reply(SECRET)) as futures:
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: not server.is_listening())
        assert [future.result()[0] for future in futures] == [200, 200]
        assert (server.process.wait(60), server.process.stdout.read(), server.process.stderr.read()) == (0, "", "")
    assert {path.name for path in tmp_path.iterdir()} == {"own.py", "go", "holding"}


def test_with_a_token_only_health_is_open(tmp_path):
    with started(tmp_path, *METRICS, DIALOGENTAIL_SERVE_TOKEN="s3cret") as server:
        sent = [{}, {"Authorization": "Bearer sécret"}, {"Authorization": "Bearer s3cret"}]
        assert [server.score(reply("a"), **headers)[0] for headers in sent] == [401, 401, 200]
        assert [server.ask(path)[0] for path in ("/metrics", "/signatures", "/health")] == [401, 401, 200]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--host", "0.0.0.0"), "DIALOGENTAIL_SERVE_TOKEN"),
        (("--host", ""), "DIALOGENTAIL_SERVE_TOKEN"),
        (("--port", 65536), "a port"),
        (("--skip_bad_rows",), "422"),
        (("--sheet", "a"), "files only"),
    ],
)
def test_what_cannot_be_heeded_is_refused_before_any_socket_opens(cli, monkeypatch, flags, message):
    monkeypatch.delenv("DIALOGENTAIL_SERVE_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would have listened"))
    run = cli("serve", "--metrics", "length", *flags)
    assert (run.status, message in run.err) == (2, True)


def test_a_port_in_use_is_named(cli, server):
    run = cli("serve", "--metrics", "length", "--port", server.port)
    assert (run.status, "Check --host and --port" in run.err) == (2, True)


@pytest.mark.hub
def test_the_default_judge_counts_replies_by_reason(tmp_path, cli):
    history = ["I adopted a dog last weekend.", "How lovely! What breed is it?"]
    texts = ["He is a beagle, about two years old.", "He is a {breed}, {customer_name}.", ""]
    records = [{"history": history, "response": text} for text in texts]
    (tmp_path / "log.json").write_text(json.dumps(records))
    with started(tmp_path) as server:
        rows = server.score(records)[1]["rows"]
        reasons = ("none", "placeholder", "empty")
        assert [server.count("replies_total", reason=reason) for reason in reasons] == [1, 1, 1]
    for row, expected in zip(rows, json.loads(cli("score", tmp_path / "log.json", "--json").out)["rows"], strict=True):
        assert row | {"history": None} == pytest.approx(expected | {"history": None}, abs=1e-4)
