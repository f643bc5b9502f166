"""How far the mean of `coherence` moves when nothing got worse, beside how far a weaker model moves it."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from dialogentail.datasets.agent_logs import load_log
from dialogentail.datasets.assistant_corpora import read_sampled_answers
from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.dialogue import Example, Turn
from dialogentail.io.json_files import read_json_lines
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import format_table

GREETINGS = ("Hello!", "Thanks for reaching out!", "Hi there, happy to help.", "Great question!")
CLOSERS = ("Let me know if you need anything else.", "I hope that helps!", "Have a lovely day!")
SYNONYMS = {"I'm": "I am", "I'll": "I will", "can't": "cannot", "assist": "help", "provide": "give", "Great": "Good"}
SYNONYMS |= {"Would you like": "Do you want", "Sure": "Of course", "Thank you": "Thanks", "also": "additionally"}

Change = tuple[Sequence[Example], Sequence[Example]]


def changes(rows: int) -> dict[str, Change]:
    random = Random(0)
    support = random.sample(load_log("botbots-report") + load_log("glaive-report"), rows)
    synonym = re.compile(rf"\b(?:{'|'.join(SYNONYMS)})\b")
    edits = {
        "a greeting before each answer": lambda text: f"{random.choice(GREETINGS)} {text}",
        "a courtesy after each answer": lambda text: f"{text} {random.choice(CLOSERS)}",
        "synonyms and contractions": lambda text: synonym.sub(lambda found: SYNONYMS[found[0]], text),
    }
    found: dict[str, Change] = {
        title: (support, [replace(each, response=edit(each.response)) for each in support])
        for title, edit in edits.items()
    }
    airline = load_log("tau-bench-fit")
    first, second = ([each for each in airline if each.conversation_id.endswith(f"-{trial}")] for trial in (0, 1))
    found["the same agent, run again"] = first, second
    english, german = (load_log(f"bcontrast-{code}-report")[: 2 * rows] for code in ("en", "de"))
    found["the same chats, all in German"] = english, german
    found["like chats, all in Chinese"] = load_log("glaive-report")[:rows], load_log("glaive-zh-report")[:rows]
    (falcon,) = files_under("corpora/oasst-model-eval/2023-06-03_OpenAssistant_falcon")
    weak = dict(dialogue.turns for dialogue in read_sampled_answers(fetch(falcon)))
    strong = [dialogue.turns for dialogue in load_corpus("deepseek-answers") if dialogue.turns[0] in weak][: rows // 5]
    found["Falcon-40B for DeepSeek-V3"] = (
        [Example((Turn(prompt),), answer) for prompt, answer in strong],
        [Example((Turn(prompt),), weak[prompt]) for prompt, _ in strong],
    )
    sampled = [row for _, row in read_json_lines(Path(__file__).parent / "weak_model" / "replies.jsonl")]
    found["SmolLM2-135M for GPT-3.5, on other prompts"] = (
        support,
        [
            Example(tuple(Turn(**turn) for turn in row["history"]), row["response"], system_prompt=row["system_prompt"])
            for row in sampled
            if row["system"] == "careful"
        ],
    )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=150)
    args = parser.parse_args()
    metric = create_metric("coherence", MetricOptions())
    means: dict[int, float] = {}
    table = []
    for title, sides in changes(args.rows).items():
        for side in sides:
            if id(side) not in means:
                means[id(side)] = np.nanmean(np.array([row["coherence"] for row in metric.score(side)], float))
        before, after = (means[id(side)] for side in sides)
        table.append([title, len(sides[1]), before, after, f"{after - before:+.3f}"])
    print(format_table(table, ["change", "rows", "before", "after", "shift"]))


if __name__ == "__main__":
    main()
