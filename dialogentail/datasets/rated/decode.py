"""DECODE (Nie et al. 2021): conversations of people with bots, marked where the last turn contradicts its speaker."""

from collections.abc import Iterator

from dialogentail.dialogue import Example, Turn
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json_lines


def read_decode(path: StrPath) -> Iterator[Example]:
    """Each last turn, rated 1 if it is consistent and 0 if it is a contradiction."""
    for _, item in read_json_lines(path):
        *earlier, last = item["turns"]
        roles = {True: "assistant", False: "user"}
        yield Example(
            tuple(Turn(turn["text"].strip(), roles[turn["agent_id"] == last["agent_id"]]) for turn in earlier),
            last["text"].strip(),
            system=item["auxiliary"]["original_model"],
            conversation_id=item["conversation_id"],
            ratings=(0.0 if item["is_contradiction"] else 1.0,),
        )
