"""TAC's file names: the summary of topic D0901A by run 7, or by assessor 7, is ``D0901-A.M.100.A.7``."""

import logging
import re
from collections import defaultdict
from pathlib import Path

from dialogentail.errors import InputError

logger = logging.getLogger(__name__)

WORD_LIMIT = 100
TOPIC_ID = re.compile(r"([A-Za-z]+[0-9]+)([A-Z])")
RUN_ID = re.compile(r"[\w-]+")
_SUMMARY_NAME = re.compile(rf"([A-Za-z]+[0-9]+-[AB]\.M\.{WORD_LIMIT}\.[A-Z])\.({RUN_ID.pattern})")


def summary_prefix(topic_id: str) -> str:
    """The name of a topic's summaries without their author, which is also the topic's ID in the ROUGE config."""
    return f"{topic_id[:-1]}-A.M.{WORD_LIMIT}.{topic_id[-1]}"


def list_summaries(folder: Path) -> dict[str, dict[str, str]]:
    """The file names in a folder, by prefix and author."""
    if not folder.is_dir():
        raise InputError("is not a folder", remedy="Name the folder that holds the summaries", path=folder)
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted(path.name for path in folder.iterdir()):
        if match := _SUMMARY_NAME.fullmatch(name):
            files[match[1]][match[2]] = name
        elif _SUMMARY_NAME.match(name):
            logger.warning("%s is left out: its name has more after the author.", folder / name)
    if not files:
        raise InputError("holds no summary", remedy="Their names look like D0901-A.M.100.A.1", path=folder)
    return dict(files)
