"""The named sets of rated responses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.datasets.rated.decode import read_decode
from dialogentail.datasets.rated.demo import load_demo
from dialogentail.datasets.rated.dnli import read_dnli_candidates
from dialogentail.datasets.rated.dstc10 import read_dstc10
from dialogentail.datasets.rated.fed import read_fed
from dialogentail.datasets.rated.grade import read_grade
from dialogentail.datasets.rated.gupta import read_gupta
from dialogentail.datasets.rated.paper import load_paper_set, paper_files
from dialogentail.datasets.rated.predictive_engage import read_predictive_engage
from dialogentail.datasets.rated.usr import read_usr
from dialogentail.dialogue import Example
from dialogentail.errors import InputError

Scale = tuple[float, float]


@dataclass(frozen=True, slots=True)
class RatedSet:
    """Examples and what is known of their ratings. `scale` is None for a user's file, which does not state one.

    The ratings of a `binary` set are 1 for consistent and 0 for a contradiction.
    """

    name: str
    examples: list[Example]
    scale: Scale | None = None
    model_labelled: bool = False
    binary: bool = False


@dataclass(frozen=True, slots=True)
class RatedSource:
    """Where a named set lives and how to read it. Report sets are never trained, fitted or chosen on."""

    use: Literal["report", "fit", "paper", "demo"]
    credit: str
    scale: Scale
    files: tuple[str, ...]
    load: Callable[[], Iterable[Example]]
    read: Callable[[Path], Iterable[Example]] | None = None  # where each of the files can be read alone

    @property
    def binary(self) -> bool:
        return self.scale == (0, 1)


def _source(
    use: Literal["report", "fit"], credit: str, scale: Scale, prefix: str, read: Callable[[Path], Iterable[Example]]
) -> RatedSource:
    paths = files_under(prefix)
    return RatedSource(use, credit, scale, paths, lambda: [row for path in paths for row in read(fetch(path))], read)


def _grade(corpus: str) -> RatedSource:
    judgments, references = "rated/grade/human_judgement.json", files_under(f"rated/grade/eval_data/{corpus}/")

    def load() -> Iterable[Example]:
        return read_grade(
            fetch(judgments), corpus, {PurePosixPath(path).parent.name: fetch(path) for path in references}
        )

    return RatedSource("report", "Huang et al. 2020", (1, 5), (judgments, *references), load)


def _paper(corpus: str) -> RatedSource:
    return RatedSource("paper", "Dziri et al. 2019", (0, 3), paper_files(corpus), partial(load_paper_set, corpus))


_USR, _ZHAO, _GUPTA = "Mehri and Eskenazi 2020", "Zhao, Lala and Kawahara 2020", "Gupta et al. 2019"
_read_zhao, _read_gupta = partial(read_dstc10, quality="appropriateness"), partial(read_dstc10, quality="overall")

RATED_SETS = {
    "usr-personachat": _source("report", _USR, (1, 5), "rated/usr/pc_", read_usr),
    "usr-topicalchat": _source("report", _USR, (1, 5), "rated/usr/tc_", read_usr),
    "fed-turn": _source("report", _USR, (0, 4), "rated/fed/", read_fed),
    "grade-convai2": _grade("convai2"),
    "grade-dailydialog": _grade("dailydialog"),
    "grade-empathetic": _grade("empatheticdialogues"),
    "zhao-dailydialog": _source("fit", _ZHAO, (1, 5), "rated/dstc10/dailydialog-zhao", _read_zhao),
    "zhao-personachat": _source("fit", _ZHAO, (1, 5), "rated/dstc10/persona-zhao", _read_zhao),
    "gupta-dailydialog": _source("fit", _GUPTA, (1, 5), "rated/dstc10/dailydialog-gupta", _read_gupta),
    "predictive-engage": _source("fit", "Ghazarian et al. 2020", (1, 5), "rated/predictive-", read_predictive_engage),
    "decode": _source("report", "Nie et al. 2021", (0, 1), "consistency/decode/", read_decode),
    "dnli": _source("fit", "Welleck et al. 2019", (0, 1), "consistency/dnli/", read_dnli_candidates),
    "reddit": _paper("reddit"),
    "opensubtitles": _paper("opensubtitles"),
    "demo": RatedSource("demo", "model-written and model-labelled", (0, 3), (), load_demo),
}

# The sets rated for coherence; decode and dnli are rated for consistency, and are asked for by name.
REPORT_SETS = tuple(name for name, source in RATED_SETS.items() if source.use == "report" and not source.binary)
FIT_SETS = tuple(name for name, source in RATED_SETS.items() if source.use == "fit" and not source.binary)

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


def load_rated(name: str) -> RatedSet:
    """A named set, downloaded first if need be. Its rows are numbered from 0."""
    if name not in RATED_SETS:
        raise InputError(f"there is no rated set named {name!r}", remedy=f"Choose from {', '.join(RATED_SETS)}")
    return _rated_set(name, RATED_SETS[name].load())


def read_published(relative_path: str, copy: Path) -> RatedSet | None:
    """The rows in `copy`, a copy of a file of the manifest, or None if that file belongs to no rated set."""
    if relative_path.startswith("rated/gupta/"):
        return _rated_set("gupta-dailydialog", read_gupta(copy))
    owners = [name for name, source in RATED_SETS.items() if relative_path in source.files]
    if not owners:
        return None
    if read := RATED_SETS[owners[0]].read:
        return _rated_set(owners[0], read(copy))
    raise InputError("this is one of several files of a set", remedy=f"Name the set: {' or '.join(owners)}", path=copy)


def _rated_set(name: str, examples: Iterable[Example]) -> RatedSet:
    source = RATED_SETS[name]
    numbered = [replace(example, id=row) for row, example in enumerate(examples)]
    return RatedSet(name, numbered, source.scale, model_labelled=source.use == "demo", binary=source.binary)


def expand_set_names(names: Iterable[str]) -> list[str]:
    """`names` without repeats, with ``report`` and ``fit`` replaced by every set of that kind."""
    kinds = {use: [name for name, source in RATED_SETS.items() if source.use == use] for use in ("report", "fit")}
    return list(dict.fromkeys(member for name in names for member in kinds.get(name, [name])))
