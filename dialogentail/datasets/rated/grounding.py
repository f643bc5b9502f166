"""Replies beside their sources, rated 1 if they rest on them and 0 if they do not.

Where the faulty words are marked, their start and end in the reply are in ``extra["faulty_spans"]``.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from dialogentail.datasets.manifest import files_under
from dialogentail.datasets.rated.source import RatedSource
from dialogentail.dialogue import Example, Source, Turn
from dialogentail.io.json_files import read_json, read_json_lines
from dialogentail.io.tables import read_table

Span = tuple[int, int]

_CONTRADICTORY_OR_NOT_CHECKABLE = (0, 1)
_DESCRIBE = "Describe this data."


def read_ragtruth(path: Path) -> Iterator[Example]:
    """Answers, summaries and overviews of JSON. The task is each row's system, with the model after it."""
    task = path.stem.removeprefix("ragtruth_")
    for _, item in read_json_lines(path):
        source = item["source"]
        if task == "qa":
            request, text = source["question"], source["passages"]
        else:
            request, text = ("Summarize this.", source) if task == "summary" else (_DESCRIBE, _as_json(source))
        for reply in item["responses"]:
            spans = [(label["start"], label["end"]) for label in reply["labels"]]
            yield _marked(request, [text], reply["response"], spans, f"{task}/{reply['model']}")


def read_d2t_eval(*paths: Path) -> Iterator[Example]:
    """A reply is faulty if anyone who read it says so. The round that tested their agreement is left out."""
    inputs = {path.parent.name: read_json(path) for path in paths if path.suffix == ".json"}
    inputs["d2t-openweather"] = inputs["d2t-openweather"]["forecasts"]
    (annotations,) = (path for path in paths if path.name == "annotations.jsonl")
    spans: dict[tuple[str, str, int], list[Span]] = defaultdict(list)
    for _, row in read_json_lines(annotations):
        if row["split"] == "test":
            spans[row["dataset"], row["setup_id"], row["example_idx"]] += _spans(row["annotations"])
    for path in paths:
        for _, row in read_json_lines(path) if path.name.endswith("-test.jsonl") else ():
            model = path.parent.name  # Some rows spell it otherwise.
            if (key := (row["dataset"], model, row["example_idx"])) in spans:
                data = _as_json(inputs[row["dataset"]][row["example_idx"]])
                yield _marked(_DESCRIBE, [data], row["output"], spans[key], model)


def read_quintd(*paths: Path) -> Iterator[Example]:
    """The data is the fenced part of each prompt."""
    outputs = {(path.parent.name, path.stem): read_json(path)["generated"] for path in paths if path.suffix == ".json"}
    for path in paths:
        for _, row in read_json_lines(path) if path.suffix == ".jsonl" else ():
            output = outputs[row["dataset"], row["model"]][row["table_idx"]]
            data = output["in"].split("```")[1].strip()
            yield _marked(_DESCRIBE, [data], output["out"], _spans(row["annotations"]), row["model"])


def read_qa_feedback(path: Path) -> Iterator[Example]:
    for item in read_json(path):
        errors = [
            each for each in item["feedback"]["errors"] if each["error type"] in ("Wrong-Grounding", "Unverifiable")
        ]
        passages = [f"{title}\n{' '.join(sentences)}" for title, *sentences in item["passages"]]
        yield _marked(item["question"], passages, item["prediction 1"], [(e["start"], e["end"]) for e in errors])


def read_begin(path: Path) -> Iterator[Example]:
    """A generic reply claims nothing, and so is sound. The files quote no cell, though cells hold quotation marks."""
    for line in path.read_text(encoding="utf-8").split("\n")[1:]:
        if line:
            model, _, knowledge, message, reply, label = line.split("\t")
            yield _rated(message, [knowledge], reply, label != "Not fully attributable", model)


def read_faithdial_audit(path: Path) -> Iterator[Example]:
    """The files name their columns differently, in one order. Some rows have no label."""
    for _, row in read_table(path):
        knowledge, message, reply, label, _ = (cell or "" for cell in row.values())
        if label:
            yield _rated(message, [knowledge], reply, "hallucinat" not in label.lower(), path.parent.name)


def read_q2(path: Path) -> Iterator[Example]:
    for _, row in read_table(path):
        for model in ("dodeca", "memnet"):
            yield _rated(
                row["message"], [row["knowledge"]], row[f"{model}_response"], row[f"{model}_label"] == "0", model
            )


def read_factcg(path: Path) -> Iterator[Example]:
    for _, row in read_json_lines(path):
        yield _rated("What does this say?", [row["text_a"]], row["text_b"][0], row["orig_label"] == 1)


def _spans(annotations: Iterable[Mapping[str, Any]]) -> list[Span]:
    faulty = (each for each in annotations if each["type"] in _CONTRADICTORY_OR_NOT_CHECKABLE)
    return [(each["start"], each["start"] + len(each["text"])) for each in faulty]


def _as_json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)


def _marked(request: str, texts: Sequence[str], reply: str, spans: list[Span], system: str | None = None) -> Example:
    return _rated(request, texts, reply, not spans, system, faulty_spans=spans)


def _rated(
    request: str, texts: Sequence[str], reply: str, sound: bool, system: str | None = None, **extra: object
) -> Example:
    """Replies to the same sources are one conversation, since they are not independent."""
    history = (Turn(request, "user"),) if request else ()
    return Example(
        history,
        reply,
        system=system,
        conversation_id=Example(tuple(map(Turn, texts)), "").conversation_id,
        ratings=(float(sound),),
        extra=extra,
        sources=tuple(Source("document", text, after=len(history)) for text in texts),
    )


def _set(
    folder: str,
    credit: str,
    terms: str,
    read: Callable[..., Iterable[Example]],
    use: Literal["report", "fit"] = "fit",
    **more: Any,
) -> RatedSource:
    return RatedSource(
        use, "binary", credit, terms, {"grounding": (0, 1)}, files_under(f"grounding/{folder}/"), read, **more
    )


SETS = {
    "ragtruth": _set("ragtruth", "Niu et al. 2024", "MIT", read_ragtruth, "report"),
    "d2t-eval": _set("d2t-eval", "llm-span-annotators/span-annotation", "MIT", read_d2t_eval, together=True),
    "quintd": _set("quintd", "kasnerz/quintd", "MIT", read_quintd, together=True, model_labelled=True),
    "qa-feedback": _set("qa-feedback", "Wu et al. 2023", "Apache-2.0", read_qa_feedback),
    "begin": _set("begin", "Dziri et al. 2022", "CC BY 4.0; CDLA-Sharing-1.0", read_begin),
    "faithdial-audit": _set("faithdial-audit", "Dziri et al. 2022", "MIT", read_faithdial_audit),
    "q2": _set("q2", "Honovich et al. 2021", "MIT", read_q2),
    "factcg": _set("factcg", "derenlei/FactCG", "MIT", read_factcg, model_labelled=True),
}
