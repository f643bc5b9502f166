"""The demo set: 40 conversations answered by four imagined systems.

A language model wrote the texts and the ratings (0 to 3). It shows the tool and is never evidence of quality.
"""

import json
from collections.abc import Iterator
from importlib.resources import files

from dialogentail.datasets.rated.dnli import alternating_turns
from dialogentail.dialogue import Example


def load_demo() -> Iterator[Example]:
    conversations = json.loads(files("dialogentail.datasets").joinpath("demo.json").read_bytes())
    for number, conversation in enumerate(conversations):
        for system, (rating, reply) in conversation["replies"].items():
            yield Example(
                alternating_turns(conversation["history"]),
                reply,
                system=system,
                conversation_id=f"demo-{number}",
                references=(conversation["reference"],),
                ratings=(rating,),
            )
