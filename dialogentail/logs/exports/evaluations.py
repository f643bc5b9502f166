"""What evaluation and training tools export, where a path cannot reach it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.score_cells import from_spreadsheet
from dialogentail.logs import markup
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record, first_at, has_field, root_name, value_at
from dialogentail.logs.exports import at, objects, turns_in, without
from dialogentail.logs.messages import ASSISTANT, USER, Decoder, fingerprint
from dialogentail.logs.values import as_name, as_text

PROVIDER_COLUMN = re.compile(r"\[([^\[\]]+)\] (?=\S)")
_VERDICT = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \([^\n]*\))?\s*")
_VERDICT_COLUMN = re.compile(r"(Status|Score|Named Scores|Grader Reason|Comment)(\.\d+)?\Z|Metric: ")
_GRADER_REASON = re.compile(r"(?:\A|\n)(?:Pass|Fail) Reason: .*", re.DOTALL)
_SLOT = re.compile(r"\{\{ ?(\w+) ?\}\}")
_PROMPT_FILE = re.compile(r"\A\S+\.\w{2,5}: ")
_ENDS_OF_THINKING = [re.compile(r"\nSignature: \S*\s*"), re.compile(r"\n\n\n"), re.compile(r"\n\n")]


def has_verdicts(record: Record) -> bool:
    return "Grader Reason" in record or any(
        _VERDICT.match(str(cell)) or "{{" in str(name) for name, cell in record.items()
    )


def promptfoo_row(record: Record, decoder: Decoder) -> list[Record]:
    """A provider's verdicts are in its cells, or in the columns after it. The others are the test's variables."""
    providers = {name: match[1] for name in record if (match := PROVIDER_COLUMN.match(str(name)))}
    variables: dict[str, Any] = {}
    rows: list[dict[str, Any]] = []
    templates = []
    for name, cell in record.items():
        if name in providers:
            text = from_spreadsheet(as_text(cell, "response"))  # it guards against formulas as we do
            verdict = _VERDICT.match(text)
            system = providers[name] if list(providers.values()).count(providers[name]) == 1 else name
            reply = _GRADER_REASON.sub("", text[verdict.end() :]) if verdict else text
            rows.append(
                {"system": system, "response": _without_thinking(reply, decoder), "status": verdict and verdict[1]}
            )
            templates.append(str(name)[len(providers[name]) + 3 :])
        elif not (rows and _VERDICT_COLUMN.match(str(name))):
            variables[name] = cell
        elif name.startswith("Status"):
            rows[-1]["status"] = cell
    failed = {"response": ""}  # the cell holds the error
    return [
        _asked(variables, _rendered(template, variables)) | row | (failed if row["status"] == "ERROR" else {})
        for row, template in zip(rows, templates, strict=True)
    ]


def _rendered(template: str, variables: Record) -> str | None:
    """The prompt, if a column's name holds its template rather than a label or the name of a file."""
    template = _PROMPT_FILE.sub("", template)
    slots = _SLOT.findall(template)
    if not slots or not set(slots) <= variables.keys():
        return None
    return _SLOT.sub(lambda slot: as_text(variables[slot[1]], "variable"), template)


def _without_thinking(output: object, decoder: Decoder) -> object:
    """promptfoo puts a model's reasoning before its reply. Only a signature or a wider gap marks the end for sure."""
    if decoder.keep_markup or not (isinstance(output, str) and output.startswith("Thinking: ")):
        return output
    decoder.left_out[markup.REASONING] += 1
    end = next(filter(None, (ending.search(output) for ending in _ENDS_OF_THINKING)), None)
    return output[end.end() :] if end else ""


def promptfoo_results(record: Record, decoder: Decoder) -> list[Record]:
    return objects(at(record, "results.results", "results.outputs", "results"), "results")


def promptfoo_result(record: Record, decoder: Decoder) -> list[Record]:
    variables = at(record, "vars") or {}
    prompt = at(record, "prompt.raw", "prompt")
    if not isinstance(variables, Mapping):
        raise InputError("vars is not an object", remedy="Check that the export is whole")
    asked = _asked(variables, prompt)
    if isinstance(prompt, list):
        asked = {"history": prompt, **{name: asked[name] for name in asked if has_field([name], "sources", {})}}
    provider = first_at(record, ["provider.label", "provider.id", "provider"])
    row = {
        "system": f"[{provider}] {first_at(record, ['prompt.label']) or ''}".strip(),
        # Prompts differ between the systems, so the variables say which rows are of one test.
        "conversation_id": fingerprint([str(value) for value in variables.values()]) if variables else None,
        "response": _without_thinking(value_at(record, "response.output"), decoder),
        "finish_reason": value_at(record, "response.finishReason"),
        "success": value_at(record, "success"),
    }
    return [asked | row]


