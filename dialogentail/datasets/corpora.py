"""The named corpora of dialogues, from which training pairs are made."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from dialogentail.datasets import assistant_corpora
from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.logs.convai import read_convai
from dialogentail.logs.dialogues import (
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


def _todays(credit: str, terms: str, prefix: str, read: Callable[[Path], Iterable[Dialogue]]) -> Corpus:
    return Corpus(credit, terms, files_under(f"corpora/{prefix}"), read)


# Apart from `CORPORA`, because training/judge.sh learns from every one of those.
TODAYS_CORPORA = {
    "dolly": _todays("Conover et al. 2023", "CC BY-SA 3.0", "dolly/", assistant_corpora.read_dolly),
    "deepseek-answers": _todays(
        "Open Assistant", "Apache-2.0", "oasst-model-eval/2025-08-10_deepseek", assistant_corpora.read_sampled_answers
    ),
    "mtrag": _todays("Katsis et al. 2025", "Apache-2.0", "mtrag/", assistant_corpora.read_mtrag),
    "hh-harmless": _todays("Bai et al. 2022", "MIT", "hh-harmless/", assistant_corpora.read_hh),
    "sgd": _todays("Rastogi et al. 2020", "CC BY-SA 4.0", "sgd/", assistant_corpora.read_sgd),
    "multiwoz": _todays("Budzianowski et al. 2018", "MIT", "multiwoz/", assistant_corpora.read_multiwoz),
    "taskmaster": _todays("Byrne et al. 2019", "CC BY 4.0", "taskmaster/", assistant_corpora.read_taskmaster),
    "casino": _todays("Chawla et al. 2021", "CC BY 4.0", "casino/", assistant_corpora.read_casino),
    "synthetic-persona-chat": _todays(
        "Jandaghi et al. 2023", "CC BY 4.0", "synthetic-persona-chat/", assistant_corpora.read_synthetic_persona_chat
    ),
}
ALL_CORPORA = CORPORA | TODAYS_CORPORA
DAILYDIALOG_PP_FILES = files_under("corpora/dailydialog-pp/")


def load_corpus(name: str) -> list[Dialogue]:
    """A corpus's dialogues, downloaded first if need be. Some share turns with the rated sets: see `RatedTurns`."""
    if name not in ALL_CORPORA:
        raise InputError(f"there is no corpus named {name!r}", remedy=f"Choose from {', '.join(ALL_CORPORA)}")
    corpus = ALL_CORPORA[name]
    return [dialogue for path in corpus.files for dialogue in corpus.read(fetch(path))]


def load_dailydialog_pp() -> list[ContextReplies]:
    return [item for path in DAILYDIALOG_PP_FILES for item in read_dailydialog_pp(fetch(path))]
