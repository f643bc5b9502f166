"""A TAC topic file, with the news documents that it lists from AQUAINT and AQUAINT-2.

The first corpus is SGML and the second XML, with the same tags. A file holds up to a month of news and only a few of
its documents are wanted, so both are scanned for those and not parsed.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html.entities import html5
from pathlib import Path
from typing import Any, TypedDict
from xml.etree.ElementTree import Element

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, read_lines
from dialogentail.io.xml_files import element_error, read_xml, required_attribute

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


def _is_document_id(name: str) -> bool:
    return bool(_AQUAINT_ID.fullmatch(name) or _AQUAINT_2_ID.fullmatch(name))


def _read_documents(ids: Iterable[str], aquaint: StrPath | None, aquaint2: StrPath | None) -> dict[str, Document]:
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


_TOPIC_ID = re.compile(r"([A-Za-z]+[0-9]+)([A-Z])")


class Topic(TypedDict):
    id: str
    title: str | None
    category: str | None
    narrative: str | None
    docset: list[Document]


def read_topics(path: StrPath, *, aquaint: StrPath | None = None, aquaint2: StrPath | None = None) -> dict[str, Any]:
    """The attributes of the file's root, and under ``"topics"`` each `Topic` with the documents of its docsetA."""
    root = read_xml(path)
    elements = _topic_elements(root)
    listed = {name: _document_ids(element) for name, element in elements.items()}
    documents = _read_documents((name for names in listed.values() for name in names), aquaint, aquaint2)
    topics = [
        Topic(
            id=name,
            title=_text(element, "title"),
            category=element.get("category"),
            narrative=_text(element, "narrative"),
            docset=[documents[document] for document in listed[name]],
        )
        for name, element in elements.items()
    ]
    return {**root.attrib, "topics": topics}


def _topic_elements(root: Element) -> dict[str, Element]:
    elements: dict[str, Element] = {}
    for element in root.findall("topic"):
        name = required_attribute(element, "id").strip()
        if not _TOPIC_ID.fullmatch(name):
            raise element_error(element, f"{name!r} is not a TAC topic ID", "Write it like D0901A")
        if name in elements:
            raise element_error(element, f"a second topic has the ID {name}", "Give each its own ID")
        elements[name] = element
    if not elements:
        raise element_error(root, f"<{root.tag}> has no <topic>", "Check that this is a TAC topic file")
    return elements


def _document_ids(topic: Element) -> list[str]:
    if topic.find("docsetA") is None:
        raise element_error(topic, "the topic has no <docsetA>", "List its documents in one")
    names = []
    for element in topic.findall("docsetA/doc"):
        name = required_attribute(element, "id").strip()
        if not _is_document_id(name):
            remedy = "Write it like APW19990306.0412 or APW_ENG_20050203.0518"
            raise element_error(element, f"{name!r} is not the ID of an AQUAINT or AQUAINT-2 document", remedy)
        names.append(name)
    return names


def _text(topic: Element, tag: str) -> str | None:
    return " ".join(topic.findtext(tag, "").split()) or None
