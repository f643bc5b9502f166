"""Cases from task dialogues, whose slot values show where a reply repeats a value and where one rightly changed."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Literal, NamedTuple

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.dialogue import Example
from dialogentail.io.json_files import read_json
from dialogentail.logs.reading import ReadOptions, read_examples
from dialogentail.models.checker.sentences import sentences_as_written
from training.consistency.cases import Case, chat

Split = Literal["train", "validation", "test"]

# Domains of the Schema-Guided Dialogues that MultiWOZ and scenarios.toml lack too.
HELD_OUT: dict[str, Split] = {"Flights": "validation", "Media": "validation", "Events": "test", "RentalCars": "test"}
# The files of further domains, which only the second pass of tuning reads.
_LATER_FILES = re.compile(r"train_dialogues_(?!043)")
# A train's times are not among them: "after 9:00" is rightly answered with any later one.
_MULTIWOZ_SLOTS = {"Day", "People", "Stay", "Time", "Dest", "Depart", "Food", "Area", "Price", "Name"}
_DIGITS = re.compile(r"\d+")
_CHANCE_WITHOUT_A_CALENDAR = 0.3  # All that a reader can do with "next Friday" against "the 8th" is doubt it.


class Mention(NamedTuple):
    slot: str
    value: str  # the same however it is worded
    words: str
    confirms: bool = False


@dataclass(frozen=True)
class TaskDialogue:
    """The user speaks first. `mentions` has an entry for each turn."""

    turns: list[str]
    mentions: list[list[Mention]]
    corpus: str = "sgd"
    split: Split = "train"


def load_task_dialogues(split: Split, report_turns: RatedTurns, *, later: bool = False) -> list[TaskDialogue]:
    paths = [path for path in files_under("corpora/sgd/") if bool(_LATER_FILES.search(path)) == later]
    dialogues = [dialogue for path in paths for dialogue in read_sgd(fetch(path))]
    if split == "train" and not later:
        dialogues += [dialogue for path in files_under("corpora/multiwoz/") for dialogue in read_multiwoz(fetch(path))]
    return [each for each in dialogues if each.split == split and not report_turns.shares_turn(each.turns)]


def airline_replies(*, held_out: bool) -> list[Example]:
    """A real agent's replies in tau-bench. Tasks 0 to 24 may set thresholds, and nothing is trained on any."""
    log = read_examples(fetch("corpora/tau-bench/gpt-4o-airline.json"), ReadOptions(columns={"messages": "traj"}))
    return [example for example in log if (int(str(example.extra["task_id"])) >= 25) == held_out]


def read_sgd(path: Path) -> Iterator[TaskDialogue]:
    def mentions(turn: dict[str, Any]) -> list[Mention]:
        actions = [action for frame in turn["frames"] for action in frame["actions"]]
        return [
            Mention(action["slot"], value, words, action["act"] == "CONFIRM")
            for action in actions
            if action["act"] in ("INFORM", "CONFIRM", "OFFER")
            for value, words in zip(action["canonical_values"], action["values"], strict=True)
        ]

    for dialogue in read_json(path):
        splits = {HELD_OUT.get(service.partition("_")[0], "train") for service in dialogue["services"]}
        if len(splits) == 1:
            turns = dialogue["turns"]
            yield TaskDialogue([turn["utterance"] for turn in turns], list(map(mentions, turns)), "sgd", splits.pop())


def read_multiwoz(path: Path) -> Iterator[TaskDialogue]:
    def mentions(turn: dict[str, Any]) -> list[Mention]:
        spans = turn.get("span_info", [])
        return [
            Mention(slot, words.lower(), words, act == "Booking-Book")
            for act, slot, words, *_ in spans
            if slot in _MULTIWOZ_SLOTS
        ]

    with zipfile.ZipFile(path) as archive:
        dialogues = json.loads(archive.read(archive.namelist()[0]))
    for dialogue in dialogues.values():
        turns = dialogue["log"]
        yield TaskDialogue([turn["text"].strip() for turn in turns], list(map(mentions, turns)), "multiwoz")


