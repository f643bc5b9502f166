"""What a record holds, going by its keys: one ordered table, in which the first layout that fits is taken.

Every layout comes down to one of a few shapes. A tool's export is an entry that says where its fields are.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from dialogentail.logs import exports, spans
from dialogentail.logs.columns import (
    Record,
    first_at,
    has_field,
    plain_name,
    root_name,
)
from dialogentail.logs.exports import apps, evaluations
from dialogentail.logs.messages import Decoder
from dialogentail.logs.spans import SpanPaths, attributes


class Shape(Enum):
    RESPONSE = auto()  # a response with its history
    CONVERSATION = auto()  # a list or a tree of messages
    TURN = auto()  # one message of a conversation
    EXCHANGE = auto()  # one numbered question of a conversation, with its answer
    BUNDLE = auto()  # a list of other records


@dataclass(frozen=True)
class Keys:
    """A record's keys, and the columns that the user has `chosen`."""

    names: tuple[str, ...]
    chosen: Mapping[str, str]

    def has(self, *fields: str) -> bool:
        """Whether each of our `fields` is there, under any of its names."""
        return all(has_field(self.names, field, self.chosen) for field in fields)

    def hold(self, keys: str) -> bool:
        """Whether all of `keys` are there; ``a|b`` is either."""
        roots = set(map(root_name, self.names))
        return all(not roots.isdisjoint(map(plain_name, key.split("|"))) for key in keys.split())

    @property
    def are_ours(self) -> bool:
        """Whether a response and its history are there under names that need no layout of their own."""
        return self.has("response", "history")

    @property
    def ask_one_question(self) -> bool:
        """Whether the history is in a column whose name suggests one message."""
        others = [name for name in self.names if plain_name(name) not in _ONE_MESSAGE]
        others = [name for name in others if plain_name(name) != "context" or len(others) == len(self.names)]
        return self.has("history") and "history" not in self.chosen and not has_field(others, "history", {})

    @property
    def may_continue(self) -> bool:
        """Whether a row may hold only its own question. To name a question's usual column as the history denies it."""
        if "history" not in self.chosen:
            return self.hold(f"{_ANY_QUESTION}|user") and not self.hold(f"{_ANY_HISTORY}|turn|instruction")
        column = self.chosen["history"]
        return bool(column) and "+" not in column and not has_field([column], "history", {})


@dataclass(frozen=True, eq=False)
class Layout:
    """`fits` sees a record's keys, and `test` its values.

    `paths` says where the fields are, the first path that leads to something winning; one with no path is turned
    off, and one that is not listed is found by its usual names. `notes` are further fields, where they are found.
    `reshape` makes plain records where paths cannot.
    With `holds_objects`, a text that is JSON is a request or a response. With `in_sessions`, rows that share a
    conversation_id continue each other. ``--format`` takes a layout by its name, or by its `tools`.
    """

    name: str
    holds: str
    shape: Shape
    fits: Callable[[Keys], bool]
    test: Callable[[Record], object] | None = None
    paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    reshape: Callable[[Record, Decoder], list[Record]] | None = None
    span: SpanPaths | None = None
    holds_objects: bool = False
    in_sessions: bool = False
    tools: Sequence[str] = ()

    @cached_property
    def label(self) -> str:
        return f"{self.name}: {self.holds}"


_ONE_MESSAGE = ("prompt", "query", "question", "user", "usermessage", "userinput")
QUESTIONS = ("question", "user_message", "user_input", "query", "input", "message", "prompt")
HISTORIES = ("history", "chat_history", "conversation_history", "dialogue_history", "dialog_history")
_ANY_QUESTION, _ANY_HISTORY = map("|".join, (QUESTIONS, HISTORIES))

