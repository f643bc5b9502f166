"""The two XML forms of a passage.

The published corpora have a layer of tokens and a layer of units. The annotation site has nested units, with
discontiguous ones in pieces.
"""

import html
import logging
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from dialogentail.io.xml_files import element_error, required_attribute
from dialogentail.scorers.ucca.graph import TERMINAL, TOKEN_KINDS, UNIT_KINDS, Edge, Kind, Node, Passage

logger = logging.getLogger(__name__)


def from_standard_xml(root: Element, path: str) -> Passage:
    tokens = _layer(root, 0, TOKEN_KINDS)
    units = _layer(root, 1, UNIT_KINDS)
    nodes = {element.attrib["ID"]: node for node, element in (tokens | units).items()}
    if "1.1" not in nodes:
        raise element_error(root, "there is no root unit", 'Give the top unit ID="1.1"')
    for unit, element in units.items():
        for edge in element.iterfind("edge"):
            _edge(edge, unit, nodes).attach()
    passage = Passage(root.get("passageID", "").strip(), path)
    passage.root = nodes["1.1"]
    passage.tokens = {token.number: token for token in tokens}
    passage.units = {unit.number: unit for unit in units}
    return passage


def _layer(root: Element, layer: int, kinds: Sequence[Kind]) -> dict[Node, Element]:
    """The nodes of a layer, in the order of their IDs."""
    if root.find(f"layer[@layerID='{layer}']") is None:
        cause = f'there is no <layer layerID="{layer}">'
        raise element_error(root, cause, "A parsed passage has its tokens in layer 0 and its units in layer 1")
    elements: dict[int, Element] = {}
    for element in root.iterfind(f"layer[@layerID='{layer}']/node"):
        node_id = required_attribute(element, "ID")
        if not (match := re.fullmatch(rf"{layer}\.([1-9][0-9]{{0,8}})", node_id)):
            raise element_error(element, f"a node of layer {layer} has ID {node_id!r}", f"Write {layer}.1, {layer}.2…")
        if elements.setdefault(int(match[1]), element) is not element:
            raise element_error(element, f"a second node has ID {node_id}", "Give each node its own ID")
    return {_node(element, number, kinds): element for number, element in sorted(elements.items())}


def _node(element: Element, number: int, kinds: Sequence[Kind]) -> Node:
    kind = required_attribute(element, "type")
    if kind not in kinds:
        raise element_error(element, f"node {element.get('ID')} has type {kind!r}", f"Write {' or '.join(kinds)}")
    attributes = element.find("attributes")
    text = "" if attributes is None else attributes.get("text", "")
    return Node(Kind(kind), number, text, implicit=flag(attributes, "implicit"))


def _edge(element: Element, source: Node, nodes: dict[str, Node]) -> Edge:
    child_id = required_attribute(element, "toID")
    if child_id not in nodes:
        raise element_error(element, f"an edge leads to {child_id!r}, which is no node's ID", "Correct its toID")
    labels = [required_attribute(category, "tag") for category in element.iterfind("category")]
    attributes = element.find("attributes")
    return Edge(
        source,
        nodes[child_id],
        tuple(label.strip() for label in labels or [required_attribute(element, "type")]),
        remote=flag(attributes, "remote"),
        coordinated=flag(attributes, "Coordinated_Main_Rel."),
    )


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


def flag(element: Element | None, name: str) -> bool:
    """Whether the attribute is there and true."""
    if element is None:
        return False
    value = element.get(name, "false").strip().lower()
    if value not in ("true", "false"):
        raise element_error(element, f"{name} is {element.get(name)!r}", "Write True or False")
    return value == "true"
