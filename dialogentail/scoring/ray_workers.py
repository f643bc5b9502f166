"""Computes chunks on Ray Data, one copy of each model per worker. The cache stays with the caller."""

import logging
import math
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dialogentail.errors import InputError
from dialogentail.formats.score_files.cells import without_version
from dialogentail.metrics import MetricSpec
from dialogentail.metrics.base import MetricOptions
from dialogentail.scoring.ray_cluster import ray, ray_cluster
from dialogentail.scoring.scorer import Chunk, Scorer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RayWorkers:
    """By default there is a worker for each GPU of the cluster or, if it has none, for each CPU."""

    address: str
    scorer: Scorer
    count: int | None = None

    def __call__(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        specs = self._distributed_specs()
        with ray_cluster(self.address):
            # Ray Data takes no generator, so the input waits in the object store, which spills to disk.
            blocks: list[Any] = [ray.put(_pack(chunk)) for chunk in chunks]
            if not blocks:
                return
            count, resources = self._share_out(len(blocks))
            _configure_ray_data()
            scored = ray.data.from_arrow_refs(blocks).map_batches(
                ScoringWorker,
                fn_constructor_args=(
                    specs,
                    self.scorer.options,
                    {s.name: self.scorer.signatures[s.name] for s in specs},
                ),
                batch_size=1,  # a row here is a whole chunk
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=count, max_tasks_in_flight_per_actor=2),
                **resources,
            )
            for batch in scored.iter_batches(batch_size=1, batch_format="pyarrow"):
                yield _unpack(batch)

    def _distributed_specs(self) -> list[MetricSpec]:
        specs = [spec for spec in self.scorer.specs.values() if spec.distributed]
        if here := ", ".join(name for name, spec in self.scorer.specs.items() if not spec.distributed):
            if not specs:
                raise InputError(f"Ray's workers do not compute {here}", remedy="Leave out --ray")
            logger.info("This process computes %s, and Ray's workers the rest.", here)
        return specs

    def _share_out(self, chunks: int) -> tuple[int, dict[str, Any]]:
        """How many workers to start, and what each one reserves."""
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = 0 if self.scorer.options.device == "cpu" else int(sum(node.get("GPU", 0) for node in nodes))
        cpus = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1] or [1]
        count = min(self.count or gpus or sum(cpus), chunks)
        if gpus:
            return count, {"num_gpus": math.floor(100 / math.ceil(count / gpus)) / 100, "num_cpus": 0}
        if count > sum(cpus):
            return count, {"num_cpus": 0}
        # Ray gives a worker as many threads as it reserves CPUs. This many fit on the smallest node.
        return count, {"num_cpus": max(1, min(cpus) // math.ceil(count / len(cpus)))}


class ScoringWorker:
    def __init__(self, specs: list[MetricSpec], options: MetricOptions, signatures: Mapping[str, str]) -> None:
        self._specs = specs
        self._signatures = signatures
        self._options = options
        self._scorer: Scorer | None = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        # Handed back as a value: raised, it would reach the user wrapped in Ray's tracebacks.
        try:
            self._scorer = self._scorer or self._build_scorer()
            return _pack(_unpack(batch).compute(self._scorer.metrics))
        except InputError as error:
            return _pack(error)

    def _build_scorer(self) -> Scorer:
        scorer = Scorer(self._specs, self._options, cache=False)
        for name, expected in self._signatures.items():
            if without_version(scorer.signatures[name]) != without_version(expected):
                cause = f"a Ray worker would score {scorer.signatures[name]}, not {expected}"
                raise InputError(cause, remedy="Give every node the same dialogentail version and model files")
        return scorer


def _configure_ray_data() -> None:
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)


def _pack(value: Chunk | InputError) -> pa.Table:
    return pa.table({"pickled": pa.array([pickle.dumps(value)], pa.large_binary())})


def _unpack(batch: pa.Table) -> Chunk:
    value: Chunk | InputError = pickle.loads(batch["pickled"][0].as_py())
    if isinstance(value, InputError):
        raise value
    return value
