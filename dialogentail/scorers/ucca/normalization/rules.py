"""The six rules that are applied to each unit."""

from dataclasses import replace

from dialogentail.scorers.ucca.graph import TERMINAL, Kind, Node, Passage
from dialogentail.scorers.ucca.normalization.coordination import split_coordinated_relation
from dialogentail.scorers.ucca.normalization.edits import attach_unless_cyclic, delete, move, replace_by_child

_OUTSIDE_SCENES = ("H", "U", "L", "G")
_NO_SCENE_OF_THEIR_OWN = ("H", "L", "F", "G", "U", "R", "N", "LR", "LA")


def apply_rules(passage: Passage, unit: Node) -> None:
    if unit.kind is not Kind.ORDINARY_UNIT:
        return
    _wrap_bare_scene(passage, unit)
    split_coordinated_relation(passage, unit)
    # Each of these says whether it deleted the unit. The remaining rules then apply to its parent.
    for flatten in (_flatten_center, _flatten_functions, _flatten_participant):
        parent = unit.parent
        if flatten(passage, unit):
            if parent is None:
                return
            unit = parent
    _lift_nested_scenes(passage, unit)


def _wrap_bare_scene(passage: Passage, unit: Node) -> None:
    """``[A] [P]`` at the top, or beside an H, becomes ``[H [A] [P]]``."""
    if unit.edges_with("P", "S", "A") and (unit.parent is None or unit.edges_with("H")):
        scene = passage.add_unit(unit, "H")
        for edge in [edge for edge in unit.edges if edge.labels[0] not in _OUTSIDE_SCENES]:
            move(edge, scene)


def _flatten_center(passage: Passage, unit: Node) -> bool:
    """``[A [F] [C [E] [C]]]`` becomes ``[A [F] [E] [C]]``, and ``[A [C x]]`` becomes ``[A x]``."""
    centers = unit.edges_with("C")
    if len(centers) != 1:
        return False
    if unit.parent and unit.first_label == "C" and len(unit.parent.edges_with("C")) == 1:
        for edge in [edge for edge in unit.incoming if edge.remote]:
            attach_unless_cyclic(replace(edge, child=centers[0].child))
        for edge in list(unit.edges):
            attach_unless_cyclic(replace(edge, source=unit.parent))
        delete(passage, unit)
        return True
    if len(unit.edges) == 1:
        replace_by_child(passage, unit, remote=centers[0].remote)
        return True
    return False


def _flatten_functions(passage: Passage, unit: Node) -> bool:
    """``[F [C x] [E y]]`` becomes ``[F x] [E y]``, and ``[D [F x]]`` becomes ``[D x]``."""
    if not unit.incoming:
        return False
    for function in [edge.child for edge in unit.edges_with("F")]:
        if any(not edge.has(TERMINAL) for edge in function.edges):
            for edge in list(function.edges):
                label = "F" if edge.labels[0] == "C" else edge.labels[0]
                attach_unless_cyclic(replace(edge, source=unit, labels=(label,)))
            delete(passage, function)
    if len(unit.edges) == 1 and unit.edges[0].has("F"):
        replace_by_child(passage, unit)
        return True
    return False


def _flatten_participant(passage: Passage, unit: Node) -> bool:
    """``[D [A x]]`` becomes ``[D x]``, and only scenes keep implicit participants."""
    if len(unit.edges) == 1 and unit.edges[0].has("A"):
        own_edge = unit.edges[0].child.parent_edge
        if own_edge and len(own_edge.labels) == 1:
            replace_by_child(passage, unit)
            return True
    if not unit.edges_with("P", "S"):
        for edge in unit.edges_with("A"):
            if edge.child.implicit:
                delete(passage, edge.child)
    return False


def _lift_nested_scenes(passage: Passage, unit: Node) -> None:
    """``[H [H] [L] [H]]`` becomes ``[H] [L] [H]``."""
    for scene in [edge.child for edge in unit.edges_with("H")]:
        if scene.edges and all(edge.has(*_NO_SCENE_OF_THEIR_OWN) for edge in scene.edges):
            for edge in list(scene.edges):
                move(edge, unit)
            delete(passage, scene)
