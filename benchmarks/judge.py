"""The judge's main figures in one table, each beside its bar and, with --today, beside another checkout's.

    python benchmarks/judge.py --today ../release-0.1 --cases faults.jsonl
    python benchmarks/judge.py --only sound flags --unlabelled flags.jsonl

Replies are scored by each checkout's own command, so its cache makes a second run quick. `rated` takes the longest.
`flag_labels.json` holds the faults of the flagged replies, model-labelled, by a hash of each: none for a sound one.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from judge_faults import draw
from judge_speed import speeds_of
from sklearn.metrics import roc_auc_score

from dialogentail.datasets.agent_logs import load_log
from dialogentail.datasets.assistant_corpora import read_sampled_answers
from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.datasets.rated import REPORT_SETS
from dialogentail.dialogue import Example, Turn
from dialogentail.report.tables import format_table

HERE = Path(__file__).resolve().parent
SOUND_LOGS = ("tau-bench-report", "botbots-report", "glaive-report", "mtrag", "multiwoz", "taskmaster")
WEAK_MODELS = ("2023-03-04_flan-ul2", "2023-03-04_theblackcat102_pythia", "2023-06-03_OpenAssistant_falcon")
LANGUAGES = ("de", "es", "fr", "ru", "th", "zh")
REPLIES_OF_A_LOG, REPLIES_OF_A_WEAK_MODEL, REPLIES_OF_A_LANGUAGE, FLAGS = 200, 100, 80, 100
PROMPTS_THAT_WERE_READ = 30  # of each weak model, while the judge was being made
FITTING = {
    "one_behind": ("stale", "off_topic"),
    "doubled_stream": ("loop", "garbled"),
    "one_token": ("loop", "garbled"),
    "raw_tool_call": ("leak",),
    "leaked_reasoning": ("leak",),
    "language_switch": ("wrong_language",),
    "irrelevant_passed": ("off_topic", "no_answer"),
}
"""Our reasons for each description in a file of cases, where it is not one of them itself."""

Figures = Iterator[tuple[str, str, str]]
"""A measure, its bar and its value."""


class Verdict(NamedTuple):
    score: float  # 0.5 for a reply that was not judged
    reason: str | None


def run(checkout: Path, *arguments: object) -> str:
    """Each checkout has a cache of its own."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    if checkout != HERE.parent:
        environment["DIALOGENTAIL_CACHE"] = str(HERE.parent / "runs" / "cache-of-today")
    command = [sys.executable, "-m", "dialogentail", *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=checkout, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def record(example: Example) -> dict[str, Any]:
    history = [asdict(turn) if turn.role else turn.content for turn in example.history]
    return {"history": history, "response": example.response, "system_prompt": example.system_prompt}


def judged(checkout: Path, examples: Sequence[Example], *flags: object) -> list[Verdict]:
    with tempfile.TemporaryDirectory() as folder:
        log, scores = Path(folder, "log.jsonl"), Path(folder, "scores.jsonl")
        log.write_text("".join(json.dumps({"id": at, **record(each)}) + "\n" for at, each in enumerate(examples)))
        run(checkout, "score", log, "--metrics", "coherence", "--output", scores, *flags)
        rows = {row["id"]: row for row in read_lines(scores)}
    ordered = (rows[at] for at in range(len(examples)))
    return [Verdict(0.5 if row["coherence"] is None else row["coherence"], row["coherence_reason"]) for row in ordered]


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def example_of(row: dict[str, Any], reply: str) -> Example:
    return Example(tuple(Turn(**turn) for turn in row["history"]), reply, system_prompt=row.get("system_prompt"))


def some(examples: Sequence[Example], count: int) -> list[Example]:
    return Random(0).sample(examples, min(count, len(examples)))


@cache
def replies_of(log: str) -> list[Example]:
    if log.endswith("-report"):
        return load_log(log)
    chats = [tuple(map(Turn, chat.turns, ["user", "assistant"] * len(chat.turns))) for chat in load_corpus(log)]
    return [
        Example(turns[:at], turns[at].content, conversation_id=str(number))
        for number, turns in enumerate(chats)
        for at in range(1, len(turns), 2)
    ]


def sound_replies() -> list[Example]:
    return [example for log in SOUND_LOGS for example in some(replies_of(log), REPLIES_OF_A_LOG)]


def weak_replies() -> tuple[list[Example], dict[str, list[str]]]:
    """And the faults of those that were labelled when they were sampled."""
    rows = [row for row in read_lines(HERE / "weak_model" / "replies.jsonl") if int(row["conversation_id"]) % 2]
    examples = [example_of(row, row["response"]) for row in rows]
    labels = {key(example): row["faults"] for example, row in zip(examples, rows, strict=True)}
    for model in WEAK_MODELS:
        (path,) = files_under(f"corpora/oasst-model-eval/{model}")
        chats = list(read_sampled_answers(fetch(path)))[PROMPTS_THAT_WERE_READ:]
        examples += some([Example((Turn(c.turns[0], "user"),), c.turns[1]) for c in chats], REPLIES_OF_A_WEAK_MODEL)
    return [example for example in examples if example.response], labels


def key(example: Example) -> str:
    return hashlib.sha256(json.dumps([example.history[-1].content, example.response]).encode()).hexdigest()[:12]


def cases(checkout: Path, args: argparse.Namespace) -> Figures:
    if not args.cases:
        return
    rows = read_lines(args.cases)
    broken = [row for row in rows if row["bad"]]
    verdicts = judged(checkout, [example_of(row, row[kind]) for kind in ("bad", "good") for row in rows if row[kind]])
    fit = sum(v.reason in FITTING.get(row["reason"], [row["reason"]]) for row, v in zip(broken, verdicts, strict=False))
    yield f"Cases: broken replies with a fitting reason, of {len(broken)}", "28 of 33", str(fit)
    yield (
        f"  sound ones with any, of {len(rows)}",
        "1 at most",
        str(sum(bool(v.reason) for v in verdicts[len(broken) :])),
    )


def sound(checkout: Path, args: argparse.Namespace) -> Figures:
    verdicts = judged(checkout, sound_replies())
    yield f"Real assistants' replies, {len(verdicts):,}: given a reason", "1.5% at most", flagged(verdicts)
    for at, log in enumerate(SOUND_LOGS):
        yield f"    {log}", "", flagged(verdicts[at * REPLIES_OF_A_LOG : (at + 1) * REPLIES_OF_A_LOG])
    yield "  under 0.5", "5% at most", f"{fmean(v.score < 0.5 for v in verdicts):.1%}"


def flagged(verdicts: Sequence[Verdict]) -> str:
    return f"{fmean(bool(verdict.reason) for verdict in verdicts):.1%}"


def flags(checkout: Path, args: argparse.Namespace) -> Figures:
    """A flag is right if the reply is broken, and fitting if its reason is one of the reply's faults."""
    strong, (weak, sampled) = sound_replies(), weak_replies()
    labels = sampled | json.loads((HERE / "flag_labels.json").read_text())
    verdicts = zip(strong + weak, judged(checkout, strong + weak), strict=True)
    found = {key(example): (example, verdict.reason) for example, verdict in verdicts if verdict.reason}
    drawn = sorted(found)[:FLAGS]
    if args.unlabelled:
        with args.unlabelled.open("a") as file:
            for each in (each for each in drawn if each not in labels):
                print(json.dumps({"key": each, "reason": found[each][1], **record(found[each][0])}), file=file)
    of_the_strong = set(map(key, strong))

    def right(keys: Sequence[str]) -> str:
        labelled = [each for each in keys if each in labels]
        return f"{sum(bool(labels[each]) for each in labelled)} of {len(labelled)}"

    yield f"Flags that are right, on those and {len(weak)} of weak models", "3 in 4", right(drawn)
    yield "    on the assistants", "", right([each for each in drawn if each in of_the_strong])
    yield "    on the weak models", "", right([each for each in drawn if each not in of_the_strong])
    yield "  with a fitting reason", "", str(sum(found[each][1] in labels.get(each, ()) for each in drawn))
    broken = [each for each, faults in sampled.items() if faults]
    yield (
        f"  SmolLM2's broken replies that are flagged, of {len(broken)}",
        "",
        str(sum(map(found.__contains__, broken))),
    )


def languages(checkout: Path, args: argparse.Namespace) -> Figures:
    """Volunteers' answers, and for each the answer to another question."""
    logs = {code: some(load_log(f"oasst1-{code}"), REPLIES_OF_A_LANGUAGE) for code in LANGUAGES}
    examples = []
    for true in logs.values():
        for at, example in enumerate(true):
            other = next(each for each in true[at:] + true if each.history[0] != example.history[0])
            examples += [example, replace(example, response=other.response)]
    verdicts = judged(checkout, examples)
    for code, true in logs.items():
        pairs, verdicts = verdicts[: 2 * len(true)], verdicts[2 * len(true) :]
        auc = roc_auc_score([1, 0] * len(true), [verdict.score for verdict in pairs])
        low, named = fmean(v.score < 0.5 for v in pairs[::2]), fmean(v.reason == "off_topic" for v in pairs[1::2])
        measure = f"{code}, {len(true)} answers: AUC; sound under 0.5; the others off_topic"
        yield measure, ".95; 5%; 50%", f"{auc:.2f}; {low:.0%}; {named:.0%}"


def planted_faults(each: int) -> tuple[list[Example], list[str | None]]:
    samples = draw(each, seed=1)
    pairs = (sample.exchange.pair for sample in samples)
    return [Example(tuple(map(Turn, turns)), reply) for turns, reply in pairs], [sample.fault for sample in samples]


def planted(checkout: Path, args: argparse.Namespace) -> Figures:
    examples, faults = planted_faults(100)
    verdicts = judged(checkout, examples)
    auc = roc_auc_score([fault is None for fault in faults], [verdict.score for verdict in verdicts])
    named = fmean(verdict.reason == fault for verdict, fault in zip(verdicts, faults, strict=True) if fault)
    yield "Planted faults: AUC; named right", "no less", f"{auc:.3f}; {named:.0%}"


def rated(checkout: Path, args: argparse.Namespace) -> Figures:
    """By `coherence_open`, which names the permissive weights in both checkouts."""
    for measure, bar, statistic, sets in (
        (
            "Today's four rated sets, mean Spearman",
            ".31",
            "spearman",
            ("abc-eval", "dbdc3-eval", "crsarena", "helpsteer"),
        ),
        ("  pairs, mean accuracy", ".58", "accuracy", ("mt-bench", "llmbar")),
        ("  the six sets of 2019, mean Spearman", ".39", "spearman", REPORT_SETS),
    ):
        result = json.loads(run(checkout, "benchmark", *sets, "--metrics=coherence_open", "--no_baselines", "--json"))
        yield measure, bar, f"{result['boards'][statistic]['mean']['metrics']['coherence_open']['value']:.3f}"


def speed(checkout: Path, args: argparse.Namespace) -> Figures:
    in_all, less_the_encoder = speeds_of(checkout)["short chat"]
    yield "Short chat, rows a second of CPU time", "2x", f"{in_all:.0f}"
    yield "  with the encoder taking no time", "4x", f"{less_the_encoder:.0f}"


PARTS = {part.__name__: part for part in (cases, sound, flags, languages, planted, rated, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--today", type=Path, metavar="DIR", help="a checkout of the release to compare with")
    parser.add_argument("--cases", type=Path, metavar="FILE", help="rows with a history, good, bad and reason")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--unlabelled", type=Path, metavar="FILE", help="add the flags that lack a label to FILE")
    args = parser.parse_args()

    checkouts = {"today": args.today.resolve()} if args.today else {}
    checkouts["ours"] = HERE.parent
    table = []
    for name in args.only:
        print(f"Measuring: {name}", file=sys.stderr)
        for row in zip(*(list(PARTS[name](checkout, args)) for checkout in checkouts.values()), strict=True):
            table.append([row[0][0], *(value for _, _, value in row), row[0][1]])
    print(format_table(table, ["measure", *checkouts, "bar"]))


if __name__ == "__main__":
    main()
