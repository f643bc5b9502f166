import gc
import tracemalloc
import weakref
from itertools import count, islice

import pyarrow.parquet as pq
import pytest

from dialogentail.dialogue import Example, Turn
from dialogentail.logs.reading import ReadOptions, read_records
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.bleu import Bleu
from dialogentail.metrics.length import Length
from dialogentail.scores.scorer import Scorer
from dialogentail.scores.table import ScoreTable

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


def long_chat(turns):
    return {"messages": [{"role": ["user", "assistant"][n % 2], "content": f"turn {n}"} for n in range(turns)]}


def test_a_long_chat_waits_for_its_end_without_a_history_for_each_reply():
    def peak(count):
        examples = read_records([long_chat(count)], ReadOptions())
        scorer = Scorer([METRICS["length"]], MetricOptions(), cache=False)
        tracemalloc.start()
        next(iter(ScoreTable.of(((example, {"length": 1}) for example in examples), scorer).conversations()))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(4000) < 5 * peak(1000)  # the square would be 16


def test_parquet_holds_few_rows_at_a_time_when_they_are_long(cli, jsonl, tmp_path):
    path = jsonl([{"history": ["word " * 100_000], "response": str(number)} for number in range(20)])
    cli("score", path, "--metrics", "length", "-o", tmp_path / "s.parquet")
    metadata = pq.read_metadata(tmp_path / "s.parquet")
    assert (metadata.num_rows, metadata.num_row_groups) == (20, 4)


@pytest.mark.parametrize(("turns", "last"), [(0, []), (2, ["turn 101", "turn 102"])])
def test_history_turns_is_offered_and_shortens_only_what_is_written(cli, score, jsonl, tmp_path, turns, last):
    path = jsonl([long_chat(104)])
    assert "--history_turns" in cli("score", path, "--metrics", "length", "-o", tmp_path / "s.csv").err
    assert "--history_turns" not in cli("score", path, "--metrics", "length").err
    whole, short = score(path), score(path, "--history_turns", turns)
    assert [turn["content"] for turn in whole[-1]["history"]] == [f"turn {n}" for n in range(103)]
    assert [turn["content"] for turn in short[-1]["history"]] == last
    assert short[-1]["dialogentail_history_shortened"] == 1
    apart = {"history": None, "dialogentail_history_shortened": None}
    assert [row | apart for row in short] == [row | apart for row in whole]


def test_a_chunk_holds_fewer_rows_where_their_histories_are_long(computed):
    examples = [Example((Turn("hi"),) * 400, str(number)) for number in range(7)]
    list(Scorer([METRICS["length"]], MetricOptions(), chunk_size=10).score(examples))
    assert list(map(len, computed)) == [3, 3, 1]
