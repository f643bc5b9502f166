"""Whatever is written is read back, and whatever is damaged is refused with a message."""

import csv
import gzip
import io
import json
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.io import json_files
from dialogentail.logs.judgments import join_judgments, read_judgments
from dialogentail.logs.reading import ReadOptions, read_examples

PIECES = [*"ab ,;|\"'\\[]{}é’😀=", "NA", "None", "null", "007"]
one_line = st.lists(st.sampled_from(PIECES), max_size=6).map("".join).map(str.strip)
text = st.lists(st.sampled_from([*PIECES, "\n", "\t"]), max_size=6).map("".join).map(str.strip)
rows = st.lists(st.tuples(st.lists(text.filter(bool), min_size=1, max_size=3), text, st.none() | st.integers(0, 50)))


@st.composite
def savers(draw):
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    line_end, blank_lines = draw(st.sampled_from(["\n", "\r\n"])), draw(st.integers(0, 7))
    pack = draw(st.sampled_from([bytes, gzip.compress]))
    return lambda content: pack((content + "\n" * blank_lines).replace("\n", line_end).encode(encoding))


def as_rows(examples):
    return [(list(example.turns), example.response, example.rating) for example in examples]


@given(rows, savers(), st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
def test_tables_round_trip(read, rows, saved, separator, quoting):
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerow(["history", "response", "rating"])
    writer.writerows((json.dumps(history), response, rating) for history, response, rating in rows)
    assert as_rows(read(saved(file.getvalue()), "a.csv")) == rows


@given(rows, savers(), st.sampled_from([None, 2]), st.booleans(), st.integers(1, 40))
def test_json_round_trips_wherever_its_chunks_end(read, rows, saved, indent, as_list, chunk):
    records = [dict(zip(["history", "response", "rating"], row, strict=True)) for row in rows]
    content = "\n".join(json.dumps(value, indent=indent) for value in ([records] if as_list else records))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_files, "_CHUNK", chunk)
        assert as_rows(read(saved(content))) == rows


@given(st.lists(st.tuples(st.lists(st.sampled_from(["a", "é b"]), min_size=1), one_line, one_line, one_line)), savers())
def test_response_files_round_trip(read, samples, saved):
    content = "".join("\t".join(history) + "\n" + "\n".join(rest) + "\n" for history, *rest in samples)
    examples = read(saved(content), "a.txt", generator_types=["x", "y"])
    assert as_rows(examples) == [(history, reply, None) for history, _, *replies in samples for reply in replies]


turns = st.lists(st.tuples(st.sampled_from(["user", "assistant", "system", "tool"]), text.filter(bool)), max_size=5)


@given(st.lists(turns, min_size=1, max_size=4), st.randoms())
def test_shuffled_turn_rows_equal_the_conversations(read, chats, shuffler):
    logs = [[{"role": role, "content": said} for role, said in [*chat, ("assistant", "bye")]] for chat in chats]
    table = [turn | {"chat_id": i, "turn": place} for i, log in enumerate(logs) for place, turn in enumerate(log)]
    shuffler.shuffle(table)
    whole = read([{"id": i, "messages": log} for i, log in enumerate(logs)])
    assert len(whole) == sum(turn["role"] == "assistant" for turn in table)
    assert {(e.id, e.history, e.response) for e in read(table)} == {(e.id, e.history, e.response) for e in whole}


@given(st.integers(1, 3), st.integers(1, 5), st.sampled_from([0, 1]), st.randoms())
def test_ratings_join_in_any_order_from_0_or_1(save, systems, samples, first, shuffler):
    keys = [(f"s{system}", sample) for sample in range(samples) for system in range(systems)]
    examples = [Example((Turn("hi"),), "hello", id=row, system=system) for row, (system, _) in enumerate(keys)]
    triples = [(system, sample + first, row) for row, (system, sample) in enumerate(keys)]
    shuffler.shuffle(triples)
    joined = join_judgments(examples, save(pickle.dumps(triples), "a.pkl"))
    assert [example.rating for example in joined] == list(range(len(keys)))


@pytest.mark.parametrize("pattern", ["responses.*", "chat_*", "response_file.txt", "judgments.*"])
def test_damage_gives_a_result_or_a_message(data, tmp_path, pattern):
    rng, refusals = random.Random(0), []
    options = ReadOptions(generator_types=["a", "b"] if pattern.endswith(".txt") else None)
    for source in sorted(data.glob(pattern)):
        for _ in range(60):
            content = bytearray(source.read_bytes())
            start = rng.randrange(len(content))
            content[start : start + rng.choice([0, 1, 9, 10**6])] = rng.choice([b"", b'"', b"\n", rng.randbytes(1)])
            (path := tmp_path / source.name).write_bytes(content)
            try:
                list(read_judgments(path) if pattern == "judgments.*" else read_examples(path, options))
            except InputError as error:
                refusals.append((error.path == str(path), bool(error.remedy)))
    assert set(refusals) == {(True, True)}
