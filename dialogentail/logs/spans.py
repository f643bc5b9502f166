"""One span of a trace: what kind it is, the messages in its events, and what a tool or a retriever returned in it."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from dialogentail.dialogue import Source
from dialogentail.logs.cells import from_cell, unquoted
from dialogentail.logs.columns import Record, first_at, nested, plain_name, root_name, value_at
from dialogentail.logs.exports import objects
from dialogentail.logs.messages import Decoder
from dialogentail.logs.sources import documents, source
from dialogentail.logs.times import time_of
from dialogentail.logs.values import as_name


class Kind(Enum):
    MODEL = auto()
    AGENT = auto()
    STEP = auto()  # a chain, a function, a server's request
    TOOL = auto()
    RETRIEVER = auto()
    UNSEEN = auto()

    @property
    def may_be_seen(self) -> bool:
        return self in (Kind.MODEL, Kind.AGENT, Kind.STEP)


class SpanPaths(NamedTuple):
    """Where a tracing tool says which trace a span is of, what kind it is, which span called it, and its own id."""

    trace: Sequence[str]
    kind: Sequence[str]
    parent: Sequence[str]
    id: Sequence[str] = ("id",)
    lists_choices: bool = False  # whether a model's several output messages stand in place of each other


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    kind: Kind
    start: float | None
    sources: Sequence[Source] = ()


def attributes(*names: str) -> list[str]:
    """A span's attributes stand under ``attributes``, or beside its other fields."""
    return [prefix + name for name in names for prefix in ("attributes.", "")]


_KINDS = {
    name: kind
    for kind, names in {
        Kind.MODEL: "llm generation chat chatmodel textcompletion generatecontent",
        Kind.AGENT: "agent invokeagent",
        Kind.TOOL: "tool executetool",
        Kind.RETRIEVER: "retriever retrieval",
        Kind.UNSEEN: "embedding embeddings event guardrail evaluator reranker prompt parser createagent",
    }.items()
    for name in names.split()
}
_TOOL_NAME = [*attributes("gen_ai.tool.name", "tool.name", "ai.toolCall.name"), "name"]
_ARGUMENTS = [*attributes("gen_ai.tool.call.arguments", "ai.toolCall.args", "input.value"), "inputs", "input"]
_RESULT = [*attributes("gen_ai.tool.call.result", "ai.toolCall.result", "output.value"), "outputs", "output"]
_DOCUMENTS = [*attributes("retrieval.documents", "gen_ai.retrieval.documents"), *_RESULT]
_STATUS = ["status_code", "status.status_code", "status.code", "level"]
_ERROR = ["error", "status_message", "status.message", "status.description", *attributes("error.type")]
_INNER = ("observations", "child_runs")
_SPEAKERS = ("system", "user", "assistant", "tool")


def read_span(record: Record, paths: SpanPaths, decoder: Decoder) -> Span:
    trace, stated, parent, name = (as_name(first_at(record, found), "span") for found in paths[:4])
    kind = _KINDS.get(plain_name(stated)) or (Kind.MODEL if parent and not stated else Kind.STEP)
    if not stated and first_at(record, _TOOL_NAME[:-1]):
        kind = Kind.TOOL
    sources: Sequence[Source] = ()
    if kind is Kind.RETRIEVER:
        sources = documents([_bare(first_at(record, _DOCUMENTS))])
    elif kind is Kind.TOOL:
        sources = _tool_use(record, decoder)
    time = time_of(record)
    return Span(trace, name, parent, kind, time and time.value, sources)


def _tool_use(record: Record, decoder: Decoder) -> list[Source]:
    name, arguments, result = (_bare(first_at(record, paths)) for paths in (_TOOL_NAME, _ARGUMENTS, _RESULT))
    status = str(first_at(record, _STATUS)).removesuffix(".0")
    failed = status in ("ERROR", "STATUS_CODE_ERROR", "2") or bool(
        first_at(record, ["error", *attributes("error.type")])
    )
    if isinstance(message := from_cell(result), Mapping) and "tool_call_id" in (
        message := message.get("kwargs", message)
    ):
        result, failed = message.get("content"), failed or message.get("status") == "error"  # LangChain's ToolMessage
    if result is None and failed:
        result = first_at(record, _ERROR) or "error"
    if result is None:  # the tracer did not record it, and a call alone would make every reply look unfounded
        return []
    return [source("call", from_cell(arguments) or {}, name), source("result", from_cell(result), name, failed=failed)]


