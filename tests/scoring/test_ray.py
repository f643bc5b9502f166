"""These start a real Ray, on loopback only."""

import ipaddress
import json
import os
import secrets
import signal
import subprocess
import sys

import psutil
import pytest

ray = pytest.importorskip("ray", reason="needs the [ray] extra")

from dialogentail import InputError, score_batch  # noqa: E402
from dialogentail.metrics.length import Length  # noqa: E402
from dialogentail.scores import LOCAL_RAY, ray_workers  # noqa: E402
from dialogentail.scores.ray_cluster import ray_cluster  # noqa: E402

RESPONSES = [
    " ".join(["good", "day", "my", "cat", "no"][: index % 6] + [str(index)] * (index % 3)) for index in range(40)
]
ON_RAY = ("--ray", "--ray_workers", 2, "--chunk_size", 4)


@pytest.fixture(scope="module", autouse=True)
def own_token():
    """Without one, Ray saves a token in the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
        yield


def test_order_and_values_equal_a_single_process_twice_in_a_row(score, replies, tiny_nli, computed, monkeypatch):
    words = (replies(RESPONSES), "--no_cache")
    with monkeypatch.context() as patch:
        # Ray only counts this GPU, which is enough to share it out between two workers.
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
        on_ray = [score(*words, *ON_RAY)]
    on_ray.append(score(*words, *ON_RAY, "--bert_dir", tiny_nli, metrics="entailment"))
    assert computed == []
    assert not ray.is_initialized()
    assert on_ray[0] == score(*words)
    for there, here in zip(on_ray[1], score(*words, "--bert_dir", tiny_nli, metrics="entailment"), strict=True):
        assert there.pop("history") == here.pop("history")
        assert there == pytest.approx(here, abs=1e-4)


def test_ray_is_not_started_if_it_cannot_be_kept_private(cli, replies, monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("Ray was started"))
    outcome = cli("score", replies(["a"]), "--metrics", "length", "--ray")
    assert outcome.status == 2
    assert "has no ray._private.node.Node.start_api_server" in outcome.err


class TestOnOneCluster:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def cluster():
        with ray_cluster(LOCAL_RAY):
            yield

    def test_a_users_function_runs_here_beside_the_workers(self, computed):
        seen = []
        metrics = ["length", {"order": lambda history, response: seen.append(response) or len(seen)}]
        rows = [("hi", "a"), ("hi", "b c")]
        table = score_batch(rows, metrics=metrics, ray=True, ray_workers=1)
        assert (table[["length", "order"]].to_numpy().tolist(), computed) == ([[1, 1], [2, 2]], [])
        with pytest.raises(InputError, match="Leave out --ray"):
            score_batch(rows, metrics=metrics[1:], ray=True)

    def test_a_killed_worker_costs_nothing_and_the_results_are_cached(
        self, score, replies, tmp_path, monkeypatch, computed
    ):
        class DiesOnce(ray_workers.ScoringWorker):
            calls = 0

            def __call__(self, batch):
                (tmp_path / f"{os.getpid()}.worker").touch()
                self.calls += 1
                if self.calls == 2 and not (tmp_path / "died").exists():
                    (tmp_path / "died").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return super().__call__(batch)

        monkeypatch.setattr(ray_workers, "ScoringWorker", DiesOnce)
        rows = score(replies(RESPONSES), *ON_RAY)
        assert (tmp_path / "died").exists()
        assert len(list(tmp_path.glob("*.worker"))) >= 2
        assert [row["length"] for row in rows] == [len(response.split()) or None for response in RESPONSES]
        assert score(replies(RESPONSES)) == rows
        assert computed == []

    def test_a_row_that_kills_every_worker_stops_the_run_and_is_named(self, cli, replies, monkeypatch):
        class DiesOnPoison(ray_workers.ScoringWorker):
            def _refuse_if_deadly(self, task):
                super()._refuse_if_deadly(task)
                if any(example.response == "poison" for example in task.chunk.examples):
                    os.kill(os.getpid(), signal.SIGKILL)

        monkeypatch.setattr(ray_workers, "ScoringWorker", DiesOnPoison)
        outcome = cli("score", replies([*RESPONSES[:9], "poison", *RESPONSES[9:]]), "--metrics", "length", *ON_RAY)
        assert outcome.status == 2
        assert "on the chunk of rows 9 to 12 (from the id 8)" in outcome.err

    def test_a_worker_with_another_model_is_refused_plainly(self, cli, replies, monkeypatch):
        monkeypatch.setattr(Length, "settings", {"tokens": "only here"})
        outcome = cli("score", replies(["a"]), "--metrics", "length", "--ray")
        assert outcome.status == 2
        assert "a Ray worker would score length|tokens:whitespace" in outcome.err

    def test_no_rows(self, score, replies):
        assert score(replies([]), "--ray") == []

    def test_joining_by_address(self, replies):
        address = ray.get_runtime_context().gcs_address
        command = [sys.executable, "-m", "dialogentail", "score", replies(["a b"]), "--metrics", "length", "--json"]
        # The child inherits the settings that keep this cluster on loopback.
        printed = subprocess.run([*command, "--ray", address], capture_output=True, check=True)
        assert json.loads(printed.stdout)["rows"][0]["length"] == 2

    def test_ray_keeps_to_loopback_and_runs_no_statistics_server(self):
        commands, hosts = [], {ray.util.get_node_ip_address()}
        for process in psutil.Process().children(recursive=True):
            try:
                command, connections = " ".join(process.cmdline()), process.net_connections()
            except psutil.NoSuchProcess:
                continue
            if "ray" in command:
                commands.append(command)
                hosts |= {end.ip for connection in connections for end in (connection.laddr, connection.raddr) if end}
        assert any("gcs_server" in command for command in commands)
        assert not any("dashboard.py" in command for command in commands)
        assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts
