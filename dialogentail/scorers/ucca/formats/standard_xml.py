"""The XML of the published corpora: a layer of tokens and a layer of units."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from dialogentail.formats.xml_files import element_error, required_attribute
from dialogentail.scorers.ucca.formats.xml_flags import flag
from dialogentail.scorers.ucca.graph import TOKEN_KINDS, UNIT_KINDS, Edge, Kind, Node, Passage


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
