"""A TAC topic file, with the documents that it lists."""

from typing import Any, TypedDict
from xml.etree.ElementTree import Element

from dialogentail.formats.files import StrPath
from dialogentail.formats.xml_files import element_error, read_xml, required_attribute
from dialogentail.scorers.tac.corpus import Document, is_document_id, read_documents
from dialogentail.scorers.tac.naming import TOPIC_ID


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
    documents = read_documents((name for names in listed.values() for name in names), aquaint, aquaint2)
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
        if not TOPIC_ID.fullmatch(name):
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
        if not is_document_id(name):
            remedy = "Write it like APW19990306.0412 or APW_ENG_20050203.0518"
            raise element_error(element, f"{name!r} is not the ID of an AQUAINT or AQUAINT-2 document", remedy)
        names.append(name)
    return names


def _text(topic: Element, tag: str) -> str | None:
    return " ".join(topic.findtext(tag, "").split()) or None
