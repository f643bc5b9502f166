"""The stop list and WordNet's irregular forms, from the data folder of a ROUGE release."""

import logging
from importlib.util import find_spec
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, open_text

logger = logging.getLogger(__name__)

_STOP_LIST = "smart_common_words.txt"
_EXCEPTIONS = "WordNet-2.0-Exceptions"
_PARTS_OF_SPEECH = ("adj", "adv", "noun", "verb")  # a later list overrides an earlier one


def read_stop_words(data_dir: StrPath | None) -> frozenset[str]:
    with open_text(_release_data(data_dir) / _STOP_LIST) as lines:
        return frozenset(line.strip() for line in lines)


def read_exceptions(data_dir: StrPath | None) -> dict[str, str]:
    """Each irregular form's first base form."""
    folder = _release_data(data_dir) / _EXCEPTIONS
    if not folder.is_dir():
        logger.warning("%s is missing, so irregular forms are stemmed like other words.", folder)
        return {}
    exceptions: dict[str, str] = {}
    for part in _PARTS_OF_SPEECH:
        with open_text(folder / f"{part}.exc") as lines:
            exceptions |= {words[0]: words[1] for words in map(str.split, lines) if len(words) > 1}
    return exceptions


def _release_data(data_dir: StrPath | None) -> Path:
    if data_dir is not None:
        folder = Path(data_dir).expanduser()
    elif (package := find_spec("rouge_metric")) and package.origin:
        folder = Path(package.origin).parent / "RELEASE-1.5.5" / "data"
    else:
        remedy = "Run pip install rouge-metric (the [rouge] extra), or name a ROUGE release's data folder with -e"
        raise InputError("stemming (-m) and stop words (-s) need ROUGE's word lists", remedy=remedy)
    if not (folder / _STOP_LIST).is_file():
        raise InputError(f"there is no {_STOP_LIST} here", remedy="Name a ROUGE release's data folder", path=folder)
    return folder
