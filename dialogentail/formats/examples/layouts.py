"""What a record holds, going by its keys: one ordered table, in which the first layout that fits is taken.

Every layout comes down to one of a few shapes. A tool's export is an entry that says where its fields are.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from dialogentail.errors import InputError
from dialogentail.formats.columns import (
    SYNONYMS,
    Columns,
    Record,
    first_at,
    has_field,
    match_columns,
    plain_name,
    root_name,
    unknown_choices,
    value_at,
)
from dialogentail.formats.examples import exports
from dialogentail.formats.messages import Decoder, is_message_data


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
        return self.has("history") and "history" not in self.chosen and not has_field(others, "history", {})


class Span(NamedTuple):
    """Where a tracing tool says which trace a span is of, what kind it is, and which span called it."""

    trace: Sequence[str]
    kind: Sequence[str]
    parent: Sequence[str]


@dataclass(frozen=True, eq=False)
class Layout:
    """`fits` sees a record's keys, and `test` its values.

    `paths` says where the fields are, the first path that leads to something winning; one with no path is turned
    off, and one that is not listed is found by its usual names. `reshape` makes plain records where paths cannot.
    With `holds_objects`, a text that is JSON is a request or a response. With `in_sessions`, rows that share a
    conversation_id and have a time continue each other. ``--format`` takes a layout by its name, or by its `tools`.
    """

    name: str
    holds: str
    shape: Shape
    fits: Callable[[Keys], bool]
    test: Callable[[Record], object] | None = None
    paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    reshape: Callable[[Record, Decoder], list[Record]] | None = None
    span: Span | None = None
    holds_objects: bool = False
    in_sessions: bool = False
    tools: Sequence[str] = ()

    @cached_property
    def label(self) -> str:
        return f"{self.name}: {self.holds}"


def _attributes(*names: str) -> list[str]:
    """A span's attributes stand under ``attributes``, or beside its other fields."""
    return [prefix + name for name in names for prefix in ("attributes.", "")]


_ONE_MESSAGE = ("prompt", "query", "question", "user", "usermessage", "userinput")
_QUESTIONS = ("question", "user_message", "user_input", "query", "input", "message", "prompt")
_HISTORIES = ("history", "chat_history", "conversation_history", "dialogue_history", "dialog_history")
TIMES = ("timestamp", "created_at", "sent_at", "start_time", "create_time", "created", "datetime", "ts", "date", "time")
_ANY_QUESTION, _ANY_HISTORY, _ANY_TIME = map("|".join, (_QUESTIONS, _HISTORIES, TIMES))

