"""The named corpora of dialogues, from which training pairs are made."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.convai import read_convai
from dialogentail.formats.corpora import (
    ContextReplies,
    read_dailydialog,
    read_dailydialog_pp,
    read_empathetic,
    read_topical_chat,
)


@dataclass(frozen=True, slots=True)
class Corpus:
    credit: str
    terms: str
    files: tuple[str, ...]
    read: Callable[[Path], Iterable[Dialogue]]


NON_COMMERCIAL = "believed non-commercial"

CORPORA = {
    "convai2": Corpus(
        "Zhang et al. 2018, Dinan et al. 2019", "CC BY 4.0", files_under("corpora/convai2/"), read_convai
    ),
    "topical-chat": Corpus(
        "Gopalakrishnan et al. 2019", "CDLA-Sharing-1.0", files_under("corpora/topical-chat/"), read_topical_chat
    ),
    "dailydialog": Corpus("Li et al. 2017", NON_COMMERCIAL, files_under("corpora/dailydialog/"), read_dailydialog),
    "empathetic": Corpus("Rashkin et al. 2019", NON_COMMERCIAL, files_under("corpora/empathetic/"), read_empathetic),
}
DAILYDIALOG_PP_FILES = files_under("corpora/dailydialog-pp/")


def load_corpus(name: str) -> list[Dialogue]:
    """A corpus's dialogues, downloaded first if need be. Some share turns with the rated sets: see `RatedTurns`."""
    if name not in CORPORA:
        raise InputError(f"there is no corpus named {name!r}", remedy=f"Choose from {', '.join(CORPORA)}")
    corpus = CORPORA[name]
    return [dialogue for path in corpus.files for dialogue in corpus.read(fetch(path))]


def load_dailydialog_pp() -> list[ContextReplies]:
    return [item for path in DAILYDIALOG_PP_FILES for item in read_dailydialog_pp(fetch(path))]
