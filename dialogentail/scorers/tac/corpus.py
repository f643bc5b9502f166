"""News documents from AQUAINT and AQUAINT-2.

The first is SGML and the second XML, with the same tags. A file holds up to a month of news and only a few of its
documents are wanted, so both are scanned for those and not parsed.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html.entities import html5
from pathlib import Path
from typing import TypedDict

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, read_lines

_AQUAINT_ID = re.compile(r"(APW|NYT|XIE)([0-9]{4})([0-9]{4})\.[0-9]+")
_AQUAINT_SUFFIXES = {"APW": "APW_ENG", "NYT": "NYT", "XIE": "XIN_ENG"}
_AQUAINT_2_ID = re.compile(r"([A-Z]{3}_ENG)_([0-9]{6})[0-9]{2}\.[0-9]+")

_DOCUMENT_START = re.compile(r"(?=<DOC[\s>])")
_DOCUMENT_ID = re.compile(r"""(?:<DOC\s[^<>]*?\bid\s*=\s*["']|<DOCNO>)\s*([\w.]+)""")
_PARAGRAPH_TAG = re.compile(r"</?P>")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_ENTITY = re.compile(r"&(#?\w{1,32};)")


class Document(TypedDict):
    id: str
    headline: str | None
    dateline: str | None
    paragraphs: list[str]
    contents: str  # the paragraphs, with a blank line between them


def is_document_id(name: str) -> bool:
    return bool(_AQUAINT_ID.fullmatch(name) or _AQUAINT_2_ID.fullmatch(name))


def read_documents(ids: Iterable[str], aquaint: StrPath | None, aquaint2: StrPath | None) -> dict[str, Document]:
    """The documents by ID. Each file is opened once, and read only as far as its last wanted document."""
    ids_by_file = defaultdict(set)
    for name in ids:
        ids_by_file[_locate(name, aquaint, aquaint2)].add(name)
    return {document["id"]: document for path, names in ids_by_file.items() for document in _find(path, names)}


def _locate(name: str, aquaint: StrPath | None, aquaint2: StrPath | None) -> Path:
    if match := _AQUAINT_ID.fullmatch(name):
        source, year, day = match.groups()
        root, flag, file = aquaint, "--aquaint", f"{source.lower()}/{year}/{year}{day}_{_AQUAINT_SUFFIXES[source]}"
    else:
        root, flag, file = aquaint2, "--aquaint2", _AQUAINT_2_ID.sub(r"data/\1/\1_\2.xml", name).lower()
    if root is None:
        raise InputError(f"document {name} is in a corpus that was not given", remedy=f"Name its folder with {flag}")
    for path in (Path(root, file).expanduser(), Path(root, f"{file}.gz").expanduser()):
        if path.is_file():
            return path
    remedy = f"Give {flag} the folder that holds {file.partition('/')[0]}/"
    raise InputError(f"is missing, and should hold document {name}", remedy=remedy, path=Path(root, file))


def _find(path: Path, names: set[str]) -> Iterator[Document]:
    missing = set(names)
    for line, markup in _split_documents(path):
        if (match := _DOCUMENT_ID.search(markup)) and match[1] in missing:
            if "</DOC>" not in markup or "</TEXT>" not in markup:
                cause = f"document {match[1]} has no </TEXT> or no </DOC>"
                raise InputError(cause, remedy="Get a whole copy", path=path, line=line)
            yield _document(match[1], markup)
            missing.remove(match[1])
            if not missing:
                return
    raise InputError(f"holds no document {', '.join(sorted(missing))}", remedy="Check the topic file", path=path)


def _split_documents(path: Path) -> Iterator[tuple[int, str]]:
    """The line that each document starts on, and its markup."""
    start, pieces = 1, []
    for number, line in read_lines(path):
        if "<!ENTITY" in line:
            cause = "the file declares an entity, and entities are never expanded"
            raise InputError(cause, remedy="Write its text in place", path=path, line=number)
        rest, *openings = _DOCUMENT_START.split(line + "\n") if "<DOC" in line else [line + "\n"]
        pieces.append(rest)
        for opening in openings:
            yield start, "".join(pieces)
            start, pieces = number, [opening]
    yield start, "".join(pieces)


def _document(name: str, markup: str) -> Document:
    text = _inside("TEXT", markup)
    pieces = _PARAGRAPH_TAG.split(text) if "<P>" in text else text.split("\n\t")
    paragraphs = [paragraph for paragraph in map(_plain, pieces) if paragraph]
    return Document(
        id=name,
        headline=_plain(_inside("HEADLINE", markup)) or None,
        dateline=_plain(_inside("DATELINE", markup)) or None,
        paragraphs=paragraphs,
        contents="\n\n".join(paragraphs),
    )


def _inside(tag: str, markup: str) -> str:
    return markup.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _plain(markup: str) -> str:
    return " ".join(_ENTITY.sub(_character, _TAG.sub(" ", markup)).split())


def _character(entity: re.Match[str]) -> str:
    """Entities that stand for no character, such as ``&UR;``, are a wire service's typesetting codes."""
    return html.unescape(entity[0]) if entity[1] in html5 or entity[1].startswith("#") else " "
