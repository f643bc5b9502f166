"""Once a pinned model is in the cache, the hub is not asked about it."""

import http.server
import json
import re
import shutil
import socket
import threading
from pathlib import Path

import huggingface_hub.constants
import pytest

import dialogentail
from dialogentail.metrics import METRICS
from dialogentail.models.defaults import DEFAULT_MODELS, DefaultModel
from dialogentail.models.transformer.checkpoint import Checkpoint

COMMIT = "0123456789" * 4
NAME = "owner/tiny"


@pytest.fixture
def snapshot(tmp_path, monkeypatch, tiny_nli):
    """A tiny classifier, where the hub's client would have put it."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return shutil.copytree(tiny_nli, tmp_path / "hub" / "models--owner--tiny" / "snapshots" / COMMIT)


@pytest.fixture
def hub(monkeypatch):
    """Points the client at a loopback hub that misbehaves as told. Gives the list of the connections tried."""
    tried, released, connect = [], threading.Event(), socket.socket.connect

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if server.fault == "silent":
                released.wait(5)
            self.send_error(403)

        do_HEAD = do_GET  # noqa: N815

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def connect_to_loopback_only(self, address):
        tried.append(address)
        assert address == server.server_address
        connect(self, address)

    def start(fault):
        server.fault = fault
        if fault == "refuses":
            server.shutdown()
            server.server_close()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr(socket.socket, "connect", connect_to_loopback_only)
        return tried

    yield start
    released.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("fault", ["refuses", "silent", "forbids"])
def test_a_cached_model_scores_without_asking_the_hub(cli, snapshot, hub, fault):
    def scores(model):
        outcome = cli("score", Path(__file__).parents[2] / "data" / "responses.csv", "--bert_dir", model, "--json")
        assert outcome.status == 0, outcome.err
        return [row["entailment"] for row in json.loads(outcome.out)["rows"]]

    tried = hub(fault)
    assert scores(f"{NAME}@{COMMIT}") == scores(snapshot)
    assert tried == []


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_part_of_a_model_does_not_count_as_here(snapshot, missing):
    assert Checkpoint(NAME, COMMIT).folder == snapshot
    (snapshot / missing).unlink()
    assert Checkpoint(NAME, COMMIT).folder is None


def test_list_and_download_tell_what_is_here(cli, snapshot, hub, monkeypatch):
    tiny = DefaultModel(Checkpoint(NAME, COMMIT), 1, "MIT", ("entailment",))
    monkeypatch.setattr("dialogentail.models.defaults.DEFAULT_MODELS", (tiny,))
    tried = hub("forbids")
    assert re.search(r"owner/tiny +1 +MIT +yes +entailment", cli("models", "list").out)
    assert (cli("models", "download").out, tried) == (f"{NAME}: ready in {snapshot}\n", [])

    (snapshot / "model.safetensors").unlink()
    assert not json.loads(cli("models", "list", "--json").out)[NAME]["present"]
    assert cli("models", "download", "bleu").out == "No model is needed.\n"
    assert "no metric or model named 'entialment'" in cli("models", "download", "entialment").err
    failed = cli("models", "download", "entailment")
    assert (failed.status, bool(tried)) == (2, True)
    assert f"{NAME}: cannot be downloaded" in failed.err


def test_the_list_has_every_model_that_shipped_weights_or_metrics_name():
    package = Path(dialogentail.__file__).parent
    files = [*package.glob("models/**/*.json"), *package.glob("metrics/*.py")]
    named = {name for file in files for name in re.findall(r"[\w.-]+/[\w.-]+@[0-9a-f]{40}", file.read_text())}
    assert len(named) >= 3
    assert named <= {f"{model.checkpoint.source}@{model.checkpoint.revision}" for model in DEFAULT_MODELS}
    assert {metric for model in DEFAULT_MODELS for metric in model.metrics} <= set(METRICS)