_CALL_PATHS = {
    "history": ["request", "body", "params"],
    "response": ["response", "result"],
    "system": ["model", "request.model", "request.body.model", "body.model", "params.model"],
    "id": ["id", "custom_id"],
}
_SPAN_PATHS = {
    "history": _attributes("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "input.value"),
    "response": _attributes("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "output.value"),
    "system_prompt": _attributes("gen_ai.system_instructions"),
    "system": _attributes("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
    "conversation_id": _attributes("gen_ai.conversation.id", "session.id"),
    "id": ["context.span_id", "span_id"],
}
_SPAN = Span(
    trace=["context.trace_id", "trace_id"],
    kind=["span_kind", *_attributes("openinference.span.kind", "gen_ai.operation.name")],
    parent=["parent_id", "parent_span_id"],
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
        reshape=exports.chatgpt,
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
        test=exports.is_open_webui,
        reshape=exports.open_webui,
    ),
    # Dialogue systems and corpora
    Layout(
        "rasa",
        "Rasa's trackers",
        Shape.CONVERSATION,
        lambda keys: keys.hold("events sender_id|slots|latest_message") and not keys.has("response"),
        paths={
            "conversation_id": ["sender_id"],
            "messages": ["events[?text && (event == 'user' || event == 'bot')].{role: event, content: text}"],
        },
    ),
    Layout(
        "rasa",
        "Rasa's events, one a row",
        Shape.TURN,
        lambda keys: keys.hold("event sender_id") and not keys.has("role"),
        reshape=exports.rasa_event,
    ),
    Layout(
        "parlai",
        "ParlAI's world logs",
        Shape.CONVERSATION,
        lambda keys: keys.hold("dialog") and not keys.has("response"),
        test=exports.is_parlai,
        reshape=exports.parlai,
    ),
    Layout(
        "sgd",
        "Schema-Guided Dialogue and MultiWOZ 2.2, whose bot is SYSTEM",
        Shape.CONVERSATION,
        lambda keys: keys.hold("dialogue_id turns services"),
        reshape=exports.schema_guided,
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
        lambda keys: any(map(exports.PROVIDER_COLUMN.match, map(str, keys.names))) and not keys.has("response"),
        test=exports.has_verdicts,
        paths={"rating": []},
        reshape=exports.promptfoo_row,
    ),
    Layout(
        "promptfoo",
        "promptfoo's results",
        Shape.RESPONSE,
        lambda keys: keys.hold("provider prompt vars prompt_idx|test_idx|success"),
        paths={"rating": []},
        reshape=exports.promptfoo_result,
    ),
    Layout(
        "promptfoo",
        "promptfoo's output file",
        Shape.BUNDLE,
        lambda keys: keys.hold("results eval_id|shareable_url"),
        reshape=exports.promptfoo_results,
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
        reshape=exports.deepeval_run,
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
        test=exports.has_two_replies,
        reshape=exports.preference_pair,
        tools=["trl", "llama_factory"],
    ),
    Layout(
        "arena",
        "a battle of two conversations",
        Shape.CONVERSATION,
        lambda keys: keys.hold("conversation_a conversation_b"),
        reshape=exports.battle,
    ),
    Layout(
        "arena",
        "a battle of two replies",
        Shape.RESPONSE,
        lambda keys: (
            keys.hold("response_a|answer_a|response_1 response_b|answer_b|response_2") and not keys.has("response")
        ),
        reshape=exports.battle,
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
        span=Span(["trace_id"], ["run_type"], ["parent_run_id"]),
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
        span=Span(["trace_id"], ["type"], ["parent_observation_id"]),
        holds_objects=True,
        in_sessions=True,
    ),
    Layout(
        "phoenix",
        "Phoenix's spans (OpenInference)",
        Shape.RESPONSE,
        lambda keys: keys.hold("span_kind attributes|llm") and not keys.hold("response|reply|answer"),
        paths=_SPAN_PATHS,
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
        span=_SPAN,
        holds_objects=True,
        in_sessions=True,
        tools=["phoenix"],
    ),
    Layout("otel", "an OTLP file", Shape.BUNDLE, lambda keys: keys.hold("resource_spans"), reshape=exports.otlp_spans),
    # Calls of a chat API
    Layout(
        "api",
        "a request beside its response, which may follow an earlier one",
        Shape.RESPONSE,
        lambda keys: keys.hold("request|body response") and not keys.has("history"),
        test=lambda record: first_at(record, ["response.output", "response.body.output"]),
        paths={
            **_CALL_PATHS,
            "id": ["response.id", "response.body.id", "id"],
            "previous_response_id": [f"{part}.previous_response_id" for part in ("request", "body", "response")],
        },
        holds_objects=True,
    ),
    Layout(
        "api",
        "a request beside its response",
        Shape.RESPONSE,
        lambda keys: keys.hold("request|body|params response|result") and not keys.has("history"),
        test=lambda record: not first_at(record, ["messages", "conversations"]),
        paths=_CALL_PATHS,
        holds_objects=True,
    ),
    Layout(
        "api",
        "a request's messages with the response's choices",
        Shape.CONVERSATION,
        lambda keys: keys.hold("messages|contents choices|candidates|message|content") and not keys.has("response"),
        test=lambda record: first_at(
            record, ["choices[0].message", "candidates[0].content", "message.role", "content[0].type"]
        ),
        paths={"response": ["choices", "candidates", "message", "content"]},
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
        paths={"question": [*_QUESTIONS, "text", "utterance"]},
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
        "a question and its answer in each row, with a session and a time",
        Shape.RESPONSE,
        lambda keys: (
            keys.has("response", "conversation_id")
            and keys.hold(f"{_ANY_TIME} {_ANY_QUESTION}|user")
            and not keys.hold(f"{_ANY_HISTORY}|context|turn")
            and keys.chosen.keys().isdisjoint(("history", "messages"))
        ),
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
        lambda keys: not (keys.has("role") or keys.chosen.keys() & {"response", "messages"}),
        test=exports.conversation_column,
        reshape=exports.named_conversation,
        tools=["trl"],
    ),
)
FORMATS = tuple(dict.fromkeys(layout.name for layout in LAYOUTS))

_SHARED = ("id", "conversation_id", "system", "rating", "references", "persona")
_FIELDS = {
    Shape.RESPONSE: ("response", "history", *_SHARED),
    Shape.CONVERSATION: ("messages", *_SHARED),
    Shape.TURN: ("role", "content", "turn", *_SHARED),
    Shape.EXCHANGE: ("response", "history", "turn", *_SHARED),
}
_SYNONYMS = {
    Shape.RESPONSE: {**SYNONYMS, "history": (*SYNONYMS["history"], *SYNONYMS["messages"], "message")},
    # Beside a list of messages, "system" is often the system prompt.
    Shape.CONVERSATION: {**SYNONYMS, "system": (*SYNONYMS["system"][1:], "system")},
    Shape.TURN: {
        **SYNONYMS,
        "conversation_id": (*SYNONYMS["conversation_id"], "conversation dialogue dialog session chat thread"),
    },
    Shape.EXCHANGE: SYNONYMS,
}
_MESSAGE_SYNONYMS = {**SYNONYMS, "system": ("system", "model", *SYNONYMS["system"][1:])}


class Layouts:
    """Matches one file's records to layouts, and their keys to fields. Each set of keys costs once.

    `chosen` are the columns that the user named, and `forced` the format. Records that `are_related` are of one file.
    """

    def __init__(self, chosen: Mapping[str, str], forced: str | None = None, *, are_related: bool = True) -> None:
        self.chosen = chosen
        self.forced = forced
        self.are_related = are_related
        self.candidates = lru_cache(256)(self._candidates)
        self.columns = lru_cache(256)(self._columns)
        self.message_columns = lru_cache(256)(self._message_columns)
        self._carried = lru_cache(256)(self._carried_over)
        self._spread = lru_cache(256)(self._spread_roots)
        self.unforced: Layouts = Layouts(chosen) if forced else self
        self._settled: dict[Layout, bool] = {}

    def find(self, record: Record) -> Layout | None:
        for layout in self.candidates(tuple(record)):
            if layout.test is None:
                return layout
            if layout.test is exports.names_the_user and self.are_related:
                # "hi" could be a name too, so the first row speaks for all.
                if self._settled.setdefault(layout, bool(layout.test(record))):
                    return layout
            elif layout.test(record):
                return layout
        return None

    def of(self, record: Record) -> Layout:
        if layout := self.find(record):
            return layout
        names = tuple(record)
        if self.forced:
            cause = f"--format {self.forced} does not fit {listing(names)}"
            raise InputError(cause, remedy="Leave it out, or name the fields with --columns")
        lacking = "content" if has_field(names, "role", self.chosen) else "response"
        raise no_such_column(next(iter(unknown_choices(names, self.chosen)), lacking), names, self.chosen)

    def unflattened(self, record: Record) -> Record:
        """`record` with a response or history that pandas spread over ``output.role`` and so on in one piece again."""
        for root in self._spread(tuple(record)):
            whole = value_at(record, root)
            if not has_field(list(record), "messages", self.chosen) or is_message_data(whole, of_assistant=False):
                record = {name: cell for name, cell in record.items() if not str(name).startswith(f"{root}.")}
                record[root] = whole
        return record

    def plain_records(self, layout: Layout, record: Record, decoder: Decoder) -> list[Record]:
        """`record` with each field that its layout locates under that field's own name."""
        if layout.reshape:
            return layout.reshape(record, decoder)
        if not layout.paths:
            return [record]
        wanted = [(field, paths) for field, paths in layout.paths.items() if paths and field not in self.chosen]
        found = {field: first_at(record, paths) for field, paths in wanted}
        return [{name: record[name] for name in self._carried(layout, tuple(record))} | found]

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a row names the columns of a layout. One known name, such as "Chat", may be a title."""
        names = tuple(cell.strip() for cell in cells if cell.strip())
        # The keys of a layout that needs its values too, such as "chat", say little unless all look like keys.
        are_keys = all(name.replace(".", "_").replace("-", "_").isidentifier() and name[0].islower() for name in names)
        fitting = {layout.name for layout in self._fitting(names) if not layout.test or are_keys}
        if len(names) > 1 and fitting - {"responses", "conversations"}:
            return True
        known = sum(has_field(names, field, self.chosen) for field in SYNONYMS) + ("instruction" in names)
        return bool(fitting) and (known > 1 or not {"messages", "conversations"}.isdisjoint(names))

    def _spread_roots(self, names: tuple[str, ...]) -> list[str]:
        roots = [str(name).partition(".")[0] for name in names if "." in str(name)]
        keys = Keys(names, self.chosen)
        if keys.has("role"):
            return []
        wanted = ["response", "output", "completion"] * (not keys.has("response"))
        wanted += ["input", "prompt"] * (not keys.has("history") and "history" not in self.chosen)
        return [root for root in dict.fromkeys(roots) if root in wanted]

    def _fitting(self, names: tuple[str, ...]) -> list[Layout]:
        keys = Keys(names, self.chosen)
        return [layout for layout in LAYOUTS if self._allows(layout) and layout.fits(keys)]

    def _allows(self, layout: Layout) -> bool:
        """A layout that would put something else in the place of what the user named does not apply."""
        if not (layout.paths or layout.reshape) or layout.shape is Shape.BUNDLE or layout.name == "conversations":
            return True
        if not self.chosen.keys().isdisjoint(("messages", "role", "content")):
            return False
        return "response" not in self.chosen or (layout.shape is Shape.RESPONSE and not layout.reshape)

    def _candidates(self, names: tuple[str, ...]) -> list[Layout]:
        fitting = self._fitting(names)
        if not self.forced:
            return fitting
        named = [layout for layout in fitting if self.forced in (layout.name, *layout.tools)]
        # A tool's paths lead somewhere or not, whatever else the record holds; our own shapes say what they lack.
        keys = Keys(names, self.chosen)
        others = [layout for layout in LAYOUTS if layout.name == self.forced and layout not in named]
        return named + [layout for layout in others if _may_be_forced(layout, keys)]

    def _carried_over(self, layout: Layout, names: tuple[str, ...]) -> list[str]:
        """The columns that stay beside the fields that were taken from the others."""
        taken = set()
        for name, paths in layout.paths.items():
            if name not in self.chosen:
                is_text = name in ("history", "question", "response", "messages")
                taken |= {root_name(path) for path in paths if is_text or path.isidentifier()}
        wanted = {plain_name(part) for choice in self.chosen.values() for part in (choice, *choice.split("+"))}
        return [name for name in names if root_name(name) not in taken or plain_name(name) in wanted]

    def _columns(self, layout: Layout, names: tuple[str, ...]) -> Columns:
        """The columns of a plain record of this layout."""
        shape = layout.shape
        chosen = {name: name if paths else "" for name, paths in layout.paths.items()} | dict(self.chosen)
        if layout.paths.get("history") == exports.MESSAGE_LISTS and "history" not in self.chosen:
            del chosen["history"]  # it is found under that name now, and so is a question beside it
        question = _question_columns(names, chosen) if shape is Shape.RESPONSE else []
        if question:
            chosen.setdefault("history", next(iter(_named(names, _HISTORIES)), ""))
        fields = dict.fromkeys([*_FIELDS[shape], *(["response"] if "response" in layout.paths else [])])
        columns = _with_links(match_columns(names, fields, chosen, _SYNONYMS[shape]), chosen)
        if question:
            columns = Columns({**columns.by_field, "question": tuple(question)}, columns.others)
        # References or a persona are enough for some metrics.
        optional = not chosen["history"] if "history" in chosen else "references" in columns or "persona" in columns
        for needed in _FIELDS[shape][: 1 if shape is Shape.CONVERSATION else 2]:
            if needed not in columns and not (needed == "history" and optional):
                raise no_such_column(needed, names, self.chosen)
        return columns

    def _message_columns(self, names: tuple[str, ...]) -> Columns:
        fields = ("role", "content", "id", "system", "rating", "references")
        return _with_links(match_columns(names, fields, self.chosen, _MESSAGE_SYNONYMS), self.chosen)


def _may_be_forced(layout: Layout, keys: Keys) -> bool:
    if layout.test or layout.reshape:
        return False
    needed = [layout.paths[name] for name in ("response", "messages", "question") if name in layout.paths]
    return all(keys.hold("|".join(map(root_name, paths))) for paths in needed) and layout.shape is not Shape.BUNDLE


def _with_links(columns: Columns, chosen: Mapping[str, str]) -> Columns:
    """`columns` with the two fields that are read and also carried through."""
    links = match_columns(columns.others, ("parent", "system_prompt"), chosen)
    return Columns({**columns.by_field, **links.by_field}, columns.others)


def _named(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Those of `names` that are `wanted`, best first."""
    return [name for word in wanted for name in names if plain_name(name) == plain_name(word)]


def _question_columns(names: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """The columns of the user's last message, where that stands apart from the earlier turns or is in two parts."""
    if "question" in chosen and (chosen.get("history", "history") == "history"):
        return _named(names, [chosen["question"]]) if chosen["question"] else []
    if "history" in chosen:
        return []
    taken = {plain_name(part) for choice in chosen.values() for part in choice.split("+")}
    free = [name for name in names if plain_name(name) not in taken]
    asked, instruction = _named(free, _QUESTIONS), _named(free, ["instruction"])
    if instruction and (asked or not _named(free, ["messages", "conversations", "user"])):
        return instruction[:1] + (asked or _named(free, ["context"]))[:1]
    if not asked and _named(free, ["assistant"]):  # beside any other response, "user" may be an id
        asked = _named(free, ["user"])
    return asked[:1] if _named(free, _HISTORIES) else []


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(str(name)[:40]) for name in names[:20]) or "no columns"


def no_such_column(field: str, names: Sequence[str], chosen: Mapping[str, str]) -> InputError:
    if chosen.get(field):
        cause = f"--columns names {chosen[field]!r} as the {field}, but there is only {listing(names)}"
        return InputError(cause, remedy="Check the spelling")
    remedy = f"Name it with --columns {field}=NAME"
    if field == "response":
        remedy += " (or a path, as in output.choices[0].message), or a chat log's turns with --columns messages=NAME"
    return InputError(f"found no {field} among {listing(names)}", remedy=remedy)
