"""What agents, tracers, APIs and apps write around one short chat (a, b, c, d)."""

import json

import pytest

from dialogentail.logs import sessions
from dialogentail.logs.fields import Tally
from dialogentail.logs.reading import read_examples, read_records
from tests.conftest import SHARED
from tests.input.shapes import called, gen_ai, observation, otlp, otlp_pairs, pairs, said
from tests.input.test_exports import SAVED_AS, check_damaged, check_saved_in_every_way

ASKED, REPLY, HTTP = said("user", "a"), said("assistant", "b"), {"http.request.method": "POST"}
ONE, BOTH, SILENT = [("a", "b")], [("a", "b"), ("abc", "d")], [("a", "")]
RESULT = {"type": "function_call_output", "call_id": "c1", "output": "7"}
FUNCTION = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"}


def call(response, **request):
    return {"request": request or {"messages": [ASKED]}, "response": response}


def responded(id, *output, **more):
    return {"id": id, "object": "response", "output": list(output), "text": {"format": {"type": "text"}}, **more}


def chunk(text, index=0, finish_reason=None):
    return {"id": "x", "choices": [{"index": index, "delta": {"content": text}, "finish_reason": finish_reason}]}


def promptfoo(raw, output, **variables):
    return [
        {
            "provider": {"id": "m"},
            "prompt": {"raw": raw},
            "vars": variables,
            "response": {"output": output},
            "success": True,
        }
    ]


def libre(id, parent, text, by_user):
    return {
        "messageId": id,
        "parentMessageId": parent,
        "conversationId": "c",
        "isCreatedByUser": by_user,
        "sender": "Llama",
        "text": text,
    }


CHUNKS = [chunk("b"), chunk(" x"), chunk(".", finish_reason="stop")]
OLLAMA = [{"model": "m", "message": said("assistant", text), "done": not text} for text in ("b", " x.", "")]
STREAMED = [("a", "b x.")]
RASA = [
    {"event": event, "text": text, "timestamp": time}
    for time, (event, text) in enumerate(
        [
            ("session_started", None),
            ("user", "a"),
            ("bot", "b"),
            ("user", "/restart"),
            ("restart", None),
            ("user", "c"),
            ("bot", "d"),
        ]
    )
]
INSPECTED = {
    "id": 1,
    "epoch": 1,
    "input": "a",
    "target": "",
    "output": {"choices": [{"message": said("assistant", "d")}]},
}
INSPECTED |= {"messages": [ASKED, REPLY, said("user", "c"), said("assistant", "d")]}
LOOP = [
    call(responded("1", FUNCTION), input="a"),
    call(responded("2", REPLY), input=[RESULT], previous_response_id="1"),
]

