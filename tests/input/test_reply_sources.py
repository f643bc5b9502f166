"""What a reply rests on, and how it ended, from each layout."""

import json
from dataclasses import asdict

import pytest

from dialogentail.dialogue import Generation, Source
from dialogentail.logs.reading import example_from_record
from tests.input.shapes import called, gen_ai, observation, otlp, pairs, said
from tests.input.test_exports import SAVED_AS

ASKED, REPLY, DAY = said("user", "a"), said("assistant", "b"), {"day": "Mon"}
ARGUMENTS, LEAFLET = json.dumps(DAY), "The pool opens at seven."
USED = (Source("call", ARGUMENTS, "hours", 1), Source("result", "seven", "hours", 1))
CALL = json.dumps({"name": "hours", "arguments": DAY})

TOOL_MESSAGES = {
    "openai": [called("hours", ARGUMENTS), said("tool", "seven", tool_call_id="c1")],
    "openai, functions": [
        said("assistant", None, function_call={"name": "hours", "arguments": ARGUMENTS}),
        said("function", "seven", name="hours"),
    ],
    "responses": [
        {"type": "function_call", "call_id": "c1", "name": "hours", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c1", "output": "seven"},
    ],
    "anthropic": [
        said("assistant", [{"type": "tool_use", "id": "c1", "name": "hours", "input": DAY}]),
        said("user", [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "seven"}]}]),
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "hours", "args": DAY}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "hours", "response": {"text": "seven"}}}]},
    ],
    "bedrock": [
        said("assistant", [{"toolUse": {"toolUseId": "c1", "name": "hours", "input": DAY}}]),
        said("user", [{"toolResult": {"toolUseId": "c1", "content": [{"text": "seven"}]}}]),
    ],
    "vercel": [
        said("assistant", [{"type": "tool-call", "toolCallId": "c1", "toolName": "hours", "input": DAY}]),
        said("tool", [{"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "seven"}}]),
    ],
    "langchain": [
        {"type": "ai", "content": "", "tool_calls": [{"name": "hours", "args": DAY, "id": "c1", "type": "tool_call"}]},
        {"type": "tool", "content": "seven", "tool_call_id": "c1", "status": "success"},
    ],
    "sharegpt": [{"from": "function_call", "value": CALL}, {"from": "observation", "value": "seven"}],
    "hermes": [
        said("assistant", f"<tool_call>{CALL}</tool_call>"),
        said("user", "<tool_response>seven</tool_response>"),
    ],
    "a role that is the tool's name": [called("hours", ARGUMENTS), said("hours", "seven")],
}


@pytest.mark.parametrize("api", TOOL_MESSAGES)
def test_tool_messages_are_sources_and_no_turns(read, api):
    messages = [ASKED, *TOOL_MESSAGES[api]]
    for record in [
        {"messages": [*messages, REPLY]},
        {"request": {"messages": messages}, "response": {"choices": [{"message": REPLY}]}},
        {"input": "a", "output": {"messages": [*messages, REPLY]}},
    ]:
        for name in ("array.json", "json_cells.csv", "python_cells.csv", "flattened.csv"):
            [example] = read(SAVED_AS[name]([record]), name)
            assert (example.turns, example.response, example.sources) == (("a",), "b", USED), name


def test_a_reply_has_only_the_sources_before_it(read):
    looking = called("hours", ARGUMENTS) | {"content": "x"}
    first, second, third = read([[ASKED, looking, said("tool", "seven"), REPLY, ASKED, REPLY]])
    assert first.sources == ()
    assert second.sources == third.sources
    assert [(source.kind, source.after) for source in third.sources] == [("call", 2), ("result", 2)]


def test_tool_rows_take_their_place_in_a_table(read):
    table = "chat_id,timestamp,role,text\n1,4,bot,d\n1,3,tool,seven\n1,2,bot,b\n1,1,user,a\n"
    assert [example.sources for example in read(table, "a.csv")] == [(), (Source("result", "seven", None, 2),)]


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        (said("user", [{"type": "tool_result", "content": "no", "is_error": True}]), True),
        (said("user", [{"type": "tool_result", "content": "no", "is_error": False}]), False),
        ({"type": "tool", "content": "no", "status": "error"}, True),
        (said("tool", "no"), False),
    ],
)
def test_a_result_has_failed_if_the_log_says_so(read, result, failed):
    assert read([{"messages": [ASKED, result, REPLY]}])[0].sources == (Source("result", "no", None, 1, failed),)


def test_spans_of_tools_and_retrievers_are_sources(read):
    trace = [
        observation(1, None, "SPAN", "a", "b"),
        observation(2, 1, "RETRIEVER", "a query", [{"page_content": LEAFLET, "metadata": {"title": "Pool"}}]),
        observation(3, 1, "TOOL", DAY, "seven", name="hours"),
        observation(4, 1, "GENERATION", [ASKED, *TOOL_MESSAGES["openai"]], REPLY),
        observation(5, 1, "TOOL", DAY, "saved", name="log"),
    ]
    for records in (trace, trace[::-1]):
        assert read(records)[0].sources == (Source("document", LEAFLET, "Pool", 1), *USED)
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "hours"}
    spans = otlp(
        ("1", None, gen_ai("invoke_agent", "a", "b")), ("2", "1", tool, {"status": {"code": 2, "message": "no"}})
    )
    assert read(spans)[0].sources[-1] == Source("result", "no", "hours", 1, failed=True)


def test_service_results_are_sources(read):
    frame = {"service_call": {"method": "hours", "parameters": DAY}, "service_results": [{"opens": 7}]}
    turns = [{"speaker": "USER", "utterance": "a"}, {"speaker": "SYSTEM", "utterance": "b", "frames": [frame]}]
    [example] = read([{"dialogue_id": 1, "services": [], "turns": turns}])
    assert example.sources == (USED[0], Source("result", '[{"opens": 7}]', "hours", 1))


@pytest.mark.parametrize("field", ["sources", "retrieval_context", "contexts", "documents", "context"])
@pytest.mark.parametrize(
    "value", [LEAFLET, [LEAFLET, "https://example.org"], json.dumps([LEAFLET]), [{"id": 1, "text": LEAFLET}]]
)
def test_documents_stand_in_a_field(read, field, value):
    record = {"question": "a", field: value, "answer": "b"}
    for example in (example_from_record(record), *read(SAVED_AS["json_cells.csv"]([record]), "a.csv")):
        assert (example.turns, example.sources, example.extra) == (("a",), (Source("document", LEAFLET, None, 1),), {})


def test_an_object_with_no_text_is_a_document_in_json():
    assert example_from_record({"history": "a", "response": "b", "sources": DAY}).sources[0].text == ARGUMENTS


@pytest.mark.parametrize(
    "value",
    [
        ["https://example.org/a", "kb-17"],
        [4, 17],
        ["Shipping policy", "Returns FAQ.pdf"],
        [{"title": "How it works", "url": "/a", "score": 1}],
    ],
)
def test_links_ids_and_titles_are_no_sources(value):
    example = example_from_record({"history": "a", "response": "b", "sources": value})
    assert (example.sources, example.extra) == ((), {"sources": value})


@pytest.mark.parametrize("context", [[ASKED, REPLY], "User: a\nBot: b", "a|||b"])
def test_a_context_of_turns_is_the_history_beside_a_question_too(read, context):
    [example] = read([{"context": context, "question": "c", "answer": "d"}])
    assert (example.turns, example.sources) == (("a", "b", "c"), ())


def test_the_field_of_the_sources_can_be_named(read):
    rows = [{"question": "a", "kb": LEAFLET, "context": "It is closed.", "answer": "b"}]
    assert [source.text for source in read(rows, columns={"sources": "kb"})[0].sources] == [LEAFLET]
    assert read(rows, columns={"sources": ""})[0].sources == ()


def test_documents_beside_a_conversation_are_its_last_replys(read):
    assert [len(one.sources) for one in read([{"messages": [ASKED, REPLY] * 2, "documents": [LEAFLET]}])] == [0, 1]


def test_a_session_keeps_its_earlier_documents(read):
    rows = [{"session_id": 1, "question": q, "context": f"It is {q}.", "answer": r} for q, r in ["ab", "cd"]]
    assert [(source.text, source.after) for source in read(rows)[1].sources] == [("It is a.", 1), ("It is c.", 3)]


@pytest.mark.parametrize("name", SAVED_AS)
def test_our_own_files_give_sources_and_generation_back(read, name):
    sources = (Source("document", "Pool", None, 0), Source("result", "", "hours", 1, failed=True))
    generation = Generation(True, "json_object", "Thanks", ("reasoning",))
    stored = {"sources": list(map(asdict, sources)), "generation": asdict(generation) | {"removed": ["reasoning"]}}
    row = {"history": [ASKED], "response": "b"}
    full, bare = read(SAVED_AS[name]([row | stored, row]), name)
    assert (full.sources, bare.sources) == (sources, ())
    if "flattened" not in name:
        assert (full.generation, full.extra, bare.generation, bare.extra) == (generation, {}, Generation(), {})


REQUEST = {"messages": [ASKED]}


@pytest.mark.parametrize(
    "record",
    [
        {"request": REQUEST, "response": {"choices": [{"message": REPLY, "finish_reason": "length"}]}},
        {"request": REQUEST, "response": REPLY | {"stop_reason": "max_tokens"}},
        {
            "request": REQUEST,
            "response": {"candidates": [{"content": {"parts": [{"text": "b"}]}, "finishReason": "MAX_TOKENS"}]},
        },
        {"request": REQUEST, "response": {"output": [REPLY], "incomplete_details": {"reason": "max_output_tokens"}}},
        {**REQUEST, "message": REPLY, "done_reason": "length"},
        {"messages": [ASKED, REPLY | {"response_metadata": {"finish_reason": "length"}}]},
        {"prompt": "a", "response": "b", "finish_reason": "length"},
        *otlp(("1", None, gen_ai("chat", "a", "b") | {"gen_ai.response.finish_reasons": ["length"]})),
    ],
)
def test_the_token_limit_is_noted(read, record):
    ended = json.loads(json.dumps(record).replace("length", "stop").replace("max_", "").replace("MAX_", ""))
    for name in ("array.json", "json_cells.csv", "flattened.csv"):
        examples = (
            read(SAVED_AS[name]([record, ended]), name)
            if "resourceSpans" not in record
            else read([record]) + read([ended])
        )
        assert [example.generation.hit_token_limit for example in examples] == [True, False]


def test_each_choice_has_its_own_ending(read):
    choices = [{"message": REPLY, "finish_reason": reason} for reason in ("length", "stop")]
    assert [one.generation.hit_token_limit for one in read([{**REQUEST, "choices": choices}])] == [True, False]


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        ({"response_format": {"type": "json_object"}}, "json_object"),
        ({"text": {"format": {"type": "json_schema"}}}, "json_schema"),
        ({"generationConfig": {"responseMimeType": "application/json"}}, "application/json"),
        ({"format": "json"}, "json"),
        ({"response_format": {"type": "text"}, "format": "markdown"}, None),
    ],
)
def test_the_response_format_is_noted(read, settings, asked):
    assert read([{"request": REQUEST | settings, "response": "b"}])[0].generation.response_format == asked


@pytest.mark.parametrize(
    ("reply", "generation"),
    [
        (
            "b<|im_end|>\n<|im_start|>user\nc<|im_end|>\n<|im_start|>assistant\nd",
            Generation(ran_on="c", removed=("template_token",)),
        ),
        ("b</s><s>[INST] c [/INST] d", Generation(ran_on="c", removed=("template_token",))),
        ("b<|endoftext|>User: c", Generation(ran_on="c", removed=("template_token",))),
        ("b<|im_end|>", Generation(removed=("template_token",))),
        ("<think>Hm.</think>b", Generation(removed=("reasoning",))),
        ("b【4:0†source】", Generation()),
    ],
)
def test_what_was_taken_out_of_a_reply_is_noted(read, reply, generation):
    examples = read([{"messages": [ASKED, said("assistant", reply)]}, {"prompt": "a", "response": reply}])
    assert pairs(examples) == [("a", "b")] * 2
    assert [example.generation for example in examples] == [generation] * 2


def test_inspect_counts_each_source_once(save, cli):
    path = save([[ASKED, REPLY, ASKED, *TOOL_MESSAGES["openai"], REPLY, ASKED, REPLY]])
    summary = json.loads(cli("inspect", path, "--json").out)
    assert (summary["replies_with_sources"], summary["sources"]) == (2, {"call": 1, "result": 1})
    assert "hours: seven" in cli("inspect", path).out
