import json

import pandas as pd
import pytest

from dialogentail.logs.messages import MAX_TURNS


def said(role, content, **more):
    return {"role": role, "content": content, **more}


CHAT = [said("user", "a"), said("assistant", "b"), said("user", "c"), said("assistant", "d")]
PAIRS = [(("a",), "b"), (("a", "b", "c"), "d")]


def pairs(examples):
    return [(example.turns, example.response) for example in examples]


@pytest.mark.parametrize(
    "messages",
    [
        [said("system", "Be kind."), said("developer", "Be brief."), *CHAT],
        [CHAT[0], said("assistant", None, tool_calls=[{"id": "1"}]), said("tool", {"ok": True}), *CHAT[1:]],
        [said(turn["role"], [{"type": "text", "text": turn["content"]}, {"type": "image_url"}]) for turn in CHAT],
        [
            CHAT[0],
            said("assistant", [{"type": "thinking", "thinking": "hm"}, {"type": "tool_use", "input": {}}]),
            said("user", [{"type": "tool_result", "content": "42"}]),
            *CHAT[1:],
        ],
        [CHAT[0], {"type": "function_call", "name": "f"}, {"type": "reasoning", "content": ["hm"]}, *CHAT[1:]],
        [{"role": role, "parts": [{"text": text}]} for role, text in zip(["user", "model"] * 2, "abcd", strict=True)],
        [{"type": role, "content": text} for role, text in zip(["human", "ai"] * 2, "abcd", strict=True)],
        [{"from": role, "value": text} for role, text in zip(["human", "gpt"] * 2, "abcd", strict=True)],
        [*CHAT[:3], said("assistant", None, refusal="d"), said("user", "bye")],
        "User: a\nBot: b\nUser: c\nBot: d",
    ],
)
def test_only_what_user_and_assistant_say_is_a_turn(read, messages):
    assert pairs(read([{"messages": messages}])) == PAIRS


def test_containers(read):
    frame = pd.DataFrame({"id": ["x"], "messages": [CHAT]})
    assert pairs(read(json.dumps(CHAT, indent=1), "a.json")) == PAIRS
    assert pairs(read([CHAT, CHAT])) == PAIRS * 2
    assert pairs(read(json.dumps([CHAT, CHAT]))) == PAIRS * 2
    assert pairs(read(json.dumps({"conversations": [{"messages": CHAT}] * 2}))) == PAIRS * 2
    assert pairs(read(frame.to_csv(), "a.csv")) == PAIRS
    assert pairs(read(frame[["messages"]].to_csv(index=False), "a.csv")) == PAIRS
    assert pairs(read(frame.to_parquet(), "a.parquet")) == PAIRS
    assert pairs(read([{"log": CHAT}], columns={"messages": "log"})) == PAIRS


def test_roles_come_from_the_data_not_from_alternation(read):
    messages = [said("assistant", "a"), said("user", "b"), said("user", "c"), said("assistant", ""), CHAT[3]]
    assert pairs(read([{"messages": messages}])) == [((), "a"), (("a", "b", "c"), ""), (("a", "b", "c"), "d")]


def test_unknown_speakers_have_to_be_named(read, refusal):
    log = [{"messages": [said("visitor", "a"), said("Meena", "b")]}]
    assert refusal(log).startswith("1: the role 'visitor' could be the user or the assistant")
    assert pairs(read(log, assistant_roles=["meena"])) == PAIRS[:1]


def test_a_bot_that_is_called_system(read, refusal):
    log = "dialogue_id,speaker,utterance\n1,USER,a\n1,SYSTEM,b\n"
    assert refusal(log, "a.csv").startswith("no conversation has an assistant turn. Name the speakers")
    assert pairs(read(log, "a.csv", assistant_roles=["system"])) == PAIRS[:1]