LOGS = {
    "an agent under a server": (
        otlp(
            ("3", "2", gen_ai("chat", "Classify: a", "x")),
            ("2", "1", gen_ai("invoke_agent", "a", "b")),
            ("1", None, HTTP),
        ),
        ONE,
    ),
    "a classifier beside the agent": (
        otlp(
            ("3", "1", gen_ai("chat", "Classify: a", "x")),
            ("2", "1", gen_ai("invoke_agent", "a", "b")),
            ("1", None, HTTP),
        ),
        ONE,
    ),
    "a chain under a server": (
        [
            observation(1, None, "SPAN", None, None),
            observation(2, 1, "CHAIN", "a", "b"),
            observation(3, 2, "GENERATION", "Classify", "x"),
        ],
        ONE,
    ),
    "a model inside a tool": (
        [
            observation(1, None, "TOOL", "q", "x"),
            observation(2, 1, "GENERATION", "q", "x"),
            observation(3, None, "GENERATION", "a", "b"),
        ],
        ONE,
    ),
    "nested generations": (
        [observation(1, None, "GENERATION", "a", "b"), observation(2, 1, "GENERATION", [ASKED], REPLY)],
        ONE,
    ),
    "a root's own object": (
        [observation(1, None, "SPAN", "a", '{"final": "b"}'), observation(2, 1, "GENERATION", [ASKED], REPLY)],
        ONE,
    ),
    "a question that only the root has": (
        [observation(1, None, "AGENT", "a", None), observation(2, 1, "GENERATION", [said("tool", "7")], REPLY)],
        ONE,
    ),
    "a call in JSON": (
        [
            observation(n, None, "GENERATION", [ASKED], got)
            for n, got in enumerate(['[{"toolCallId": "c", "toolName": "f", "input": "{}"}]', "b"])
        ],
        ONE,
    ),
    "a trace that holds its spans": (
        [
            {
                "id": "t",
                "input": "c",
                "output": "d",
                "observations": [observation(1, None, "GENERATION", [ASKED, REPLY, said("user", "c")], "d")],
            }
        ],
        BOTH[1:],
    ),
    "a labelled prompt": ([observation(1, None, "GENERATION", "system: Short answers.\nuser: a", "b")], ONE),
    "arguments beside settings": ([{"input": {"args": ["a"], "kwargs": {"session_id": "s"}}, "output": "b"}], ONE),
    "messages in events": (
        otlp(
            (
                "1",
                None,
                {"gen_ai.operation.name": "chat"},
                {
                    "events": [
                        {"name": "gen_ai.user.message", "attributes": otlp_pairs({"content": "a"})},
                        *(
                            {"name": "gen_ai.choice", "attributes": otlp_pairs({"message": {"content": text}})}
                            for text in "bx"
                        ),
                    ]
                },
            )
        ),
        [*ONE, ("a", "x")],
    ),
    "a user's id": ([call(responded("1", REPLY, user="u-1"), input="a", user="u-1")], ONE),
    "a tool loop": (LOOP, ONE),
    "a tool loop, newest first": (LOOP[::-1], ONE),
    "a stored prompt": (
        [call(responded("1", REPLY, prompt={"id": "p"}), input="a", prompt={"id": "p", "version": "2"})],
        ONE,
    ),
    "a stored conversation": (
        [call(responded(q, said("assistant", r)), input=q, conversation="conv_1") for q, r in ["ab", "cd"]],
        BOTH,
    ),
    "chunks": ([call(CHUNKS)], STREAMED),
    "chunks, one a record": ([call(one) for one in CHUNKS], STREAMED),
    "chunks, as they were sent": (
        [call("".join(f"data: {json.dumps(one)}\n\n" for one in CHUNKS) + "data: [DONE]")],
        STREAMED,
    ),
    "chunks of two choices": (
        [call([chunk("b"), chunk("x", 1), chunk("."), chunk("!", 1)])],
        [("a", "b."), ("a", "x!")],
    ),
    "ollama's chunks": ([call(OLLAMA)], STREAMED),
    "anthropic's events": (
        [
            call(
                [
                    {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}
                    for text in ("b", " x.")
                ]
            )
        ],
        STREAMED,
    ),
    "citations": (
        [
            call(
                said(
                    "assistant",
                    [
                        {"type": "text", "text": "b "},
                        {"type": "text", "text": "x", "citations": [{"n": 1}]},
                        {"type": "text", "text": "."},
                    ],
                )
            )
        ],
        STREAMED,
    ),
    "an expired batch row": ([{"params": {"messages": [ASKED]}, "result": {"type": "expired"}}], SILENT),
    "a blocked prompt": ([call({"promptFeedback": {"blockReason": "SAFETY"}})], SILENT),
    "a candidate with no parts": (
        [call({"candidates": [{"content": {"role": "model"}, "finishReason": "STOP"}]})],
        SILENT,
    ),
    "litellm": (
        [
            {"call_type": "completion", "model": "m", "model_id": "1", "messages": [ASKED], "response": got}
            for got in ({"choices": [{"message": REPLY}]}, {})
        ],
        ONE + SILENT,
    ),
    "chatgpt's marks": (
        [
            {
                "messages": [
                    ASKED,
                    said("assistant", 'b \ue200entity\ue202["city","x"]\ue201.\ue200cite\ue202turn0search1\ue201'),
                ]
            }
        ],
        STREAMED,
    ),
    "telegram": (
        [
            {
                "type": "bot_chat",
                "id": 2,
                "messages": [
                    {"type": "message", "from": "Ann", "from_id": "user1", "text": "a"},
                    {"type": "service", "text": ""},
                    {
                        "type": "message",
                        "from": "Helper",
                        "from_id": "user2",
                        "text": ["b ", {"type": "code", "text": "x"}, "."],
                    },
                ],
            }
        ],
        STREAMED,
    ),
    "librechat": (
        [
            {
                "conversationId": "c",
                "endpoint": "x",
                "recursive": True,
                "messagesTree": [libre("1", "0", "a", True) | {"children": [libre("2", "1", "b", False)]}],
            }
        ],
        ONE,
    ),
    "librechat, one a row": ([libre("1", "0", "a", True), libre("2", "1", "b", False)], ONE),
    "bot framework": (
        [
            {"type": kind, "from": {"role": role}, "conversation": {"id": "c"}, "text": text}
            for kind, role, text in [("message", "user", "a"), ("typing", "bot", None), ("message", "bot", "b")]
        ],
        ONE,
    ),
    "promptfoo's reasoning": (promptfoo("a", "Thinking: Hm.\n\nWell.\nSignature: x\n\nb", question="a"), ONE),
    "promptfoo's lone variable": (promptfoo("a x", "b", day="x"), [("a x", "b")]),
    "promptfoo's template": ([{"day": "x", "[m] a {{day}}": "[PASS] b"}], [("a x", "b")]),
    "rasa's restarts": ([{"sender_id": "s", "events": RASA}], [*ONE, ("c", "d")]),
    "rasa's restarts, one a row": ([event | {"sender_id": "s"} for event in RASA], [*ONE, ("c", "d")]),
    "inspect": ([{"eval": {"model": "m"}, "samples": [INSPECTED]}], BOTH),
}


