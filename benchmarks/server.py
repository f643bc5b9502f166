"""The server's rate with many clients on loopback, beside the command's on the same replies, and its latency.

Each request holds one reply, and no reply comes twice. Neither side's start is counted: the command's work is timed in
this process once its model is loaded. The clients share the machine with the server.
"""

import argparse
import http.client
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import psutil

from dialogentail.datasets.sources import load_source
from dialogentail.jobs.score import score_log
from dialogentail.logs.reading import ReadOptions


def send(port: int, bodies: list[str]) -> list[float]:
    """One client, on one connection: the seconds that each request took."""
    seconds = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        for body in bodies:
            start = time.perf_counter()
            connection.request("POST", "/score", body.encode())
            (_,) = json.load(connection.getresponse())["rows"]
            seconds.append(time.perf_counter() - start)
    return seconds


def clocks(process: psutil.Process) -> np.ndarray:
    return np.array([time.perf_counter(), sum(process.cpu_times()[:2])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="grade-convai2")
    parser.add_argument("--metrics", default="coherence")
    parser.add_argument("--replies", type=int, default=320)
    parser.add_argument("--clients", type=int, default=16)
    args = parser.parse_args()
    examples = load_source(args.data, ReadOptions()).examples
    distinct = dict.fromkeys(json.dumps({"history": each.turns, "response": each.response}) for each in examples)
    warm_up, *bodies = list(distinct)[: args.replies + 1]

    command = [sys.executable, "-m", "dialogentail", "serve", "--port", "0", "--metrics", args.metrics]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            log, score = Path(folder, "log.jsonl"), partial(score_log, metrics=args.metrics, cache=False)
            log.write_text("\n".join(bodies), encoding="utf-8")
            score([[json.loads(warm_up)]])
            assert server.stderr
            port = int(next(line for line in server.stderr if line.startswith("Serving")).rpartition(":")[2])

            start = clocks(psutil.Process())
            score([log], output=Path(folder, "scores.jsonl"))
            alone = clocks(psutil.Process()) - start

            start = clocks(psutil.Process(server.pid))
            with ThreadPoolExecutor(args.clients) as pool:
                shares = [bodies[client :: args.clients] for client in range(args.clients)]
                seconds = list(chain.from_iterable(pool.map(partial(send, port), shares)))
            served = clocks(psutil.Process(server.pid)) - start
        finally:
            server.terminate()

    for name, (wall, cpu) in (("the command", alone), (f"the server, {args.clients} clients", served)):
        print(f"{name}: {len(bodies) / wall:.1f} replies/s, {1000 * cpu / len(bodies):.1f} ms of CPU each")
    print("The server's rate is {:.0%} of the command's; by CPU time, {:.0%}.".format(*alone / served))
    print("Latency: median {:.0f} ms, 99th percentile {:.0f} ms.".format(*1000 * np.percentile(seconds, [50, 99])))


if __name__ == "__main__":
    main()
