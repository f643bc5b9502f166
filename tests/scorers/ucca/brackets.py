"""Small passages for tests, written in brackets."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dialogentail.scorers.ucca.graph import Kind


def standard_xml(brackets, passage_id="1"):
    """``[H [A=m Mia] [P|D sang]] .``: `=m` names a unit, `*A=m` is remote, `~A` implicit, `[P+` coordinated."""
    root = Element("root", passageID=passage_id)
    tokens, units = (SubElement(root, "layer", layerID=layer) for layer in "01")
    named, remotes = {}, []

    def node(layer, kind, **attributes):
        element = SubElement(layer, "node", ID=f"{layer.get('layerID')}.{len(layer) + 1}", type=kind)
        SubElement(element, "attributes", attributes)
        return element

    def link(source, child, labels, **attributes):
        edge = SubElement(source, "edge", toID=child.get("ID"), type=labels.split("|")[0])
        SubElement(edge, "attributes", attributes)
        for label in labels.split("|"):
            SubElement(edge, "category", tag=label)
        return child

    path = [node(units, "FN")]
    for item in re.findall(r"\]|[^\s\]]+", brackets):
        labels, _, name = item[1:].partition("=")
        if item == "]":
            path.pop()
        elif item[0] == "[":
            attributes = {"Coordinated_Main_Rel.": "True"} if labels.endswith("+") else {}
            named[name] = link(path[-1], node(units, "FN"), labels.rstrip("+"), **attributes)
            path.append(named[name])
        elif item[0] == "*":
            remotes.append((path[-1], name, labels))
        elif item[0] == "~":
            link(path[-1], node(units, "FN", implicit="True"), labels)
        elif item[0].isalnum():
            link(path[-1], node(tokens, "Word", text=item), "Terminal")
        else:
            link(link(path[-1], node(units, "PNCT"), "U"), node(tokens, "Punctuation", text=item), "Terminal")
    for source, name, labels in remotes:
        link(source, named[name], labels, remote="True")
    indent(root)
    return tostring(root, encoding="unicode")


def to_brackets(unit):
    """The children of a unit in the order of the text; a remote edge shows its child's words, as in ``*A(Mia)``."""
    if unit.is_token:
        return unit.text
    edges = sorted(unit.edges, key=lambda edge: (not edge.remote, sorted(edge.child.token_positions()), edge.labels))
    return " ".join(map(_bracketed, edges))


def _bracketed(edge):
    labels, inside = "|".join(edge.labels), to_brackets(edge.child)
    if edge.remote:
        return f"*{labels}({inside})"
    if edge.child.implicit:
        return f"~{labels}"
    return f"[{labels} {inside}]" if edge.child.kind is Kind.ORDINARY_UNIT else inside