@pytest.mark.parametrize("name", LOGS)
def test_each_log_is_read_however_it_is_saved(read, name):
    records, expected = LOGS[name]
    assert pairs(read(records)) == expected
    check_saved_in_every_way(read, records)


@pytest.mark.parametrize("name", LOGS)
def test_a_damaged_log_gives_a_result_or_a_message(name):
    check_damaged(LOGS[name][0])


EXPORTS = sorted(path.name for path in (SHARED / "cases/exports").glob("*") if ".expected" not in path.name)


@pytest.mark.parametrize("name", EXPORTS or ["none"])
def test_the_shared_exports(shared, name):
    path = shared / "cases/exports" / name
    rows = json.loads(path.with_suffix(".expected.json").read_text(encoding="utf-8"))
    expected = [(tuple(turn["content"] for turn in row["history"]), row["response"]) for row in rows]
    assert sorted((example.turns, example.response) for example in read_examples(path)) == sorted(expected)


def test_naming_the_messages_as_the_history_leaves_the_reply_out_of_it(read):
    assert pairs(read([INSPECTED], columns={"history": "messages", "response": "output"})) == BOTH[1:]
    assert pairs(read([INSPECTED], columns={"response": "output"})) == BOTH[1:]


def test_ollamas_chunks_may_each_have_a_record(read, refusal):
    records = [call(one) for one in OLLAMA * 2]
    assert pairs(read(records)) == pairs(read(SAVED_AS["json_cells.csv"](records), "a.csv")) == STREAMED * 2
    assert "lose the spaces" in refusal(SAVED_AS["flattened.csv"](records), "a.csv")


def test_a_thread_whose_start_is_lacking_is_refused(refusal):
    assert refusal(LOOP[1:]).startswith("1: the response follows '1', whose history is not in the log")


def test_a_thread_that_has_left_memory_is_read_from_disk(read, monkeypatch):
    monkeypatch.setattr(sessions, "_THREADS_IN_MEMORY", 0)
    examples = read([*LOOP, call(responded("3", said("assistant", "d")), input="c", previous_response_id="2")])
    assert pairs(examples) == BOTH
    assert [source.name for source in examples[1].sources] == ["f", "f"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["s,m,a,b", "t,m,x,y", "s,m,c,d"], [ONE[0], ("x", "y"), BOTH[1]]),
        (["s,m,a,b", "s,n,x,y", "s,m,c,d"], [ONE[0], ("x", "y"), BOTH[1]]),
        (["s,m,a,b", "s,m,a,x"], [*ONE, ("a", "x")]),
        (["s,m,a,b", "s,m,a,x", "s,m,c,d", "s,m,c,y"], [*ONE, ("a", "x"), BOTH[1], ("axc", "y")]),
        (["s,m,a,b", "s,m,a|||x|||c,d"], [*ONE, ("axc", "d")]),
    ],
    ids=["interleaved", "two systems", "samples", "samples of each turn", "whole prompts"],
)
def test_a_session_with_no_times_goes_in_the_files_order(read, rows, expected):
    assert pairs(read("\n".join(["session_id,model,question,answer", *rows]), "a.csv")) == expected
    assert (
        pairs(read("\n".join(["session_id,model,typed,answer", *rows]), "a.csv", columns={"history": "typed"}))
        == expected
    )


def test_a_skipped_row_takes_its_session_with_it(read):
    table = "session_id,question,answer,rating\ns,x,y,1\ns,p,q,good\ns,v,w,1\nt,a,b,1\n"
    assert pairs(read(table, "a.csv", skip_bad_rows=True)) == ONE


@pytest.mark.parametrize("gap", ["", "soon"])
@pytest.mark.parametrize("place", range(4))
def test_a_row_with_no_time_stays_beside_its_neighbours(read, gap, place):
    rows = [
        f"c,{gap if n == place else f'2026-03-14 09:0{n}'},{('user', 'bot')[n % 2]},{text}"
        for n, text in enumerate("abcd")
    ]
    for ordered in (rows, rows[::-1]):
        assert pairs(read("\n".join(["chat_id,timestamp,role,text", *ordered]), "a.csv")) == BOTH


def test_a_row_with_no_time_among_shuffled_ones_is_refused(refusal):
    table = "chat_id,timestamp,role,text\nc,3,user,c\nc,1,user,a\nc,,bot,b\nc,4,bot,d\n"
    assert refusal(table, "a.csv").startswith("4: the row has no time, and its conversation is out of order")


def test_a_last_turn_that_led_to_a_call_is_told_from_one_that_led_to_nothing():
    chats = [
        [ASKED, called("f"), REPLY, said("user", "c"), *more]
        for more in ([], [called("f")], [called("f"), said("tool", "7")])
    ]
    list(read_records(chats, tally=(tally := Tally())))
    assert [(end.words, end.in_call) for end in tally.unanswered] == [("c", False), ("c", True), ("c", True)]
