"""One short chat (a, b, c, d) as each tool exports it, and as people then save that."""

import csv
import gzip
import io
import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dialogentail.errors import InputError
from dialogentail.logs.fields import Tally, Unanswered
from dialogentail.logs.messages import MAX_TURNS
from dialogentail.logs.reading import ReadOptions, read_examples, read_records
from tests.conftest import SHARED
from tests.input.shapes import pairs, said


def linked(*rows):
    return [said(role, text, id=text, parent_id=parent) for parent, role, text in rows]


def parts(role, text):
    return {"role": role, "parts": [{"type": "reasoning", "content": "hm"}, {"type": "text", "content": text}]}


def dumped(kind, text):
    return {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "schema", "messages", kind],
        "kwargs": {"content": text},
    }


def node(parent, role, text, kind="text", **more):
    content = {"content_type": kind, "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}


def flat(prefix, messages):
    return {f"{prefix}.{i}.{key}": value for i, message in enumerate(messages) for key, value in message.items()}


CHAT = [said("user", "a"), said("assistant", "b"), said("user", "c"), said("assistant", "d")]
ASKED, REPLY = CHAT[:3], CHAT[3]
TYPED = [{"type": kind, "content": text} for kind, text in zip(["human", "ai"] * 2, "abcd", strict=True)]
GEMINI = [{"role": role, "parts": [{"text": text}]} for role, text in zip(["user", "model"] * 2, "abcd", strict=True)]
TREE = linked(
    (None, "user", "a"), ("a", "assistant", "x"), ("a", "assistant", "b"), ("b", "user", "c"), ("c", "bot", "d")
)
COMPLETION = {"object": "chat.completion", "choices": [{"index": 0, "message": REPLY}]}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"name": "f"}}]}
LAST, BOTH, RIVALS = [("abc", "d")], [("a", "b"), ("abc", "d")], [("abc", "d"), ("abc", "x")]
PROMPTFOO = {"provider": {"id": "echo"}, "prompt": {"raw": "Be kind: a", "label": "kind"}, "success": True}

