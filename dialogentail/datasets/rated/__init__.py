"""The named sets of rated responses, and their groups. Each set's files and reader stand beside its entry."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import identify
from dialogentail.datasets.rated import assistants, chat, consistency, grounding, paper, preferences
from dialogentail.datasets.rated.source import Kind as Kind
from dialogentail.datasets.rated.source import RatedSet as RatedSet
from dialogentail.dialogue import Example
from dialogentail.errors import InputError

logger = logging.getLogger(__name__)

RATED_SETS = {
    "usr-personachat": chat.USR_PERSONACHAT,
    "usr-topicalchat": chat.USR_TOPICALCHAT,
    "fed-turn": chat.FED_TURN,
    "grade-convai2": chat.GRADE_CONVAI2,
    "grade-dailydialog": chat.GRADE_DAILYDIALOG,
    "grade-empathetic": chat.GRADE_EMPATHETIC,
    "zhao-dailydialog": chat.ZHAO_DAILYDIALOG,
    "zhao-personachat": chat.ZHAO_PERSONACHAT,
    "gupta-dailydialog": chat.GUPTA_DAILYDIALOG,
    "predictive-engage": chat.PREDICTIVE_ENGAGE,
    "decode": consistency.DECODE,
    "dnli": consistency.DNLI,
    "abc-eval": assistants.ABC_EVAL,
    "dbdc3-eval": assistants.DBDC3_EVAL,
    "crsarena": assistants.CRSARENA,
    "helpsteer": assistants.HELPSTEER,
    "mt-bench": preferences.MT_BENCH,
    "llmbar": preferences.LLMBAR,
    "fed-dialogue": chat.FED_DIALOGUE,
    "crsarena-dialogue": assistants.CRSARENA_DIALOGUE,
    "dbdc3-dev": assistants.DBDC3_DEV,
    "halie": assistants.HALIE,
    "oasst1": assistants.OASST1,
    "tulu": preferences.TULU,
    "tulu-pairs": preferences.TULU_PAIRS,
    "pandalm": preferences.PANDALM,
    "hh-helpful": preferences.HH_HELPFUL,
    "ieval": assistants.IEVAL,
    **grounding.SETS,
    "reddit": paper.REDDIT,
    "opensubtitles": paper.OPENSUBTITLES,
    "demo": paper.DEMO,
}

# Spelt out, because a group's mean is quoted and compared: a new set must not join one unnoticed.
REPORT_SETS = (
    "usr-personachat",
    "usr-topicalchat",
    "fed-turn",
    "grade-convai2",
    "grade-dailydialog",
    "grade-empathetic",
)
FIT_SETS = ("zhao-dailydialog", "zhao-personachat", "gupta-dailydialog", "predictive-engage")
TODAY_SETS = (
    "abc-eval",
    "dbdc3-eval",
    "crsarena",
    "helpsteer",
    "mt-bench",
    "llmbar",
    "fed-dialogue",
    "crsarena-dialogue",
)
TODAY_FIT_SETS = ("dbdc3-dev", "halie", "oasst1", "tulu", "tulu-pairs", "pandalm", "hh-helpful", "ieval")
GROUNDING_FIT_SETS = ("d2t-eval", "quintd", "qa-feedback", "begin", "faithdial-audit", "q2", "factcg")

GROUPS = {
    "report": REPORT_SETS,
    "fit": FIT_SETS,
    "today": TODAY_SETS,
    "today-fit": TODAY_FIT_SETS,
    "grounding-fit": GROUNDING_FIT_SETS,
}
"""The names that stand for several sets, in every command."""

ALL_REPORT_SETS = tuple(name for name, source in RATED_SETS.items() if source.use == "report")
"""Every set that nothing is trained, fitted or chosen on."""

PUBLISHED = {
    metric: dict(zip(REPORT_SETS, correlations, strict=True))
    for metric, correlations in {
        "DEB": (0.373, 0.116, 0.187, 0.504, 0.363, 0.395),
        "USL-H": (0.523, 0.340, 0.189, 0.457, 0.093, 0.235),
        "GRADE": (0.352, 0.217, 0.118, 0.571, 0.253, 0.297),
        "USR": (0.418, 0.423, 0.117, 0.500, 0.057, 0.255),
        "DynaEval": (0.171, -0.022, 0.323, 0.131, 0.120, 0.141),
    }.items()
}
"""Spearman correlations on the report sets, from the one harness of Yeh, Eskenazi and Mehri (2021)."""


def load_rated(name: str, aspect: str | None = None) -> RatedSet:
    """A named set, downloaded first if need be, with the ratings for `aspect`. Its rows are numbered from 0."""
    if name not in RATED_SETS:
        raise InputError(f"there is no rated set named {name!r}", remedy=f"Choose from {', '.join(RATED_SETS)}")
    source, rated = RATED_SETS[name], aspect_in_file(name, aspect)
    return _read(name, rated, [fetch(path, source.checks.get(path)) for path in source.files])


def set_of_copy(path: Path) -> str | None:
    """The set of whose file `path` is an exact copy, whatever it is called.

    Today's sets are known by name only: most of their files hold two sets, or are logs in a common layout.
    """
    if (file := identify(path)) == chat.GUPTA_CSV:
        return "gupta-dailydialog"
    by_name_only = (*TODAY_SETS, *TODAY_FIT_SETS)
    owners = [name for name, source in RATED_SETS.items() if file in source.files and name not in by_name_only]
    if owners and RATED_SETS[owners[0]].together:
        remedy = f"Name the set: {' or '.join(owners)}"
        raise InputError("this is one of several files of a set", remedy=remedy, path=path)
    return owners[0] if owners else None


def read_copy(name: str, path: Path, aspect: str | None = None) -> RatedSet:
    """The rows of a file that `set_of_copy` knows."""
    rated = aspect_in_file(name, aspect)
    if identify(path) == chat.GUPTA_CSV:
        return _rated_set(name, rated, chat.read_gupta_csv(path))
    return _read(name, rated, [path])


def aspect_name(aspect: str) -> str:
    """An aspect as users type it: ``maintains_context`` for USR's ``Maintains Context``."""
    return "_".join(aspect.lower().replace("-", " ").split())