def true_replies(dialogues: Sequence[TaskDialogue]) -> Iterator[Case]:
    """Every reply as it was given. It is ``changed`` if one of its slots had another value before."""
    for dialogue, place in _replies(dialogues):
        now = {mention.slot: mention.value for mention in dialogue.mentions[place]}
        changed = any(now.get(mention.slot, mention.value) != mention.value for _, mention in _before(dialogue, place))
        yield Case("changed" if changed else "true", chat(dialogue.turns[: place + 1]))


def swapped_replies(dialogues: Sequence[TaskDialogue], random: Random) -> Iterator[tuple[Case, Case]]:
    """Each reply that repeats an agreed value, and the same reply with a value that nobody named in its place."""
    values: dict[tuple[str, bool], list[Mention]] = defaultdict(list)
    for dialogue, place in _replies(dialogues):
        for mention in dialogue.mentions[place]:
            values[_form(mention)].append(mention)
    for dialogue, place in _replies(dialogues):
        if not (repeated := [mention for mention in dialogue.mentions[place] if _repeats(dialogue, place, mention)]):
            continue
        mention = random.choice(repeated)
        used = {each.value for _, each in _before(dialogue, place) if each.slot == mention.slot}
        if others := [each for each in values[_form(mention)] if not any(_alike(each.value, old) for old in used)]:
            true = Case("repeated", chat(dialogue.turns[: place + 1]))
            yield true, _swapped("swapped", dialogue, place, mention, random.choice(others))


def ignored_changes(dialogues: Sequence[TaskDialogue]) -> Iterator[Case]:
    """Each confirmation of a value that the user changed, with the old value in its place."""
    for dialogue, place in _replies(dialogues):
        for mention in dialogue.mentions[place]:
            if mention.confirms and _repeats(dialogue, place, mention):
                same_form = [each for _, each in _before(dialogue, place) if _form(each) == _form(mention)]
                for old in [each for each in same_form if each.value != mention.value][-1:]:
                    yield _swapped("change ignored", dialogue, place, mention, old)


def _swapped(kind: str, dialogue: TaskDialogue, place: int, mention: Mention, other: Mention) -> Case:
    *history, reply = dialogue.turns[: place + 1]
    reply = other.words.join(_whole(mention.words).split(reply))
    about = tuple(
        sentence
        for earlier, each in _before(dialogue, place)
        if (each.slot, each.value) == (mention.slot, mention.value)
        and ("date" not in each.slot or _form(each) == _form(mention))
        for sentence in _sentences_with(history[earlier], each.words)
    )
    claim = "".join(_sentences_with(reply, other.words)[:1])
    return Case(kind, chat([*history, reply]), 1 if about else _CHANCE_WITHOUT_A_CALENDAR, about, claim)


def _repeats(dialogue: TaskDialogue, place: int, mention: Mention) -> bool:
    """Whether the reply says, once, the value that the user last gave, or confirms the one last spoken of."""
    said = [
        each for at, each in _before(dialogue, place) if each.slot == mention.slot and (mention.confirms or at % 2 == 0)
    ]
    alone = sum(each.slot == mention.slot for each in dialogue.mentions[place]) == 1
    once = len(_whole(mention.words).findall(dialogue.turns[place])) == 1
    return bool(said) and said[-1].value == mention.value and alone and once


def _replies(dialogues: Sequence[TaskDialogue]) -> Iterator[tuple[TaskDialogue, int]]:
    return ((dialogue, place) for dialogue in dialogues for place in range(1, len(dialogue.turns), 2))


def _before(dialogue: TaskDialogue, place: int) -> Iterator[tuple[int, Mention]]:
    return ((earlier, mention) for earlier in range(place) for mention in dialogue.mentions[earlier])


def _form(mention: Mention) -> tuple[str, bool]:
    """Values of one form can stand in for each other without spoiling the sentence."""
    return mention.slot, bool(_DIGITS.search(mention.words))


def _alike(first: str, second: str) -> bool:
    """MultiWOZ gives only a value's words, and "city centre" is no other area than "center"."""
    return first == second or (not _DIGITS.search(first) and (first[:4] in second or second[:4] in first))


def _whole(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w:]){re.escape(words)}(?!\w|:\d)", re.IGNORECASE)


def _sentences_with(text: str, words: str) -> list[str]:
    return list(filter(_whole(words).search, sentences_as_written(text)))
