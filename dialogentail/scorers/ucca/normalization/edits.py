"""The edits that the rules are made of."""

from dataclasses import replace

from dialogentail.scorers.ucca.graph import Edge, Node, Passage


def attach_unless_cyclic(edge: Edge) -> None:
    if edge.child not in edge.source.upward():
        edge.attach()


def move(edge: Edge, source: Node) -> None:
    attach_unless_cyclic(replace(edge, source=source))
    edge.detach()


def delete(passage: Passage, unit: Node) -> None:
    """Remove a unit with its edges, and then each unit above it that this leaves childless."""
    while True:
        parent = unit.parent
        for edge in {*unit.edges, *unit.incoming}:
            edge.detach()
        # The root stays, for punctuation and functions to hang on. A unit can have gone already, and its number
        # to a new one.
        if unit is not passage.root and passage.units.get(unit.number) is unit:
            del passage.units[unit.number]
        if parent is None or parent.edges or parent.implicit or parent.parent is None:
            return
        unit = parent


def replace_by_child(passage: Passage, unit: Node, *, remote: bool = False) -> None:
    """Put a unit's only child in its place."""
    [only] = unit.edges
    for edge in list(unit.incoming):
        attach_unless_cyclic(replace(edge, child=only.child, remote=edge.remote or remote))
    delete(passage, unit)