def test_fields_are_carried_through(read):
    messages = [CHAT[0], said("assistant", "b", model="small", rating=1, latency=0.2), *CHAT[2:]]
    first, last = read([{"id": 9, "model": "large", "rating": 5, "locale": "en", "messages": messages}])
    assert (first.id, first.conversation_id, first.system, first.rating) == ("9:1", "9", "small", 1)
    assert (last.id, last.conversation_id, last.system, last.rating) == ("9:3", "9", "large", 5)
    assert (first.extra, last.extra) == ({"turn": 1, "locale": "en", "latency": 0.2}, {"turn": 3, "locale": "en"})


def test_a_system_prompt_is_not_a_system(read):
    prompted, named = read([{"system": system, "messages": CHAT[:2]} for system in ("Be brief.", "Meena")])
    assert (prompted.system, prompted.extra["system_prompt"], named.system) == (None, "Be brief.", "Meena")


def test_without_ids_conversations_are_known_by_the_users_turns(read):
    other_answer, other_question = [*CHAT[:3], said("assistant", "x")], [*CHAT[:2], said("user", "x"), CHAT[3]]
    ids = [example.conversation_id for example in read([CHAT, other_answer, other_question])]
    assert ids[0] == ids[1] == ids[2] == ids[3] != ids[4] == ids[5]


def test_messages_beside_a_response_are_its_history(read):
    assert pairs(read([{"messages": CHAT[:3], "response": "d"}])) == PAIRS[1:]


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        (["a", "b"], "is not a list of messages with roles"),
        (None, "is not a list of messages with roles"),
        ([{"content": "a"}], "has no role"),
        ([{"role": "user", "body": "a"}], "has no content"),
        (CHAT[:1] * (MAX_TURNS + 1), "more turns than the limit"),
    ],
    ids=["texts", "null", "role", "content", "limit"],
)
def test_bad_conversations(refusal, messages, message):
    found = refusal([{"messages": CHAT}, {"messages": messages}])
    assert found.startswith("2: ")
    assert message in found


@pytest.mark.parametrize(
    "table",
    [
        "Conversation;Speaker;Text\nx;Customer;a\nx;Agent;b\nx;tool;42\nx;Customer;c\nx;Agent;d\n",
        "chat_id,turn,role,content\nx,10,assistant,d\nx,1,user,a\nx,9,user,c\nx,2,assistant,b\n",
        "chat_id,turn,role,content\nx,1,user,a\nx,1,assistant,b\nx,2,user,c\nx,2,assistant,d\n",
        "chat_id,time,role,text\n"
        "x,2024-05-01 10:01,bot,d\nx,2024-05-01 10:01,user,c\nx,2024-05-01 10:00,bot,b\nx,2024-05-01 10:00,user,a\n",
        "chat_id,time,role,text\nx,9.5,user,a\nx,0.8,bot,b\nx,4.1,user,c\nx,0.6,bot,d\n",
        "role,content\nuser,a\nassistant,b\nuser,c\nassistant,d\n",
        "session_id,turn,question,answer\nx,2,c,d\nx,1,a,b\n",
    ],
)
def test_a_row_for_each_turn(read, table):
    assert pairs(read(table, "a.csv")) == PAIRS


def test_numbered_rows_that_bring_their_whole_history(read):
    assert pairs(read("chat_id,turn,context,reply\nx,1,a,b\nx,2,a|||b|||c,d\n", "a.csv")) == PAIRS


def test_interleaved_conversations_are_told_apart(read):
    examples = read([turn | {"conversation_id": name} for turn in CHAT for name in "zy"])
    assert pairs(examples) == PAIRS * 2
    assert [example.conversation_id for example in examples] == list("zzyy")


def test_two_systems_in_one_conversation_id(read, refusal):
    rows = [turn | {"chat_id": 1, "turn": i, "model": model} for model in ("old", "new") for i, turn in enumerate(CHAT)]
    examples = read(rows)
    assert pairs(examples) == PAIRS * 2
    assert [example.system for example in examples] == ["old", "old", "new", "new"]
    unnamed = [row | {"model": None} if row["role"] == "user" else row for row in rows]
    assert refusal(unnamed).startswith("5: turn 0 comes twice in one conversation")