EXPORTS = {
    "openai": ([{"request": {"messages": ASKED, "user": "u1"}, "response": COMPLETION}], LAST),
    "openai, as strings": ([{"request": json.dumps({"messages": ASKED}), "response": json.dumps(COMPLETION)}], LAST),
    "openai, two choices": (
        [{"messages": ASKED, "response": {"choices": [{"message": REPLY}, {"message": said("assistant", "x")}]}}],
        RIVALS,
    ),
    "openai, a tool first": (
        [{"body": {"messages": ASKED}, "response": {"body": {"choices": [{"message": m}]}}} for m in (CALL, REPLY)],
        LAST,
    ),
    "openai, failed": ([{"request": {"messages": ASKED}, "response": {"error": {"message": "Busy"}}}], [("abc", "")]),
    "openai, completions": ([{"prompt": "a", "response": {"choices": [{"text": "b", "index": 0}]}}], BOTH[:1]),
    "responses, threaded": (
        [
            {"id": q, "previous_response_id": last, "input": q, "output": [{"type": "message", **said("assistant", r)}]}
            for last, q, r in [(None, "a", "b"), ("a", "c", "d")]
        ],
        BOTH,
    ),
    "responses, beside their requests": (
        [
            {
                "request": {"input": q, "previous_response_id": last},
                "response": {"id": q, "output": [said("assistant", r)]},
            }
            for last, q, r in [(None, "a", "b"), ("a", "c", "d")]
        ],
        BOTH,
    ),
    "cohere": (
        [{"request": {"chat_history": CHAT[:2], "message": "c"}, "response": {"text": "d", "chat_history": CHAT}}],
        LAST,
    ),
    "a function's arguments": ([{"input": {"args": ["a"], "kwargs": {}}, "output": "b"}], BOTH[:1]),
    "parts in a database": (
        [said(m["role"], json.dumps([{"type": "text", "text": m["content"]}]), chat_id=1) for m in CHAT],
        BOTH,
    ),
    "a history of exchanges": ([{"history": [{"user": "a", "assistant": "b"}, {"user": "c", "assistant": "d"}]}], BOTH),
    "messages that end with the response": ([{"prompt": "c", "messages": CHAT, "response": "d"}], LAST),
    "anthropic": ([{"messages": ASKED, "role": "assistant", "content": [{"type": "text", "text": "d"}]}], BOTH),
    "gemini": (
        [
            {
                "request": {"contents": GEMINI[:3], "systemInstruction": {"parts": [{"text": "S"}]}},
                "response": {"candidates": [{"content": {"parts": [{"text": "hm", "thought": True}, {"text": "d"}]}}]},
            }
        ],
        LAST,
    ),
    "gemini, merged": ([{"contents": GEMINI[:3], "candidates": [{"content": GEMINI[3]}]}], BOTH),
    "bedrock": ([{"messages": ASKED, "output": {"message": said("assistant", [{"text": "d"}])}}], LAST),
    "ollama": ([{"messages": ASKED, "message": REPLY | {"thinking": "hm"}, "done": True}], BOTH),
    "parts": (
        [{"prompt": ASKED, "response": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "d"}]}],
        LAST,
    ),
    "langchain": ([{"messages": [dumped("HumanMessage", "a"), dumped("AIMessageChunk", "b")]}], BOTH[:1]),
    "langchain, tuples": ([{"messages": [["system", "S"], ["human", "a"], ["ai", "b"]]}], BOTH[:1]),
    "langgraph": ([{"input": {"messages": TYPED[2:3]}, "output": {"messages": TYPED}}], LAST),
    "pairs of turns": ([{"prompt": "c", "history": [["a", "b"]], "response": "d"}], LAST),
    "gradio": ([{"history": [["a", "b"], ["c", "d"]]}], BOTH),
    "exchanges": ([{"chat_history": [{"user": "a", "bot": "b"}], "query": "c", "answer": "d"}], LAST),
    "messages and a question": ([{"messages": CHAT[:2], "question": "c", "answer": "d"}], LAST),
    "a question said twice": ([{"history": ASKED, "question": "c", "answer": "d"}], LAST),
    "dolly": ([{"instruction": "a", "context": "b", "response": "c"}], [("a\nb", "c")]),
    "a user's name": ([{"user": "Ann Lee", "question": "a", "answer": "b"}], BOTH[:1]),
    "trl, text": ([{"text": "<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\nb<|im_end|>\n"}], BOTH[:1]),
    "trl, implicit prompt": ([{"chosen": CHAT, "rejected": [*ASKED, said("assistant", "x")]}], RIVALS),
    "trl, explicit prompt": ([{"prompt": ASKED, "chosen": [REPLY], "rejected": [said("assistant", "x")]}], RIVALS),
    "ultrafeedback": (
        [{"prompt": "a", "chosen": CHAT[:2], "rejected": [CHAT[0], said("assistant", "x")], "messages": CHAT[:2]}],
        [("a", "b"), ("a", "x")],
    ),
    "llama-factory, pairs": (
        [{"instruction": "c", "input": "", "history": [["a", "b"]], "chosen": "d", "rejected": "x"}],
        RIVALS,
    ),
    "arena": (
        [{"prompt": "a", "response_a": "b", "response_b": "x", "model_a": "m", "model_b": "m"}],
        [("a", "b"), ("a", "x")],
    ),
    "chatgpt": (
        [
            {
                "current_node": "6",
                "mapping": {
                    "r": {"parent": None, "message": None},
                    "1": node("r", "user", "a", "multimodal_text"),
                    "x": node("1", "assistant", "x"),
                    "2": node("1", "assistant", "hm", "thoughts"),
                    "3": node("2", "assistant", "search()", recipient="web"),
                    "4": node("3", "tool", "found"),
                    "6": node("4", "assistant", "b", recipient="all"),
                },
            }
        ],
        BOTH[:1],
    ),
    "claude": (
        [
            {
                "uuid": "c1",
                "chat_messages": [
                    {
                        "uuid": message["id"],
                        "parent_message_uuid": message["parent_id"] or "0000",
                        "sender": message["role"],
                        "text": message["content"],
                        "content": [],
                    }
                    for message in TREE
                ],
            }
        ],
        [("a", "x"), *BOTH],
    ),
    "open webui": (
        [
            {
                "chat": {
                    "history": {
                        "currentId": "b",
                        "messages": {
                            "a": said("user", "a", parentId=None),
                            "x": said("assistant", "x", parentId="a"),
                            "b": said("assistant", "", parentId="a", output=[{"type": "message", "content": "b"}]),
                        },
                    }
                }
            }
        ],
        BOTH[:1],
    ),
    "a tree in rows": ([row | {"chat_id": 1} for row in TREE[::-1]], [*BOTH, ("a", "x")]),
    "trees with no names": ([*TREE[:2], *linked((None, "user", "c"), ("c", "bot", "d"))], [("a", "x"), ("c", "d")]),
    "rasa, events": (
        [
            {"sender_id": "s", "event": event, "text": text, "timestamp": time}
            for time, (event, text) in enumerate([("action", None), ("user", "a"), ("slot", None), ("bot", "b")])
        ],
        BOTH[:1],
    ),
    "parlai": (
        [{"dialog": [[{"id": "t", "text": "your persona: I sing.\n__SILENCE__"}, {"id": "m", "text": "b"}]]}],
        [("", "b")],
    ),
    "langfuse, a session newest first": (
        [
            {"sessionId": "s", "timestamp": time, "input": {"question": q}, "output": {"answer": r}, "scores": ["k"]}
            | {"projectId": "p"}
            for time, q, r in [("2026-01-01T10:01:00Z", "c", "d"), ("2026-01-01T10:00:00Z", "a", "b")]
        ],
        BOTH,
    ),
    "langfuse, observations": (
        [
            {"traceId": "t", "type": kind, "parentObservationId": parent, "input": given, "output": got}
            for kind, parent, given, got in [
                ("SPAN", None, "c", "d"),
                ("GENERATION", "1", "Rewrite: c", "a query"),
                ("RETRIEVER", "1", "a query", "a leaflet"),
                ("GENERATION", "1", json.dumps(ASKED), json.dumps(REPLY)),
            ]
        ],
        LAST,
    ),
    "langsmith, a chain": (
        [
            {
                "run_type": "chain",
                "trace_id": "t",
                "inputs": {"input": "c", "chat_history": TYPED[:2]},
                "outputs": {"output": "d"},
            },
            {
                "run_type": "tool",
                "trace_id": "t",
                "parent_run_id": "t",
                "inputs": {"input": "q"},
                "outputs": {"output": "r"},
            },
        ],
        LAST,
    ),
    "langsmith, a data set": ([{"inputs": {"question": "a"}, "outputs": {"answer": "b"}}], BOTH[:1]),
    "phoenix": (
        [
            {"span_kind": "CHAIN", "context": {"trace_id": "t"}, "attributes": {"input.value": '{"k": 1}'}},
            {
                "span_kind": "LLM",
                "context": {"trace_id": "t"},
                "attributes": flat(
                    "llm.input_messages", [{"message.role": m["role"], "message.content": m["content"]} for m in ASKED]
                )
                | {
                    "llm.output_messages.0.message.role": "assistant",
                    "llm.output_messages.0.message.contents.0.message_content.type": "text",
                    "llm.output_messages.0.message.contents.0.message_content.text": "d",
                },
            },
        ],
        LAST,
    ),
    "otel, older": (
        [
            {"name": "POST", "attributes": {"http.method": "POST"}},
            {"name": "chat", "attributes": flat("gen_ai.prompt", ASKED) | flat("gen_ai.completion", [REPLY])},
        ],
        LAST,
    ),
    "otlp": (
        [
            {
                "resourceSpans": [
                    {
                        "scopeSpans": [
                            {
                                "spans": [
                                    {
                                        "attributes": [
                                            {
                                                "key": f"gen_ai.{side}.messages",
                                                "value": {"stringValue": json.dumps([message])},
                                            }
                                            for side, message in [
                                                ("input", parts("user", "a")),
                                                ("output", parts("assistant", "b")),
                                            ]
                                        ]
                                    }
                                ]
                            }
                        ]
                    }
                ]
            }
        ],
        BOTH[:1],
    ),
    "promptfoo": (
        [
            {
                "evalId": "e",
                "results": {"results": [PROMPTFOO | {"vars": {"question": "a"}, "response": {"output": "b"}}]},
            }
        ],
        BOTH[:1],
    ),
    "promptfoo, a sheet": (
        [
            {
                "[m] p": "[PASS] (1.00, tone: 1.00)\n\nb\n\nPass Reason: Fine",
                "topic": "a",
                "[m] q": "[ERROR] (0.00)\n\nBusy",
            }
        ],
        [("a", "b"), ("a", "")],
    ),
    "lm-eval, an API": (
        [{"arguments": {"gen_args_0": {"arg_0": [json.dumps(ASKED)]}}, "resps": [["d"]], "filtered_resps": ["?"]}],
        LAST,
    ),
    "deepeval, a run": (
        [
            {
                "testCases": [{"input": "a", "actualOutput": "b", "context": ["k"]}],
                "conversationalTestCases": [{"turns": CHAT}],
            }
        ],
        [("a", "b"), *BOTH],
    ),
}


