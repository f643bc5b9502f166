"""The XML file that lists each topic's summaries and references."""

from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dialogentail.io.files import StrPath
from dialogentail.io.xml_files import element_error, read_xml, required_attribute


@dataclass(frozen=True)
class Topic:
    """An ``EVAL``. Peers are the systems' summaries and models the references, each a file name by its ID."""

    id: str
    peer_root: str
    model_root: str
    peers: dict[str, str]
    models: dict[str, str]


def read_config(path: StrPath) -> list[Topic]:
    return [_topic(name, element) for name, element in _by_id(read_xml(path), "EVAL").items()]


def format_config(topics: Iterable[Topic]) -> str:
    root = Element("ROUGE_EVAL", version="1.5.5")
    for topic in topics:
        element = SubElement(root, "EVAL", ID=topic.id)
        SubElement(element, "PEER-ROOT").text = topic.peer_root
        SubElement(element, "MODEL-ROOT").text = topic.model_root
        SubElement(element, "INPUT-FORMAT", TYPE="SPL")
        for group, tag, files in (("PEERS", "P", topic.peers), ("MODELS", "M", topic.models)):
            listing = SubElement(element, group)
            for name, file in files.items():
                SubElement(listing, tag, ID=name).text = file
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _topic(name: str, element: Element) -> Topic:
    input_format = _only(element, "INPUT-FORMAT")
    if (kind := required_attribute(input_format, "TYPE")).upper() != "SPL":
        remedy = 'Save the summaries with one sentence a line, and write TYPE="SPL"'
        raise element_error(input_format, f"the input format {kind!r} is not supported", remedy)
    peers = _only(element, "PEERS")
    return Topic(
        name,
        peer_root=_text(_only(element, "PEER-ROOT")),
        model_root=_text(_only(element, "MODEL-ROOT")),
        peers=_files(peers, "P") if len(peers) else {},
        models=_files(_only(element, "MODELS"), "M"),
    )


def _files(parent: Element, tag: str) -> dict[str, str]:
    return {name: _text(element) for name, element in _by_id(parent, tag).items()}


def _by_id(parent: Element, tag: str) -> dict[str, Element]:
    elements: dict[str, Element] = {}
    for element in _children(parent, tag):
        name = required_attribute(element, "ID")
        if name in elements:
            raise element_error(element, f"a second <{tag}> has the ID {name!r}", "Give each its own ID")
        elements[name] = element
    return elements


def _only(parent: Element, tag: str) -> Element:
    first, *others = _children(parent, tag)
    if others:
        raise element_error(others[0], f"<{parent.tag}> has a second <{tag}>", "Keep one")
    return first


def _children(parent: Element, tag: str) -> list[Element]:
    children = [child for child in parent if child.tag.upper() == tag]
    if not children:
        raise element_error(parent, f"<{parent.tag}> has no <{tag}>", "A ROUGE config needs one there")
    return children


def _text(element: Element) -> str:
    if not (text := (element.text or "").strip()):
        raise element_error(element, f"<{element.tag}> is empty", "Write a path in it")
    return text
