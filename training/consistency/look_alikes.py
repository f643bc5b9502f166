"""Sound replies that look like contradictions: a rule rightly applied, a price on other terms, other advice."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.io.json_files import read_json
from training.consistency.cases import Case, chat, pick_wording
from training.consistency.chats import Twins, read_chat

_MATERIAL = Path(__file__).with_name("look_alikes.toml")
_NAME = re.compile(r"\{(\w+)\}")
_MARKED_VALUE = re.compile(r"\[(?:[^\[\]|]*\|)?([^\[\]]*)\]")
_SPELT = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_HELD_OUT_TRADES = ("car_dealership", "insurance_consultation", "travel_agency")


def written_look_alikes(count: int, random: Random) -> Iterator[Twins]:
    families = tomllib.loads(_MATERIAL.read_text(encoding="utf-8"))
    for kind in random.choices(list(families), [family["share"] for family in families.values()], k=count):
        family = families[kind]
        cells = dict(zip(family["names"], random.choice(family["rows"]), strict=True))
        yield read_chat(_filled(random.choice(family["chats"]).strip(), cells, random), kind)


def _filled(template: str, cells: dict[str, str], random: Random) -> str:
    def spelt(number: int) -> str:
        return _SPELT[number] if number < len(_SPELT) and random.random() < 0.6 else str(number)

    limit, low, gap = (
        random.choice([2, 3, 3, 4, 5, 5, 6, 8, 10, 12]),
        random.randrange(30, 900),
        random.randrange(5, 90),
    )
    few, many = random.choice([1, random.randrange(1, limit)]), limit + random.randrange(1, 8)
    cells = cells | {
        "limit": spelt(limit),
        "many": spelt(many),
        "other": spelt(many),
        "some": f"{spelt(few)} {cells.get('thing' if few == 1 else 'things')}",
        "too_many": f"{spelt(many)} {cells.get('things')}",
        "low": str(low),
        "gap": str(gap),
        "high": str(low + gap),
    }
    return _NAME.sub(lambda name: cells[name[1]], pick_wording(template, random))


def support_replies(*, held_out: bool = False) -> Iterator[Case]:
    """GPT-3.5's replies in the support chats of botbots, taken as sound. The representative speaks first."""
    for path in files_under("corpora/botbots/"):
        if (Path(path).stem in _HELD_OUT_TRADES) == held_out:
            for dialogue in read_json(fetch(path)):
                turns = [_MARKED_VALUE.sub(r"\1", text) for _, text in dialogue["utterances"]]
                yield from (Case("support", chat(turns[:end])) for end in range(3, len(turns) + 1, 2))
