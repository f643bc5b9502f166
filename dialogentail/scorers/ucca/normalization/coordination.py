"""Turn "Mia sang and danced", one scene with a coordinated main relation, into a scene for each relation."""

from dataclasses import replace

from dialogentail.scorers.ucca.graph import TERMINAL, Edge, Node, Passage
from dialogentail.scorers.ucca.normalization.edits import attach_unless_cyclic, delete, move

_NEVER_REMOTE = ("F", "H", "L", "LR", "N", "U", TERMINAL)
_BETWEEN_SCENES = {"H", "L", "F", "G", "U", "R", "N"}


def split_coordinated_relation(passage: Passage, unit: Node) -> None:
    coordinated = next((edge for edge in unit.edges if edge.coordinated and edge.child.edges_with("C")), None)
    if coordinated is None or coordinated.child is unit:
        return
    relation = coordinated.child
    centers = relation.edges_with("C")
    shared = [edge for edge in unit.edges if edge.child is not relation]
    host = unit.parent if unit.parent and unit.first_label == "H" else unit

    scenes = [passage.add_unit(host, "H") for _ in centers]
    for scene, center in zip(scenes, centers, strict=True):
        attach_unless_cyclic(replace(center, source=scene, labels=coordinated.labels))
    for edge in shared:
        _share(edge, host, scenes)
    for edge in [edge for edge in relation.edges if edge not in centers]:
        if _BETWEEN_SCENES.issuperset(edge.labels):
            labels = tuple("L" if label == "N" else label for label in edge.labels)
            attach_unless_cyclic(replace(edge, source=host, labels=labels))
        else:
            move(edge, scenes[0])
    for edge in [edge for edge in relation.incoming if edge.remote]:
        attach_unless_cyclic(replace(edge, child=centers[0].child, coordinated=False))

    delete(passage, relation)
    if host is not unit:
        delete(passage, unit)


def _share(edge: Edge, host: Node, scenes: list[Node]) -> None:
    if edge.has("R"):
        move(edge, host)
        return
    move(edge, scenes[0])
    if not edge.has(*_NEVER_REMOTE):
        for scene in scenes[1:]:
            attach_unless_cyclic(replace(edge, source=scene, remote=True, coordinated=False))
