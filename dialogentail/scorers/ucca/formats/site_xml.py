"""The XML of the annotation site: nested units, with discontiguous ones in pieces."""

import html
import logging
from xml.etree.ElementTree import Element

from dialogentail.formats.xml_files import element_error, required_attribute
from dialogentail.scorers.ucca.formats.xml_flags import flag
from dialogentail.scorers.ucca.graph import TERMINAL, Edge, Kind, Node, Passage

logger = logging.getLogger(__name__)

_LABELS = {
    "Parallel Scene": "H",
    "Linked U": "H",
    "Participant": "A",
    "Process": "P",
    "State": "S",
    "aDverbial": "D",
    "Ground": "G",
    "Center": "C",
    "Elaborator": "E",
    "Function": "F",
    "Connector": "N",
    "Relator": "R",
    "Role Marker": "R",
    "Time": "T",
    "Quantifier": "Q",
    "Linker": "L",
}


def from_site_xml(root: Element, path: str) -> Passage:
    passage = Passage(root.findall("units")[0].get("passageID", "").strip(), path)
    builder = _Builder(passage, {required_attribute(group, "id"): group for group in root.iterfind("unitGroups/unit")})
    for paragraph in root.iterfind("units/unit/unit"):
        if paragraph.find("word") is not None:
            raise element_error(paragraph, "a token stands where a paragraph should", "Put it in a paragraph <unit>")
        builder.add_children(paragraph, passage.root)
    builder.finish()
    return passage


class _Builder:
    def __init__(self, passage: Passage, groups: dict[str, Element]) -> None:
        self._passage = passage
        self._groups = groups
        self._group_units: dict[Element, Node] = {}
        self._units_by_id: dict[str | None, Node] = {}
        self._references: list[tuple[Element, Node]] = []  # they may point forwards, so they wait for `finish`

    def add_children(self, element: Element, parent: Node) -> None:
        for child in element:
            if child.tag == "unit":
                self._add_unit(child, parent)
            elif child.tag == "implicitUnit":
                self._new_unit(child, parent).implicit = True
            elif child.tag in ("remoteUnit", "linkage"):
                self._references.append((child, parent))

    def finish(self) -> None:
        for group, unit in list(self._group_units.items()):
            self.add_children(group, unit)
        for element, parent in self._references:
            if element.tag == "linkage":
                self._add_linkage(element, parent)
            elif target := self._referenced(required_attribute(element, "id")):
                Edge(parent, target, _labels(element), remote=True).attach()

    def _add_unit(self, element: Element, parent: Node) -> None:
        if element.find("word") is not None:
            self._add_token(element, parent)
        elif "unitGroupID" in element.attrib:
            self.add_children(element, self._whole_unit(element, parent))
        else:
            self.add_children(element, self._new_unit(element, parent))

    def _add_token(self, element: Element, parent: Node) -> None:
        if len(element.findall("word")) > 1:
            raise element_error(element, "a <unit> holds several <word> elements", "Put each in a <unit> of its own")
        text = html.unescape(element.findtext("word", "").strip())  # the site escapes it twice
        if element.get("type") == Kind.PUNCTUATION:
            self._passage.add_punctuation(parent, self._passage.add_token(Kind.PUNCTUATION, text))
        else:
            Edge(parent, self._passage.add_token(Kind.WORD, text), (TERMINAL,)).attach()

    def _whole_unit(self, piece: Element, parent: Node) -> Node:
        group = self._groups.get(group_id := piece.attrib["unitGroupID"])
        if group is None:
            raise element_error(piece, f"<unitGroups> has no unit with id {group_id!r}", "Correct the unitGroupID")
        if group not in self._group_units:
            self._group_units[group] = self._new_unit(group, parent)
        return self._group_units[group]

    def _new_unit(self, element: Element, parent: Node) -> Node:
        unit = self._passage.add_unit(parent, *_labels(element), coordinated=flag(element, "cmr"))
        self._units_by_id[element.get("id")] = unit
        return unit

    def _add_linkage(self, element: Element, linker: Node) -> None:
        linkage = self._passage.new_unit(Kind.LINKAGE)
        Edge(linkage, linker, ("LR",)).attach()
        for unit_id in required_attribute(element, "args").split(","):
            if scene := self._referenced(unit_id.strip()):
                Edge(linkage, scene, ("LA",)).attach()

    def _referenced(self, unit_id: str) -> Node | None:
        if unit_id not in self._units_by_id:
            logger.warning("%s: no unit has id %r, so the edge to it is skipped.", self._passage.path, unit_id)
        return self._units_by_id.get(unit_id)


def _labels(element: Element) -> tuple[str, ...]:
    names = [name.strip() for name in required_attribute(element, "type").split("|")]
    for name in names:
        if name not in _LABELS:
            raise element_error(element, f"{name!r} is not a type of unit", f"Use one of: {', '.join(_LABELS)}")
    return tuple(_LABELS[name] for name in names)
