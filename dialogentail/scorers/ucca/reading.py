"""Read passages from standard XML, site XML, CoNLL and SDP files, and pair each with its reference."""

import logging
from collections.abc import Sequence
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, format_suffix
from dialogentail.io.xml_files import element_error, read_xml
from dialogentail.scorers.ucca.column_formats import read_conll, read_sdp
from dialogentail.scorers.ucca.graph import Passage, check_graph
from dialogentail.scorers.ucca.xml_formats import from_site_xml, from_standard_xml

logger = logging.getLogger(__name__)


def read_passages(path: StrPath) -> list[Passage]:
    """The passages of an ``.xml``, ``.conll`` or ``.sdp`` file, or of all such files in a folder."""
    source = Path(path).expanduser()
    if not source.exists():
        raise InputError("there is no such file or folder", remedy="Check the path", path=path)
    files = _passage_files(source) if source.is_dir() else [source]
    return [passage for file in files for passage in _read_file(file)]


def _passage_files(folder: Path) -> list[Path]:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    files = [entry for entry in entries if format_suffix(entry) in _READERS and not entry.is_dir()]
    if not files:
        raise InputError(f"holds no {_SUFFIXES} file", remedy="Name the folder that the passages are in", path=folder)
    if others := sorted(set(entries) - set(files)):
        logger.info("%s: skipped %d of %d entries, such as %s.", folder, len(others), len(entries), others[0].name)
    return files


def _read_file(path: Path) -> list[Passage]:
    if format_suffix(path) not in _READERS:
        remedy = "Give it the suffix of its format; save a pickled passage as XML"
        raise InputError(f"is not an {_SUFFIXES} file", remedy=remedy, path=path)
    passages = _READERS[format_suffix(path)](path)
    if not passages:
        raise InputError("holds no passage", remedy="Check that the parser finished writing it", path=path)
    name = path.name.partition(".")[0]
    for number, passage in enumerate(passages, start=1):
        passage.id = passage.id or (name if len(passages) == 1 else f"{name}:{number}")
        check_graph(passage)
    return passages


def _read_either_xml(path: Path) -> list[Passage]:
    root = read_xml(path)
    if root.find("layer") is not None:
        return [from_standard_xml(root, str(path))]
    if root.find("units") is not None:
        return [from_site_xml(root, str(path))]
    cause = f"<{root.tag}> holds neither <layer> (standard XML) nor <units> (site XML)"
    raise element_error(root, cause, "Check that this is a UCCA passage")


_READERS = {".xml": _read_either_xml, ".conll": read_conll, ".sdp": read_sdp}
_SUFFIXES = ".xml, .conll or .sdp"


def counterparts(passages: Sequence[Passage], refs: Sequence[Passage], *, by_id_only: bool) -> list[Passage]:
    """`passages` in the order of `refs`: by ID or, unless `by_id_only`, as they come if the two share no ID."""
    by_id, refs_by_id = _by_id(passages), _by_id(refs)
    if not by_id_only and len(passages) == len(refs) and by_id.keys().isdisjoint(refs_by_id):
        if len(refs) > 1:
            logger.info("%s and %s share no passage ID, so they are paired in order.", passages[0].path, refs[0].path)
        paired = list(passages)
    else:
        _require_all(refs_by_id, by_id, "of the reference has no counterpart")
        _require_all(by_id, refs_by_id, "is not in the reference")
        paired = [by_id[ref.id] for ref in refs]
    for passage, ref in zip(paired, refs, strict=True):
        _require_same_tokens(passage, ref)
    return paired


def _by_id(passages: Sequence[Passage]) -> dict[str, Passage]:
    by_id: dict[str, Passage] = {}
    for passage in passages:
        if passage.id in by_id:
            cause = f"passage {passage.id} was already read from {by_id[passage.id].path}"
            raise InputError(cause, remedy="Keep one, or give each its own ID", path=passage.path)
        by_id[passage.id] = passage
    return by_id


def _require_all(wanted: dict[str, Passage], found: dict[str, Passage], complaint: str) -> None:
    if missing := [passage for passage in wanted.values() if passage.id not in found]:
        cause = f"passage {missing[0].id} {complaint} (unpaired: {len(missing)} of {len(wanted)})"
        raise InputError(cause, remedy="Give both sides the same passage IDs", path=missing[0].path)


def _require_same_tokens(passage: Passage, ref: Passage) -> None:
    if odd := passage.tokens.keys() ^ ref.tokens.keys():
        cause = (
            f"passage {passage.id} has {len(passage.tokens)} tokens and its reference in {ref.path} "
            f"has {len(ref.tokens)}; only one of them has token 0.{min(odd)}"
        )
        raise InputError(cause, remedy="Parse the reference's own tokens", path=passage.path)
