import gc
import tracemalloc
import weakref
from itertools import count, islice

import pytest

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.bleu import Bleu
from dialogentail.metrics.length import Length
from dialogentail.scoring.scorer import Scorer
from dialogentail.scoring.table import ScoreTable

EXAMPLE = Example((Turn("hi"),), "a b", id="x", system="s")


def test_an_endless_input_is_read_one_chunk_ahead():
    numbers = count()
    examples = (Example((), f"reply {number}") for number in numbers)
    scorer = Scorer([METRICS["length"]], MetricOptions(), chunk_size=10)
    assert len(list(islice(scorer.score(examples), 15))) == 15
    assert next(numbers) == 20


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_memory_does_not_grow_with_the_rows(cli, replies, tmp_path, suffix):
    peaks = []
    for rows in (1, 300, 1500):  # the first run pays for the imports
        path = replies([f"{index} {'word ' * 100}" for index in range(rows)])
        tracemalloc.start()
        outcome = cli("score", path, "--metrics", "length", "--chunk_size", 50, "-o", tmp_path / f"out{suffix}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert f"Wrote {rows:,} row" in outcome.err
    assert peaks[2] < 1.2 * peaks[1]


def test_nan_from_a_model_is_null(monkeypatch):
    monkeypatch.setattr(Length, "score", lambda self, examples: [{"length": float("nan")}])
    scorer = Scorer([METRICS["length"]], MetricOptions(), cache=False)
    assert list(scorer.score([EXAMPLE])) == [(EXAMPLE, {"length": None})]


def test_the_score_table_frees_each_metric_before_the_next_runs(monkeypatch):
    earlier, alive = [], []

    def first(self, examples):
        self.cycle = self
        earlier.append(weakref.ref(self))
        return [{"length": 2}]

    monkeypatch.setattr(Length, "score", first)
    monkeypatch.setattr(Bleu, "score", lambda self, examples: alive.append(earlier[0]()) or [{"bleu": None}])
    gc.disable()
    try:
        scorer = Scorer([METRICS["length"], METRICS["bleu"]], MetricOptions())
        table = ScoreTable.of(scorer.score_in_turn([EXAMPLE]), scorer).frame
    finally:
        gc.enable()
    assert alive == [None]
    assert list(table) == ["id", "system", "conversation_id", "length", "bleu", "response", "history"]
    assert table["bleu"].dtype == float
    assert list(table.attrs["signatures"]) == ["length", "bleu"]