def test_a_change_of_model_within_a_conversation(read):
    assert pairs(read([turn | {"chat_id": 1, "model": "xxyy"[i]} for i, turn in enumerate(CHAT)])) == PAIRS


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("chat_id,role,text\n1,user,a\n,bot,b\n", "3: the conversation_id is empty"),
        ("chat_id,role,text\n1,user,a\n1,,b\n", "3: the turn 'b' has no role"),
        ("chat_id,turn,role,text\n1,first,user,a\n", "2: the turn 'first' is no number"),
        ("id,role,text\n1,user,a\n1,bot,b\n", "3: the id 1 comes twice"),
        ("ticket,turn,role,text\nx,0,user,a\nx,1,bot,b\ny,0,user,a\n", "4: turn 0 comes twice"),
        ("chat_id,role,body\n1,user,a\n", "1: found no content"),
        ("chat_id,turn,prompt,reply\n1,2,a|||b|||c,d\n", "2: 'prompt' holds several turns"),
    ],
)
def test_bad_turn_tables(refusal, table, message):
    assert refusal(table, "a.csv").startswith(message)


def test_skipping_a_turn_skips_its_conversation(read, caplog):
    table = "chat_id,role,text\n1,user,a\n1,???,b\n1,bot,c\n2,user,a\n2,bot,b\n"
    assert pairs(read(table, "a.csv", skip_bad_rows=True)) == PAIRS[:1]
    assert "skipped all of conversation '1'" in caplog.text


def dated(*times):
    """The chat as a table, newest first."""
    rows = [f'x,"{time}",{turn["role"]},{turn["content"]}\n' for time, turn in zip(times, CHAT, strict=True)]
    return "chat_id,timestamp,role,text\n" + "".join(reversed(rows))


@pytest.mark.parametrize(
    "table",
    [
        dated("3/14/2026 9:05 AM", "3/14/2026 11:59 AM", "3/14/2026 12:00 PM", "3/14/2026 1:00 PM"),
        dated("3/4/26 9:05", "3/4/26 9:05", "3/4/26 10:00:01", "3/4/26 10:00:02"),
        dated("31/1/2026 23:58", "31/1/2026 23:59", "1/2/2026 0:01", "1/2/2026 0:02"),
        dated("02.01.2026 09:00", "02.01.2026 09:01", "01.02.2026 09:00", "01.02.2026 09:01"),
        dated("Mar 9, 2026 9:05 AM EST", "Mar 9, 2026 9:06 AM EST", "Mar 10, 2026 8:00 AM EST", "10-Mar-26 08:01"),
        dated(*(f"2026/03/14 9:0{minute}" for minute in range(4))),
        "chat_id,Date,Time,role,text\nx,3/15/2026,0:01,bot,d\nx,3/14/2026,9:00,user,a\n"
        "x,3/14/2026,23:59,user,c\nx,3/14/2026,9:01,bot,b\n",
    ],
)
def test_dates_as_spreadsheets_write_them(read, table):
    assert pairs(read(table, "a.csv")) == PAIRS


def test_equal_times_go_the_way_of_the_file(read):
    table = dated(*(f"3/14/2026 9:0{minute}" for minute in range(4)))
    assert pairs(read(table + "y,3/14/2026 8:00,bot,b\ny,3/14/2026 8:00,user,a\n", "a.csv")) == [*PAIRS, PAIRS[0]]


def test_dates_that_could_be_in_two_orders(read, refusal):
    table = dated("1/2/2026 9:00", "1/2/2026 9:01", "2/1/2026 9:00", "2/1/2026 9:01")
    assert "whether their dates start with the day or the month" in refusal(table, "a.csv")
    assert pairs(read(table + "y,3/14/2026 8:00,user,a\n", "a.csv")) == PAIRS
    assert pairs(read(table, "a.csv", columns={"turn": ""})) == [((), "d"), (("d", "c"), "b")]


def test_times_that_order_nothing_are_pointed_out(read, caplog):
    read(dated("morning", "noon", "evening", "night"), "a.csv")
    assert "the timestamp 'night' is no whole date, so such turns stay beside their neighbours" in caplog.text