def as_csv(records, spell):
    writer = csv.DictWriter(file := io.StringIO(), list(dict.fromkeys(name for record in records for name in record)))
    writer.writeheader()
    for record in records:
        writer.writerow({name: spell(cell) if isinstance(cell, list | dict) else cell for name, cell in record.items()})
    return file.getvalue()


def as_parquet(records):
    """Arrow has no type for some of JSON, such as an empty object: such a column holds JSON as text."""
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        cells = [record.get(name) for record in records]
        try:
            pq.write_table(pa.table({name: cells}), io.BytesIO())
        except pa.ArrowException:
            cells = list(map(json.dumps, cells))
        columns[name] = cells
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


SAVED_AS = {
    "array.json": lambda records: json.dumps(records, indent=1).encode("utf-16"),
    "lines.jsonl.gz": lambda records: gzip.compress("".join(json.dumps(one) + "\r\n" for one in records).encode()),
    "wrapped.json": lambda records: json.dumps({"data": records}),
    "json_cells.csv": lambda records: as_csv(records, json.dumps),
    "python_cells.csv": lambda records: as_csv(records, repr),
    "flattened.csv": lambda records: pd.json_normalize(records).to_csv(index=False),
    "table.parquet": as_parquet,
}


def check_saved_in_every_way(read, records):
    def rows(examples):
        return [(example.history, example.response, example.system, example.system_prompt) for example in examples]

    original = rows(read(records))
    assert rows(read_records(records)) == original
    assert rows(read_records(pd.DataFrame(records).to_dict("records"))) == original
    assert rows(read_records(pd.read_parquet(io.BytesIO(as_parquet(records))).to_dict("records"))) == original
    for name, spell in SAVED_AS.items():
        assert rows(read(spell(records), name)) == original, name


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_export_is_read_however_it_is_saved(read, tool):
    records, expected = EXPORTS[tool]
    assert pairs(read(records)) == expected
    check_saved_in_every_way(read, records)


