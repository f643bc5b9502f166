"""Everything that can be downloaded, by the name that users type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from dialogentail.datasets import published
from dialogentail.datasets.corpora import ALL_CORPORA, DAILYDIALOG_PP_FILES, load_corpus, load_dailydialog_pp
from dialogentail.datasets.download import data_dir, fetch
from dialogentail.datasets.manifest import MANIFEST
from dialogentail.datasets.rated import GROUPS, RATED_SETS, load_rated, with_consistency_sets
from dialogentail.errors import InputError

_TAXINLI = "nli/taxinli10k.tsv"
_GLOVE_SUBSET = "vectors/glove.6B.50d-subset.txt"


@dataclass(frozen=True, slots=True)
class Entry:
    """`stand_ins` are files of which any one does the work of all `files`."""

    kind: str
    credit: str
    files: tuple[str, ...]
    download: Callable[[], object]
    stand_ins: tuple[str, ...] = ()

    @property
    def size(self) -> int | None:
        """In bytes, where every file's is known."""
        sizes = [MANIFEST[path].size for path in self.files]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def is_present(self) -> bool:
        folder = data_dir()
        return any((folder / path).exists() for path in self.stand_ins) or all(
            (folder / path).exists() for path in self.files
        )


CATALOG = {
    **{name: Entry(item.use, item.credit, item.files, partial(load_rated, name)) for name, item in RATED_SETS.items()},
    **{
        name: Entry("corpus", item.credit, item.files, partial(load_corpus, name)) for name, item in ALL_CORPORA.items()
    },
    "dailydialog-pp": Entry("corpus", "Sai et al. 2020", DAILYDIALOG_PP_FILES, load_dailydialog_pp),
    "taxinli": Entry("pairs", "Williams et al. 2018, Joshi et al. 2020", (_TAXINLI,), partial(fetch, _TAXINLI)),
    "inferconvai": Entry(
        "pairs",
        "Dziri et al. 2019",
        tuple(published.INFERCONVAI.values()),
        lambda: [published.inferconvai(split) for split in published.INFERCONVAI],
        published.INFERCONVAI_ARCHIVES,
    ),
    "glove": Entry(
        "embedding",
        "Pennington et al. 2014",
        (published.GLOVE_ZIP,),
        partial(published.vectors_file, "glove"),
        (published.GLOVE,),
    ),
    "glove-subset": Entry("embedding", "Pennington et al. 2014", (_GLOVE_SUBSET,), partial(fetch, _GLOVE_SUBSET)),
    "word2vec": Entry(
        "embedding", "Mikolov et al. 2013", (published.WORD2VEC,), partial(published.vectors_file, "word2vec")
    ),
    "elmo": Entry(
        "embedding", "Peters et al. 2018", (published.ELMO_OPTIONS, published.ELMO_WEIGHTS), published.elmo_folder
    ),
}


def select(names: Sequence[str]) -> dict[str, Entry]:
    """The entries that `names` mean, be they names of entries or of groups of rated sets."""
    chosen = with_consistency_sets(names, "fetched")
    for name in chosen:
        if name not in CATALOG:
            raise InputError(f"there is no data named {name!r}", remedy=f"Choose from {', '.join([*GROUPS, *CATALOG])}")
    return {name: CATALOG[name] for name in chosen}