def _asked(variables: Record, prompt: object) -> dict[str, Any]:
    """A test's variables, with the user's message: the variable that is named as one, or else the whole prompt."""
    renamed = {f"var_{name}" if has_field([name], "response", {}) else name: cell for name, cell in variables.items()}
    inputs = [name for name in renamed if name != "Description"]
    if has_field([name for name in inputs if name != "context"], "history", {}):
        return {"contexts" if name == "context" else name: cell for name, cell in renamed.items()}
    if prompt is not None:
        return {
            "history": prompt,
            **{"contexts" if name == "context" else f"var_{name}": cell for name, cell in renamed.items()},
        }
    return {"question": renamed[inputs[0]], **renamed} if len(inputs) == 1 and inputs != ["context"] else renamed


def deepeval_run(record: Record, decoder: Decoder) -> list[Record]:
    run = at(record, "testRunData") or record
    return [case for key in ("testCases", "conversationalTestCases") for case in objects(at(run, key) or [], key)]


def inspect_samples(record: Record, decoder: Decoder) -> list[Record]:
    model = at(record, "eval.model")
    return [{"model": model, **sample} for sample in objects(at(record, "samples") or [], "samples")]


def inspect_sample(record: Record, decoder: Decoder) -> list[Record]:
    """The messages hold the output too, unless the call failed or came from a solver that keeps it apart."""
    messages = objects(at(record, "messages"), "messages")
    if messages and messages[-1].get("role") == USER:
        messages = [*messages, at(record, "output.choices[0].message") or {"role": ASSISTANT, "content": ""}]
    epoch = as_name(value_at(record, "epoch"), "epoch")
    kept = {"references": at(record, "target"), "stop_reason": at(record, "output.choices[0].stop_reason")}
    return [
        {
            "conversation_id": as_name(at(record, "id"), "id") + f"#{epoch}" * (epoch not in ("", "1")),
            "model": at(record, "model", "output.model"),
            "messages": [{key: value for key, value in message.items() if key != "model"} for message in messages],
            **kept,
        }
    ]


def has_two_replies(record: Record) -> bool:
    """Columns called "chosen" and "rejected" may also say whether a row was."""
    return not all(str(at(record, name)).lower() in ("true", "false", "0", "1") for name in ("chosen", "rejected"))


def preference_pair(record: Record, decoder: Decoder) -> list[Record]:
    sides = {name: first_at(record, [name, f"{name}_response"]) for name in ("chosen", "rejected")}
    shared = without(record, *sides, "chosen_response", "rejected_response")
    return _side_by_side(shared, "response", list(sides.items()), decoder)


def battle(record: Record, decoder: Decoder) -> list[Record]:
    keys = {
        side: (f"conversation_{side}", f"response_{side}", f"answer_{side}", f"response_{number}")
        for number, side in enumerate("ab", start=1)
    }
    models = [as_name(first_at(record, [f"model_{side}"]), "model") for side in keys]
    if not all(models) or models[0] == models[1]:
        models = [f"{model} ({side})" if model else side for model, side in zip(models, keys, strict=True)]
    shared = without(record, *keys["a"], *keys["b"], "turn")
    if not has_field(list(shared), "conversation_id", {}) and (name := first_at(record, ["question_id"])) is not None:
        shared["conversation_id"] = name
    field = "messages" if "conversationa" in map(root_name, record) else "response"
    sides = [(model, first_at(record, keys[side])) for model, side in zip(models, keys, strict=True)]
    return _side_by_side(shared, field, sides, decoder)


def _side_by_side(shared: Record, field: str, sides: Sequence[tuple[str, Any]], decoder: Decoder) -> list[Record]:
    """A record for each system. A side may be a reply, or the whole conversation that ends in it."""
    shared = {"system_prompt" if name == "system" else name: value for name, value in shared.items()}
    records: list[Record] = []
    for system, said in sides:
        said = listed if isinstance(listed := from_cell(said), list) else said
        is_whole = field == "response" and any(turn.role == USER for turn in turns_in(said))
        if is_whole and isinstance(said, str):
            said = [turn for turn, *_ in decoder.transcript(said.strip()) or () if turn] or said
        records.append({**({"history": []} if is_whole else {}), **shared, "system": system, field: said})
    return records