_CALL_PATHS = {
    "history": ["request", "body", "params"],
    "response": ["response", "result", "chunks"],
    "system": ["model", "request.model", "request.body.model", "body.model", "params.model"],
    "id": ["id", "custom_id"],
}
_PREVIOUS = [f"{part}.previous_response_id" for part in ("request", "body", "response")]
_CONVERSATION = [f"{part}.conversation" for part in ("request", "body", "response")]
# What shows that a response's fields stand beside its request's.
_MERGED = [
    *("choices[0].message", "choices[0].delta", "message.role", "content[0].type", "candidates[0].content"),
    *(f"candidates[0].{name}" for name in ("finishReason", "finish_reason")),
    *(f"prompt_feedback.{name}" for name in ("blockReason", "block_reason")),
]
_CALL_NOTES = {"created": ["response.created", "response.created_at", "response.body.created", "response.createTime"]}
_SPAN_NOTES = {
    "finish_reason": attributes("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "response_format": attributes("gen_ai.output.type"),
    "invocation_parameters": attributes("llm.invocation_parameters"),
}
_SPAN_PATHS = {
    "history": attributes("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "input.value"),
    "response": attributes("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "output.value"),
    "system_prompt": attributes("gen_ai.system_instructions"),
    "system": attributes("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
    "conversation_id": attributes("gen_ai.conversation.id", "session.id"),
    "id": ["context.span_id", "span_id"],
}
_SPAN = SpanPaths(
    trace=["context.trace_id", "trace_id"],
    kind=["span_kind", *attributes("openinference.span.kind", "gen_ai.operation.name")],
    parent=["parent_id", "parent_span_id"],
    id=_SPAN_PATHS["id"],
    lists_choices=True,
)

LAYOUTS = (
    Layout(
        "scores",
        "rows that `dialogentail score` wrote",
        Shape.RESPONSE,
        lambda keys: keys.hold("dialogentail_format history response"),
        paths={"question": [], "parent": [], "system": ["system"]},
    ),
    # Chat apps
    Layout(
        "chatgpt",
        "ChatGPT's conversations.json",
        Shape.CONVERSATION,
        lambda keys: (
            keys.hold("mapping current_node|conversation_id|title")
            and not any(map(keys.has, ("response", "messages", "role")))
        ),
        reshape=apps.chatgpt,
    ),
    Layout(
        "claude",
        "Claude's conversations.json",
        Shape.CONVERSATION,
        lambda keys: keys.hold("chat_messages uuid|account"),
        paths={
            "id": ["uuid"],
            "messages": [
                "chat_messages[].{id: uuid, role: sender, content: content || text, parent_id: parent_message_uuid}"
            ],
        },
    ),
    Layout(
        "open_webui",
        "Open WebUI's chats",
        Shape.CONVERSATION,
        lambda keys: keys.hold("chat|history") and not (keys.has("response") or keys.hold("messages")),
        test=apps.is_open_webui,
        reshape=apps.open_webui,
    ),
    Layout(
        "librechat",
        "LibreChat's conversations",
        Shape.CONVERSATION,
        lambda keys: keys.hold("conversation_id messages|messages_tree endpoint export_at|branches|recursive"),
        reshape=apps.librechat,
    ),
    Layout(
        "librechat",
        "LibreChat's messages, one a row",
        Shape.TURN,
        lambda keys: keys.hold("is_created_by_user message_id conversation_id"),
        reshape=apps.librechat_message,
    ),
    Layout(
        "telegram",
        "a Telegram chat",
        Shape.CONVERSATION,
        lambda keys: keys.hold("type id messages") and not keys.has("response"),
        test=lambda record: first_at(record, ["messages[?text_entities || from_id]"]),
        reshape=apps.telegram,
    ),
    Layout(
        "telegram",
        "a Telegram account's chats with bots",
        Shape.BUNDLE,
        lambda keys: keys.hold("about chats"),
        reshape=apps.telegram_chats,
    ),
    # Dialogue systems and corpora
    Layout(
        "bot_framework",
        "the Bot Framework's activities",
        Shape.TURN,
        lambda keys: keys.hold("type from conversation") and not keys.hold("role"),
        test=lambda record: first_at(record, ["conversation.id"]),
        reshape=apps.activity,
    ),
    Layout(
        "rasa",
        "Rasa's trackers",
        Shape.CONVERSATION,
        lambda keys: keys.hold("events sender_id|slots|latest_message") and not keys.has("response"),
        reshape=apps.rasa_tracker,
    ),
    Layout(
        "rasa",
        "Rasa's events, one a row",
        Shape.TURN,
        lambda keys: keys.hold("event sender_id") and not keys.has("role"),
        reshape=apps.rasa_event,
    ),
    Layout(
        "parlai",
        "ParlAI's world logs",
        Shape.CONVERSATION,
        lambda keys: keys.hold("dialog") and not keys.has("response"),
        test=apps.is_parlai,
        reshape=apps.parlai,
    ),
    Layout(
        "sgd",
        "Schema-Guided Dialogue and MultiWOZ 2.2, whose bot is SYSTEM",
        Shape.CONVERSATION,
        lambda keys: keys.hold("dialogue_id turns services"),
        reshape=apps.schema_guided,
    ),
    Layout(
        "oasst",
        "OpenAssistant's trees",
        Shape.CONVERSATION,
        lambda keys: keys.hold("message_tree_id prompt") and not keys.has("response"),
        paths={"messages": ["prompt"]},
    ),
    # Evaluation and training tools
    Layout(
        "promptfoo",
        "promptfoo's table, with a column for each provider",
        Shape.RESPONSE,
        lambda keys: any(map(evaluations.PROVIDER_COLUMN.match, map(str, keys.names))) and not keys.has("response"),
        test=evaluations.has_verdicts,
        paths={"rating": []},
        reshape=evaluations.promptfoo_row,
    ),
    Layout(
        "promptfoo",
        "promptfoo's results",
        Shape.RESPONSE,
        lambda keys: keys.hold("provider prompt vars prompt_idx|test_idx|success"),
        paths={"rating": []},
        reshape=evaluations.promptfoo_result,
    ),
    Layout(
        "promptfoo",
        "promptfoo's output file",
        Shape.BUNDLE,
        lambda keys: keys.hold("results eval_id|shareable_url"),
        reshape=evaluations.promptfoo_results,
    ),
    Layout(
        "inspect_ai",
        "Inspect AI's log",
        Shape.BUNDLE,
        lambda keys: keys.hold("eval samples"),
        reshape=evaluations.inspect_samples,
    ),
    Layout(
        "inspect_ai",
        "Inspect AI's samples",
        Shape.CONVERSATION,
        lambda keys: keys.hold("epoch input target messages output"),
        reshape=evaluations.inspect_sample,
    ),
    Layout(
        "lm_eval",
        "lm-evaluation-harness's samples",
        Shape.RESPONSE,
        lambda keys: keys.hold("arguments resps|filtered_resps"),
        paths={
            "id": ["doc_id"],
            "question": ["arguments.gen_args_0.arg_0[0]", "arguments.gen_args_0.arg_0", "arguments[0][0]"],
            "response": ["resps[0][0]", "filtered_resps[0]"],
        },
    ),
    Layout(
        "ragas",
        "Ragas's multi-turn samples",
        Shape.CONVERSATION,
        lambda keys: keys.hold("user_input") and not keys.has("response"),
        test=lambda record: first_at(record, ["user_input[0].content"]),
        paths={"messages": ["user_input"]},
    ),
    Layout(
        "deepeval",
        "DeepEval's goldens and test cases, whose context is documents",
        Shape.RESPONSE,
        lambda keys: keys.hold("input actual_output context"),
        paths={"question": ["input"]},
    ),
    Layout(
        "deepeval",
        "DeepEval's conversations",
        Shape.CONVERSATION,
        lambda keys: keys.hold("turns scenario expected_outcome"),
        paths={"persona": []},  # it is the user's
    ),
    Layout(
        "deepeval",
        "DeepEval's test run",
        Shape.BUNDLE,
        lambda keys: keys.hold("test_cases|test_run_data conversational_test_cases|test_run_data"),
        reshape=evaluations.deepeval_run,
    ),
    Layout(
        "llama_factory",
        "LLaMA-Factory's predictions",
        Shape.RESPONSE,
        lambda keys: keys.hold("prompt predict") and not keys.has("response"),
        paths={"question": ["prompt"], "response": ["predict"], "references": ["label"]},
    ),
    # Two systems on one conversation
    Layout(
        "pairs",
        "a chosen and a rejected reply",
        Shape.RESPONSE,
        lambda keys: keys.hold("chosen|chosen_response rejected|rejected_response") and not keys.has("response"),
        test=evaluations.has_two_replies,
        reshape=evaluations.preference_pair,
        tools=["trl", "llama_factory"],
    ),
    Layout(
        "arena",
        "a battle of two conversations",
        Shape.CONVERSATION,
        lambda keys: keys.hold("conversation_a conversation_b"),
        reshape=evaluations.battle,
    ),
    Layout(
        "arena",
        "a battle of two replies",
        Shape.RESPONSE,
        lambda keys: (
            keys.hold("response_a|answer_a|response_1 response_b|answer_b|response_2") and not keys.has("response")
        ),
        reshape=evaluations.battle,
    ),
    # Tracing tools
    Layout(
        "langsmith",
        "LangSmith's runs",
        Shape.RESPONSE,
        lambda keys: keys.hold("run_type inputs") and not keys.are_ours,
        paths={
            "history": ["inputs"],
            "response": ["outputs"],
            "system": ["extra.metadata.ls_model_name"],
            # A run's own session_id names its project.
            "conversation_id": [f"extra.metadata.{name}" for name in ("thread_id", "session_id", "conversation_id")],
        },
        span=SpanPaths(["trace_id"], ["run_type"], ["parent_run_id"]),
        holds_objects=True,
        in_sessions=True,
    ),
    Layout(
        "langsmith",
        "LangSmith's data sets",
        Shape.RESPONSE,
        lambda keys: keys.hold("inputs outputs") and not (keys.has("response") or keys.has("messages")),
        paths={"history": ["inputs"], "response": ["outputs"]},
        holds_objects=True,
    ),
    Layout(
        "langfuse",
        "Langfuse's traces and observations",
        Shape.RESPONSE,
        lambda keys: (
            keys.hold("input output")
            and (keys.hold("trace_id type") or keys.hold("project_id|html_path|observations|bookmarked"))
        ),
        paths={"system": ["model"], "rating": ["rating"]},
        span=SpanPaths(["trace_id", "id"], ["type"], ["parent_observation_id"]),
        holds_objects=True,
        in_sessions=True,
    ),
    Layout(
        "phoenix",
        "Phoenix's spans (OpenInference)",
        Shape.RESPONSE,
        lambda keys: keys.hold("span_kind attributes|llm") and not keys.hold("response|reply|answer"),
        paths=_SPAN_PATHS,
        notes=_SPAN_NOTES,
        span=_SPAN,
        holds_objects=True,
        in_sessions=True,
    ),
    Layout(
        "otel",
        "OpenTelemetry's spans (GenAI or OpenInference)",
        Shape.RESPONSE,
        lambda keys: (
            (keys.hold("attributes span_id|trace_id|context|name") or keys.hold("gen_ai"))
            and not any(map(keys.has, ("response", "messages", "role")))
        ),
        paths=_SPAN_PATHS,
        notes=_SPAN_NOTES,
        span=_SPAN,
        holds_objects=True,
        in_sessions=True,
        tools=["phoenix"],
    ),
    Layout(
        "otel",
        "an OTLP file",
        Shape.BUNDLE,
        lambda keys: keys.hold("resource_spans|resource_logs"),
        reshape=spans.otlp_spans,
    ),
    # Calls of a chat API
    Layout(
        "litellm",
        "LiteLLM's payloads and spend logs",
        Shape.RESPONSE,
        lambda keys: keys.hold("call_type messages response"),
        paths={
            "history": ["messages", "proxy_server_request"],
            "response": ["response"],
            "id": ["id", "request_id"],
            "system": ["model"],
        },
        holds_objects=True,
    ),
    Layout(
        "api",
        "a request beside its response, which may follow an earlier one",
        Shape.RESPONSE,
        lambda keys: keys.hold("request|body response") and not keys.has("history"),
        test=lambda record: first_at(record, ["response.output", "response.body.output", *_PREVIOUS, *_CONVERSATION]),
        notes={**_CALL_NOTES, "conversation": _CONVERSATION},
        paths={
            **_CALL_PATHS,
            "id": ["response.id", "response.body.id", "id"],
            "previous_response_id": _PREVIOUS,
        },
        holds_objects=True,
    ),
    Layout(
        "api",
        "a request beside its response",
        Shape.RESPONSE,
        lambda keys: keys.hold("request|body|params response|result|chunks") and not keys.has("history"),
        test=lambda record: not first_at(record, ["messages", "conversations"]),
        paths=_CALL_PATHS,
        notes=_CALL_NOTES,
        holds_objects=True,
    ),
    Layout(
        "api",
        "a request's messages with the response's choices",
        Shape.CONVERSATION,
        lambda keys: (
            keys.hold("messages|contents choices|candidates|message|content|prompt_feedback")
            and not keys.has("response")
        ),
        test=lambda record: first_at(record, _MERGED),
        paths={"response": ["choices", "candidates", "message", "content", "prompt_feedback"]},
    ),
    # Everyone's
    Layout(
        "turns",
        "a turn in each row",
        Shape.TURN,
        lambda keys: keys.has("role", "content") and not keys.has("response", "history"),
        tools=["oasst"],
    ),
    Layout(
        "responses",
        "a response, its question, and the earlier turns as its context",
        Shape.RESPONSE,
        lambda keys: (
            keys.has("response")
            and keys.hold(f"context {_ANY_QUESTION}")
            and not keys.hold(f"{_ANY_HISTORY}|instruction")
            and keys.chosen.keys().isdisjoint(("history", "sources"))
        ),
        test=exports.context_holds_turns,
        paths={"history": ["context"], "question": QUESTIONS},
    ),
    Layout(
        "exchanges",
        "a numbered question and its answer in each row",
        Shape.EXCHANGE,
        lambda keys: (
            keys.has("response", "conversation_id", "turn")
            and keys.ask_one_question
            and not keys.chosen.get("messages")
        ),
    ),
    Layout(
        "responses",
        "a response, the user's message, and the user's name",
        Shape.RESPONSE,
        lambda keys: (
            keys.has("response")
            and keys.hold(f"user {_ANY_QUESTION}|text|utterance")
            and not keys.hold(f"{_ANY_HISTORY}|assistant")
        ),
        test=exports.names_the_user,
        paths={"question": [*QUESTIONS, "text", "utterance"]},
        in_sessions=True,
    ),
    Layout(
        "responses",
        "a response, its question, and the messages before that",
        Shape.RESPONSE,
        lambda keys: (
            keys.has("response", "messages") and keys.hold(f"{_ANY_QUESTION}|user") and not keys.hold(_ANY_HISTORY)
        ),
        test=exports.messages_say_more,
        paths={"history": exports.MESSAGE_LISTS},
    ),
    Layout(
        "sessions",
        "a question and its answer in each row, with a session",
        Shape.RESPONSE,
        lambda keys: keys.has("response", "conversation_id") and keys.may_continue and "messages" not in keys.chosen,
        in_sessions=True,
        tools=["langfuse"],
    ),
    Layout(
        "responses",
        "a response in each record",
        Shape.RESPONSE,
        lambda keys: keys.has("response") and not keys.chosen.get("messages"),
        tools=["trl", "ragas", "deepeval", "llama_factory", "langfuse", "api"],
    ),
    Layout(
        "conversations",
        "a conversation in each record",
        Shape.CONVERSATION,
        lambda keys: keys.has("messages"),
        tools=["trl", "deepeval", "llama_factory", "open_webui"],
    ),
    Layout(
        "conversations",
        "a conversation in each record, under a name of its own",
        Shape.CONVERSATION,
        lambda keys: (
            not (
                keys.has("role")
                or keys.chosen.keys() & {"response", "messages"}
                or keys.hold(f"{_ANY_HISTORY} {_ANY_QUESTION}")  # the latest reply is elsewhere
            )
        ),
        test=exports.conversation_column,
        reshape=exports.named_conversation,
        tools=["trl"],
    ),
)
FORMATS = tuple(dict.fromkeys(layout.name for layout in LAYOUTS))