LOGS = sorted(path.name for path in (SHARED / "cases/logs").glob("*") if not path.name.endswith(".expected.json"))


@pytest.mark.parametrize("name", LOGS or ["none"])
def test_the_shared_logs(shared, read, name):
    path = shared / "cases/logs" / name
    expected = json.loads(path.with_suffix(".expected.json").read_text(encoding="utf-8"))
    examples = list(read_examples(path))
    found = {(example.turns, example.response): example for example in examples}
    assert len(found) == len(examples) == len(expected)
    for row in expected:
        example = found[tuple(turn["content"] for turn in row["history"]), row["response"]]
        for turn, wanted in zip(example.history, row["history"], strict=True):
            assert turn.role in (None, wanted["role"])
    if path.suffix != ".csv":
        text = path.read_text(encoding="utf-8")
        records = list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else json.loads(text)
        check_saved_in_every_way(read, records if isinstance(records, list) else [records])


def damaged(value, rng):
    """`value` with something else in the place of one of its parts."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        (copy := value.copy())[key] = damaged(value[key], rng)
        return copy
    return rng.choice([None, "", "x", 3, True, [], {}, [[]], [None], ["x"], [{}], {"x": [1]}, CHAT, "[{", [value]])


@pytest.mark.parametrize("tool", EXPORTS)
def test_a_damaged_export_gives_a_result_or_a_message(tool):
    check_damaged(EXPORTS[tool][0])


def check_damaged(records):
    rng = random.Random(0)
    for _ in range(40):
        try:
            examples = list(read_records([damaged(record, rng) for record in records]))
        except InputError as error:
            assert error.remedy  # noqa: PT017
        else:
            assert all(isinstance(text, str) for example in examples for text in (*example.turns, example.response))


@pytest.mark.parametrize("title", ["Chat, March", "[Draft] results, March", "Attributes; all", "History, all"])
def test_a_title_is_not_a_tools_header(read, title):
    assert pairs(read(f"{title}\nhistory,response\na,b\n", "a.csv")) == BOTH[:1]


def test_promptfoos_table_repeats_its_verdict_columns(read):
    verdicts = "Status,Score,Named Scores,Grader Reason,Comment"
    table = (
        f"Description,question,[old] p,{verdicts},[new] p,{verdicts}\nFirst,a,b,PASS,1.00,,Fine,,Busy,ERROR,0.00,,,\n"
    )
    assert [(e.system, e.turns, e.response, e.rating) for e in read(table, "a.csv")] == [
        ("old", ("a",), "b", None),
        ("new", ("a",), "", None),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        '{"answer": "Paris", "confidence": 0.9}',
        '{"role": "user", "content": "an example"}',
        '{"choices": ["tea", "coffee"]}',
        '[{"type": "fruit", "name": "pear"}]',
        '["tea", "coffee"]',
        "User: a script\nAssistant: of two lines",
    ],
)
def test_a_reply_that_is_data_stays_text(read, reply):
    rows = [{"input": "a", "output": reply}]
    assert pairs(read(rows)) == pairs(read(as_csv(rows, json.dumps), "a.csv")) == [("a", reply)]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [said("developer", "Be brief."), *CHAT[:2]]},
        {"messages": CHAT[:2], "system": [{"type": "text", "text": "Be brief."}]},
        {"request": {"system": "Be brief.", "messages": CHAT[:1]}, "response": "b"},
        {"instructions": "Be brief.", "input": "a", "output": "b"},
        {"system": "Be brief.", "instruction": "a", "output": "b"},
        {"system": "Be brief.", "question": "a", "response": "b"},
    ],
)
def test_the_system_prompt_is_kept_apart(read, record):
    [example] = read([record])
    assert (example.turns, example.system, example.system_prompt) == (("a",), None, "Be brief.")


def test_named_speakers_leave_system_and_tool_messages_no_turn(read):
    chat = [said("system", "S"), said("Ann", "a"), said("tool_response", "{}"), said("Meena", "b")]
    assert pairs(read([chat], assistant_roles=["meena"])) == BOTH[:1]


def test_a_pair_is_two_systems_on_one_conversation(read, save, cli):
    rows = [{"prompt": f"q{i}", "chosen": "a b c", "rejected": "a", "system": "Be brief."} for i in range(5)]
    chosen, rejected, *_ = read(rows)
    assert (chosen.system, rejected.system, chosen.system_prompt) == ("chosen", "rejected", "Be brief.")
    assert chosen.conversation_id == rejected.conversation_id
    outcome = cli("compare", save(rows), "--metrics", "length")
    assert outcome.status == 0
    assert "-2.000" in outcome.out


def test_rows_of_one_question_do_not_continue_each_other(read):
    rows = [{"session_id": 1, "timestamp": time, "prompt": "a", "response": reply} for time, reply in enumerate("bx")]
    assert pairs(read(rows)) == [("a", "b"), ("a", "x")]


def test_a_session_goes_on_past_a_reply_that_nothing_asked_for(read):
    rows = [{"session_id": 1, "timestamp": i, "input": q, "output": r} for i, (q, r) in enumerate([(None, "b"), "cd"])]
    assert pairs(read(rows)) == [("", "b"), ("bc", "d")]


def test_log_likelihoods_are_no_replies(refusal):
    assert "the response is not text" in refusal([{"arguments": [["a", " b"]], "resps": [[[-1.5, False]]]}])


def test_regenerated_replies_have_their_own_ids(read):
    replies = [said("assistant", "b"), said("assistant", "x")]
    assert len({example.id for example in read([{"messages": [said("user", "a", replies=replies)]}])}) == 2


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        (linked((None, "user", "a"), ("c", "bot", "b"), ("b", "user", "c")), "go round in a circle"),
        (linked((None, "user", "a"), ("a", "bot", "b"), ("gone", "bot", "c")), "follows 'gone', which is not in"),
        (linked((None, "user", "a"), ("a", "bot", "a")), "several messages have the id 'a'"),
    ],
)
def test_broken_links_are_refused_with_a_way_out(read, refusal, messages, message):
    log = [{"messages": messages}]
    assert message in refusal(log)
    assert "--columns parent=" in refusal(log)
    assert read(log, columns={"parent": ""})[0].turns == ("a",)


def test_a_tree_may_be_as_deep_as_a_conversation_is_long(read, refusal):
    chain = [said("user", "a", id=place + 1, parent_id=place or None) for place in range(MAX_TURNS + 1)]
    chain[MAX_TURNS - 1]["role"] = "assistant"
    assert len(read([chain[:MAX_TURNS][::-1]])[0].history) == MAX_TURNS - 1
    assert "more turns than the limit" in refusal([chain])


ODD = [{"in": {"q": ["a", "b"], "the end": "c"}, "out": [{"said": REPLY}], "out.note": "x"}]


@pytest.mark.parametrize("name", ["array.json", "json_cells.csv", "flattened.csv", "table.parquet"])
def test_columns_take_paths(read, name):
    columns = {"history": 'in.q+in."the end"', "response": "out[0].said", "system": "out.note"}
    [example] = read(SAVED_AS[name](ODD), name, columns=columns)
    assert (example.turns, example.response, example.system) == (("a", "b", "c"), "d", "x")


def test_paths_reach_into_messages(read):
    chat = [{"who": {"kind": turn["role"]}, "body": {"words": turn["content"]}} for turn in CHAT]
    columns = {"messages": "log.all", "role": "who.kind", "content": "body.words"}
    assert pairs(read([{"log": {"all": chat}}], columns=columns)) == BOTH


@pytest.mark.parametrize(("path", "message"), [("out[0].sad", "names 'out[0].sad' as the"), ("out[0", "nor a path")])
def test_a_wrong_path_is_refused(refusal, path, message):
    assert message in refusal(ODD, columns={"history": "in.q", "response": path})


def test_a_format_can_be_forced(read, refusal):
    assert pairs(read([{"messages": CHAT, "output": "ok"}], format="conversations")) == BOTH
    rows = [{"chat_id": 1, "input": question, "output": reply} for question, reply in ["ab", "cd"]]
    assert pairs(read(rows, format="sessions")) == BOTH
    assert pairs(read([row | {"timestamp": 1} for row in rows], format="responses")) == [("a", "b"), ("c", "d")]
    assert refusal(rows, format="chatgpt").startswith("1: --format chatgpt does not fit 'chat_id', 'input', 'output'")
    assert ReadOptions(format="LLaMA-Factory").format == "llama_factory"
    with pytest.raises(InputError, match="there is no format 'yaml'"):
        ReadOptions(format="yaml")


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "a", "question": "b", "answer": "c"},
        {"history": CHAT[:2], "question": "c", "said": "d"},
        {"chat_history": CHAT[:2], "message": "c", "text": "d"},
        {"input": {"topic": "cats"}, "output": "b"},
        {"input": "a", "output": {"label": 1}},
        {"input": {"args": ["a", "b"]}, "output": "c"},
        {"user": "u_1842", "msg": "a", "response": "b"},
    ],
)
def test_what_is_unclear_is_refused_with_its_fields_and_a_flag(refusal, record):
    message = refusal([record])
    assert all(word in message for word in ["--columns", "dialogentail inspect", *map(repr, record)])


def test_records_in_memory_are_placed_by_their_row():
    with pytest.raises(InputError, match=r"^row 1: the role 'Ann' could be"):
        list(read_records([{"messages": CHAT}, {"messages": [said("Ann", "a")]}]))
    assert pairs(read_records([CHAT, "a"], ReadOptions(skip_bad_rows=True))) == BOTH


def test_unanswered_turns_are_tallied_without_changing_the_rows():
    chats = [{"id": f"c{length}", "model": "m", "messages": CHAT[:length]} for length in (1, 3, 4)]
    tally = Tally()
    assert pairs(read_records(chats, tally=tally)) == [("a", "b"), *BOTH]
    assert tally.unanswered == [Unanswered("m", "c1", 0, 0, True, "a"), Unanswered("m", "c3", 2, 1, False, "c")]
    rows = [turn | {"chat_id": chat["id"], "model": "m"} for chat in chats for turn in chat["messages"]]
    list(read_records(rows, tally=(tally := Tally())))
    assert tally.unanswered == [Unanswered("m", "c1", 0, 0, True, "a"), Unanswered("m", "c3", 2, 3, False, "c")]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "parquet"])
def test_a_score_file_is_read_as_what_was_scored(save, cli, tmp_path, suffix):
    rows = [{"messages": [said("system", "- Be brief."), *ASKED, said("assistant", "=1+1")], "query": "why"}]
    source, out = save(rows), tmp_path / f"a.{suffix}"
    assert cli("score", source, "--metrics", "length", "-o", out).status == 0
    before, after = (
        [(e.id, e.history, e.response, e.conversation_id, e.system_prompt) for e in read_examples(path)]
        for path in (source, out)
    )
    assert after == before


def test_inspect_shows_the_layout_the_counts_and_the_rows(save, cli):
    path = save([{"chat_id": 1, "messages": [*ASKED, said("assistant", "<think>Hm.</think>d\x1b[2J")]}, CHAT[:1]])
    shown = cli("inspect", path).out
    assert "Layout conversations: a conversation in each record (2 records)" in shown
    assert "\x1b" not in shown
    summary = json.loads(cli("inspect", path, "--json", "--rows", 1).out)
    assert list(summary["fields"].values()) == [{"messages": "messages", "conversation_id": "chat_id"}]
    assert (summary["conversations"], summary["replies"]) == (2, 2)
    assert summary["left_out"] == {"reasoning block": 1, "unanswered conversation": 1}
    assert [row["response"] for row in summary["rows"]] == ["b"]


@pytest.mark.parametrize("name", ["array.json", "json_cells.csv"])
def test_inspect_lists_the_paths_of_a_file_that_is_refused(save, cli, name):
    outcome = cli("inspect", save(SAVED_AS[name](ODD), name))
    assert outcome.status == 2
    assert "out[0].said.content" in outcome.out
    assert 'in."the end"' in outcome.out
    assert "found no response" in outcome.err
