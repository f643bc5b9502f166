"""Read passages from standard XML, site XML, CoNLL and SDP files."""

import logging
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, format_suffix
from dialogentail.formats.xml_files import element_error, read_xml
from dialogentail.scorers.ucca.formats.checks import check_graph
from dialogentail.scorers.ucca.formats.columns import read_conll, read_sdp
from dialogentail.scorers.ucca.formats.site_xml import from_site_xml
from dialogentail.scorers.ucca.formats.standard_xml import from_standard_xml
from dialogentail.scorers.ucca.graph import Passage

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
