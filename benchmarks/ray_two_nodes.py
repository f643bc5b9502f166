"""Scores on two Ray nodes on loopback, kills one mid-run, and compares the output with a single process's.

python benchmarks/ray_two_nodes.py [--metrics coherence] [--data demo]
"""

import argparse
import os
import secrets
import signal

import pandas as pd

from dialogentail.jobs.score import score_log
from dialogentail.scores.ray_cluster import PRIVATE_NODE, kept_private, ray
from dialogentail.scores.table import ScoreTable

CHUNK_SIZE = 8
KILL_AFTER_ROWS = 3 * CHUNK_SIZE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metrics", default="coherence")
    parser.add_argument("--data", default="demo")
    args = parser.parse_args()
    common = {"metrics": args.metrics, "cache": False, "chunk_size": CHUNK_SIZE}
    alone = score_log([args.data], ScoreTable.load, **common).table.frame

    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(16))  # or Ray saves one in the home folder
    with kept_private():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            _, second = (cluster.add_node(**PRIVATE_NODE) for _ in range(2))
            alive = [each.process.pid for each in second.all_processes["raylet"]]

            def kill_one_node_midway(table: ScoreTable) -> None:
                def watch(_: object) -> None:
                    if alive and table.summary.rows >= KILL_AFTER_ROWS:
                        busy = ray.cluster_resources()["CPU"] - ray.available_resources().get("CPU", 0)
                        os.kill(raylet := alive.pop(), signal.SIGKILL)
                        print(f"Killed a node (process {raylet}) after {table.summary.rows} rows; {busy:g} busy.")

                table.watch(watch)
                table.load()

            on_ray = score_log([args.data], kill_one_node_midway, ray=cluster.address, **common).table.frame
        finally:
            cluster.shutdown()

    if alive:
        raise SystemExit(f"No node was killed: give --data more than {KILL_AFTER_ROWS} rows.")
    pd.testing.assert_frame_equal(on_ray, alone, rtol=0, atol=1e-4)
    gap = (on_ray[common["metrics"]] - alone[common["metrics"]]).abs().max().max()
    print(f"All {len(alone)} rows equal a single process's, in order; the largest difference is {gap:.1e}.")


if __name__ == "__main__":
    main()
