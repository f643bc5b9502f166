"""Computes chunks on Ray Data, one copy of each model per worker. The cache stays with the caller."""

import logging
import math
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from dialogentail.errors import InputError
from dialogentail.metrics import MetricSpec
from dialogentail.scores.ray_cluster import ray, ray_cluster
from dialogentail.scores.scorer import Chunk, Scorer
from dialogentail.scores.signatures import meaning

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3


class Task(NamedTuple):
    first_row: int
    chunk: Chunk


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
            blocks: list[Any] = [ray.put(_pack(task)) for task in _tasks(chunks)]
            if not blocks:
                return
            count, resources = self._share_out(len(blocks))
            _configure_ray_data()
            signatures = {spec.name: self.scorer.signatures[spec.name] for spec in specs}
            options = replace(self.scorer.options, llm_url=None)  # it may hold a password
            scored = ray.data.from_arrow_refs(blocks).map_batches(
                ScoringWorker,
                fn_constructor_args=(
                    partial(Scorer, specs, options, cache=False, keep_markup=self.scorer.keep_markup),
                    signatures,
                    _start_counting_attempts(),
                ),
                batch_size=1,  # a row here is a whole chunk
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=count, max_tasks_in_flight_per_actor=2),
                **resources,
            )
            for batch in scored.iter_batches(batch_size=1, batch_format="pyarrow"):
                yield _unpack(batch).chunk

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
    def __init__(self, build: Callable[[], Scorer], signatures: Mapping[str, str], attempts: Any) -> None:
        self._build, self._signatures, self._attempts = build, signatures, attempts
        self._scorer: Scorer | None = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        # Handed back as a value: raised, it would reach the user wrapped in Ray's tracebacks.
        try:
            task = _unpack(batch)
            self._refuse_if_deadly(task)
            self._scorer = self._scorer or self._build_scorer()
            task.chunk.compute(self._scorer.metrics)
            return _pack(task)
        except InputError as error:
            return _pack(error)

    def _refuse_if_deadly(self, task: Task) -> None:
        """Ray hands a dead worker's chunk to the next one for ever, and cannot tell it from the one queued behind."""
        if ray.get(self._attempts.begin.remote(task.first_row)) > MAX_ATTEMPTS:
            examples = task.chunk.examples
            rows = f"rows {task.first_row:,} to {task.first_row + len(examples) - 1:,}"
            raise InputError(
                f"a Ray worker died {MAX_ATTEMPTS} times on the chunk of {rows} (from the id {examples[0].id!r})",
                remedy="If memory ran out, lower --chunk_size or --ray_workers; --chunk_size 1 names the row",
            )

    def _build_scorer(self) -> Scorer:
        scorer = self._build()
        for name, expected in self._signatures.items():
            if meaning(scorer.signatures[name]) != meaning(expected):
                cause = f"a Ray worker would score {scorer.signatures[name]}, not {expected}"
                raise InputError(cause, remedy="Give every node the same dialogentail version and model files")
        return scorer


class Attempts:
    """How often each chunk was begun. It outlives the workers, which cannot report their own death."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def begin(self, first_row: int) -> int:
        self._counts[first_row] += 1
        return self._counts[first_row]


def _start_counting_attempts() -> Any:
    node = ray.get_runtime_context().get_node_id()
    here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node, soft=False)
    return ray.remote(Attempts).options(num_cpus=0, scheduling_strategy=here).remote()


def _tasks(chunks: Iterator[Chunk]) -> Iterator[Task]:
    first_row = 1
    for chunk in chunks:
        yield Task(first_row, chunk)
        first_row += len(chunk.examples)


def _configure_ray_data() -> None:
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)


def _pack(value: Task | InputError) -> pa.Table:
    return pa.table({"pickled": pa.array([pickle.dumps(value)], pa.large_binary())})


def _unpack(batch: pa.Table) -> Task:
    value: Task | InputError = pickle.loads(batch["pickled"][0].as_py())
    if isinstance(value, InputError):
        raise value
    return value