def _bare(value: Any) -> Any:
    """LangSmith puts what is no object under "input" or "output"."""
    parsed = from_cell(value := unquoted(value))
    return next(iter(parsed.values())) if isinstance(parsed, dict) and set(parsed) in ({"input"}, {"output"}) else value


def inner_spans(record: Record) -> list[Record] | None:
    """A trace that holds its spans, and then those spans; None if it holds none."""
    for key in _INNER:
        if isinstance(inner := from_cell(record.get(key)), list) and inner and all(isinstance(s, dict) for s in inner):
            return [{**record, key: []}, *inner]
    return None


def with_events(record: Record) -> Record:
    """`record` with attributes for the messages that OpenTelemetry logged as its events."""
    if not (isinstance(events := from_cell(record.get("events")), list) and events):
        return record
    found: dict[str, Any] = {}
    for event in events:
        if not (isinstance(event, Mapping) and isinstance(given := from_cell(event.get("attributes")), Mapping)):
            continue
        given = {name: value for name, value in given.items() if value is not None}
        name = str(given.get("event.name") or event.get("name"))
        content = from_cell(given.get("gen_ai.event.content"))
        message = dict(content) if isinstance(content, Mapping) else nested(given)
        if _are_parts(parts := from_cell(message.get("content"))):
            message["content"] = parts
        if name == "gen_ai.choice":
            said = from_cell(message.get("message"))
            said = said if isinstance(said, Mapping) else {"content": said}
            found.setdefault("gen_ai.output.messages", []).append(
                {**message, **said, "role": "assistant", "message": None}
            )
        elif (role := name.removeprefix("gen_ai.").removesuffix(".message")) in _SPEAKERS:
            found.setdefault("gen_ai.input.messages", []).append({"content": "", **message, "role": role})
        elif name.startswith("gen_ai."):
            found |= given
    added = {f"attributes.{name}": value for name, value in found.items() if not first_at(record, attributes(name))}
    if not added:
        return record
    own = value_at(record, "attributes")
    rest = {name: value for name, value in record.items() if root_name(name) not in ("events", "attributes")}
    return {**rest, "attributes": own if isinstance(own, dict) else None, **added}


def _are_parts(content: object) -> bool:
    """Bedrock's parts have no type."""
    kinds = ({"text"}, {"toolUse"}, {"toolResult"})
    return isinstance(content, list) and all(isinstance(part, dict) and set(part) in kinds for part in content)


def otlp_spans(record: Record, decoder: Decoder) -> list[Record]:
    """The spans of an OTLP file. Its log records are events of the spans that they name."""
    spans: list[Record] = []
    for span in objects(from_cell(first_at(record, ["resourceSpans[].scopeSpans[].spans[]"])) or [], "resourceSpans"):
        events = [{**event, "attributes": _pairs(event)} for event in objects(span.get("events") or [], "events")]
        start = span.get("startTimeUnixNano")
        spans.append({"name": None, **span, "attributes": _pairs(span), "events": events, "start_time": start})
    logged: dict[tuple[str, str], dict[str, Any]] = {}
    for log in objects(from_cell(first_at(record, ["resourceLogs[].scopeLogs[].logRecords[]"])) or [], "resourceLogs"):
        ids = {"traceId": log.get("traceId"), "spanId": log.get("spanId"), "start_time": log.get("timeUnixNano")}
        span = logged.setdefault((str(ids["traceId"]), str(ids["spanId"])), {**ids, "events": []})
        body = {"gen_ai.event.content": _plain(log.get("body"))}
        span["events"].append({"name": log.get("eventName"), "attributes": _pairs(log) | body})
    return [
        *spans,
        *({"name": None, "attributes": {"gen_ai.operation.name": "chat"}, **one} for one in logged.values()),
    ]


def _pairs(holder: Record, key: str = "attributes") -> dict[str, Any]:
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in objects(holder.get(key) or [], key)}


def _plain(value: object) -> Any:
    """OTLP writes each value under the name of its type."""
    if not isinstance(value, Mapping):
        return None
    kind, inner = next(((kind, inner) for kind, inner in value.items() if inner is not None), (None, None))
    if isinstance(inner, Mapping):
        return (
            _pairs(inner, "values")
            if kind == "kvlistValue"
            else list(map(_plain, objects(inner.get("values") or [], "values")))
        )
    return int(str(inner)) if kind == "intValue" and str(inner).isdecimal() and len(str(inner)) < 20 else inner