def aspect_in_file(name: str, aspect: str | None) -> str:
    """The set's own name for `aspect`, by default for its rating. One that it does not rate is refused."""
    rated = {aspect_name(each): each for each in RATED_SETS[name].aspects}
    if aspect is None:
        return next(iter(rated.values()))
    if aspect_name(aspect) not in rated:
        raise InputError(f"{name} is not rated for {aspect!r}", remedy=f"Choose from {', '.join(rated)}")
    return rated[aspect_name(aspect)]


def _read(name: str, aspect: str, paths: Sequence[Path]) -> RatedSet:
    source = RATED_SETS[name]
    choice = {"aspect": aspect} if len(source.aspects) > 1 else {}
    parts = [paths] if source.together else [[path] for path in paths]
    return _rated_set(name, aspect, (row for files in parts for row in source.read(*files, **choice)))


def _rated_set(name: str, aspect: str, examples: Iterable[Example]) -> RatedSet:
    source = RATED_SETS[name]
    numbered = [replace(example, id=row) for row, example in enumerate(examples)]
    model_labelled = source.model_labelled or source.use == "demo"
    return RatedSet(name, numbered, source.aspects[aspect], model_labelled, source.kind, aspect_name(aspect))


def expand_set_names(names: Iterable[str]) -> list[str]:
    """`names` without repeats, and with each group replaced by its sets."""
    return list(dict.fromkeys(member for name in names for member in GROUPS.get(name, [name])))


def with_consistency_sets(names: Sequence[str], treatment: str) -> list[str]:
    """`expand_set_names`, and the consistency set that is held out with ``report`` or learned from with ``fit``.

    For the commands that make data ready for training, which reads those two sets as well.
    """
    chosen = expand_set_names(names)
    for group, companion in {"report": "decode", "fit": "dnli"}.items():
        if group in names and companion not in chosen:
            logger.info(
                "%s is %d sets; %s, rated for consistency, is %s too.", group, len(GROUPS[group]), companion, treatment
            )
            chosen.append(companion)
    return chosen
