"""Messages and spans, as the tests of several readers write them."""


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def pairs(examples):
    return [("".join(example.turns), example.response) for example in examples]


def called(name, arguments="{}", id="c1"):
    return said(
        "assistant",
        None,
        tool_calls=[{"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}],
    )


def observation(id, parent, kind, given, got, **more):
    """Langfuse's, which starts at the second that its id says."""
    ids = {"id": str(id), "traceId": "t", "parentObservationId": parent and str(parent), "type": kind}
    return {**ids, "startTime": f"2026-01-01T10:00:{id:02}Z", "input": given, "output": got, **more}


def otlp(*spans):
    """Each span is its id, its parent's, and its attributes, and may have further fields."""
    listed = [
        {"traceId": "t", "spanId": id, "parentSpanId": parent, "attributes": otlp_pairs(attributes), **dict(*more)}
        for id, parent, attributes, *more in spans
    ]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}]


def otlp_pairs(attributes):
    return [{"key": key, "value": _typed(value)} for key, value in attributes.items()]


def _typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": otlp_pairs(value)}}
    return {"arrayValue": {"values": list(map(_typed, value))}} if isinstance(value, list) else {"stringValue": value}


def gen_ai(operation, question, reply):
    def messages(role, text):
        return [{"role": role, "parts": [{"type": "text", "content": text}]}]

    return {
        "gen_ai.operation.name": operation,
        "gen_ai.input.messages": messages("user", question),
        "gen_ai.output.messages": messages("assistant", reply),
    }
