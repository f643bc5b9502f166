"""Published logs of support agents, and of assistants in other languages, each divided by what it may be used for.

A name ends in its use: ``train`` is learned from, ``fit`` only sets thresholds, and the rest only measure.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.dialogue import Example, Turn
from dialogentail.io.json_files import read_json, read_json_lines

_FIRST_REPORTED_TASK = 25
_TRADES = {
    "train": ("home_maintenance", "legal_consultation", "car_dealership", "fitness_personal_training"),
    "fit": ("pet_care", "real_estate"),
    "report": ("insurance_consultation", "tech_support", "travel_agency"),
}
_HALVES = {"train": 0, "report": 1}
_MARKED_VALUE = re.compile(r"\[[^\[\]|]*\|([^\[\]]*)\]")
_OASST_SPEAKER = re.compile(r"\s*### (Human|Assistant):\s*")
_GLAIVE_ROLES = {"human": "user", "gpt": "assistant"}


def _replies(name: str, turns: Iterable[Turn], system_prompt: str | None = None) -> Iterator[Example]:
    spoken = tuple(turn for turn in turns if turn.content.strip())
    for place, turn in enumerate(spoken):
        if turn.role == "assistant" and place:
            yield Example(spoken[:place], turn.content, conversation_id=name, system_prompt=system_prompt)


def _tau_bench(use: str) -> Iterator[Example]:
    """Yao et al. 2024. What the agent says while it calls a tool is no reply."""
    for run in read_json(_file("tau-bench/")):
        if (run["task_id"] >= _FIRST_REPORTED_TASK) == (use == "report"):
            policy, *messages = run["traj"]
            spoken = (each for each in messages if each["role"] != "tool" and not each.get("tool_calls"))
            turns = (Turn(each["content"] or "", each["role"]) for each in spoken)
            yield from _replies(f"{run['task_id']}-{run['trial']}", turns, policy["content"])


def _botbots(use: str) -> Iterator[Example]:
    """GPT-3.5 on both sides. Its prompt goes on to ask for values as ``[label|value]``, which a bot would not show."""
    unmarked = partial(_MARKED_VALUE.sub, r"\1")
    for trade in _TRADES[use]:
        for number, chat in enumerate(read_json(_file(f"botbots/{trade}"))):
            turns = (Turn(unmarked(text), "assistant" if by == "agent1" else "user") for by, text in chat["utterances"])
            yield from _replies(f"{trade}-{number}", turns, unmarked(chat["agent1"].partition(" You must replace")[0]))


def _glaive(language: str, use: str) -> Iterator[Example]:
    for number, chat in enumerate(read_json(_file(f"glaive/glaive_toolcall_{language}"))[_HALVES[use] :: 2]):
        spoken = (each for each in chat["conversations"] if each["from"] in _GLAIVE_ROLES)
        yield from _replies(str(number), (Turn(each["value"], _GLAIVE_ROLES[each["from"]]) for each in spoken))


def _kdconv(use: str) -> Iterator[Example]:
    """Zhou et al. 2020. The second speaker is the one who knows the places."""
    for number, chat in enumerate(read_json(_file("kdconv/"))[_HALVES[use] :: 2]):
        texts = (each["message"] for each in chat["messages"])
        yield from _replies(str(number), (Turn(text, ("user", "assistant")[at % 2]) for at, text in enumerate(texts)))


def _bcontrast(language: str, use: str) -> Iterator[Example]:
    """Farajian et al. 2020. The agent wrote English and the customer German, and every turn has its translation."""
    for name, chat in read_json(_file("bcontrast/train" if use == "train" else "bcontrast/dev")).items():
        turns = []
        for each in chat:
            is_agent = each["speaker"] == "agent"
            text = each["source" if is_agent == (language == "en") else "target"]
            turns.append(Turn(text, "assistant" if is_agent else "user"))
        yield from _replies(name, turns)


def _oasst(language: str) -> Iterator[Example]:
    """Köpf et al. 2023: volunteers' replies."""
    for _, row in read_json_lines(_file("oasst1-multilingual/")):
        if row["lang"] == language:
            pieces = _OASST_SPEAKER.split(row["input"])[1:-2]
            roles = ("user" if speaker == "Human" else "assistant" for speaker in pieces[::2])
            yield Example(tuple(map(Turn, pieces[1::2], roles)), row["output"])


def _file(prefix: str) -> Path:
    (path,) = files_under(f"corpora/{prefix}")
    return fetch(path)


LOGS: dict[str, Callable[[], Iterable[Example]]] = {
    **{f"tau-bench-{use}": partial(_tau_bench, use) for use in ("fit", "report")},
    **{f"botbots-{use}": partial(_botbots, use) for use in _TRADES},
    **{f"glaive-{use}": partial(_glaive, "en", use) for use in _HALVES},
    **{f"glaive-zh-{use}": partial(_glaive, "zh", use) for use in _HALVES},
    **{f"kdconv-{use}": partial(_kdconv, use) for use in _HALVES},
    **{f"bcontrast-{code}-{use}": partial(_bcontrast, code, use) for code in ("de", "en") for use in _HALVES},
    **{f"oasst1-{code}": partial(_oasst, code) for code in ("es", "ru", "fr", "zh", "de", "th")},
}


def load_log(name: str) -> list[Example]:
    """Each of the assistant's replies with its history, downloaded first if need be. Tool calls are left out."""
    return list(LOGS[name]())
