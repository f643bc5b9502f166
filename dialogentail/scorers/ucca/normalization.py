"""Rewrite two parses so that equivalent annotations of a text score as equal."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace

from dialogentail.scorers.ucca.graph import TERMINAL, Edge, Kind, Node, Passage, Positions


def normalized(guessed: Passage, ref: Passage) -> tuple[Passage, Passage]:
    """Normalized copies of both. The last step compares them, so what becomes of `ref` depends on the guess."""
    guessed, ref = guessed.copy(), ref.copy()
    for passage in (guessed, ref):
        _rehang_punctuation(passage)
        for unit in _walk(passage):
            _apply_rules(passage, unit)
        _rehang_punctuation(passage)
    _move_common_functions(guessed, ref)
    return guessed, ref


def _walk(passage: Passage) -> Iterator[Node]:
    """Each unit once, depth first, while the caller rewrites the graph. Edges that close a cycle are removed."""
    visited: set[Node] = set()
    for top in [unit for _, unit in sorted(passage.units.items()) if not unit.incoming]:
        path = [top]
        while path:
            if path[-1] not in visited:
                visited.add(path[-1])
                yield path[-1]
            if child := _next_child(path, visited):
                path.append(child)
            else:
                path.pop()


def _next_child(path: list[Node], visited: set[Node]) -> Node | None:
    on_path = set(path)
    for edge in list(path[-1].edges):
        if edge.child in on_path:
            edge.detach()
        elif edge.child not in visited and not edge.child.is_token:
            return edge.child
    return None


def _move_common_functions(guessed: Passage, ref: Passage) -> None:
    """Where both agree that words are a Function, where they hang it is not held against the guess."""
    guessed_edges, ref_edges = _function_edges(guessed), _function_edges(ref)
    for words in guessed_edges.keys() & ref_edges.keys():
        for passage, edge in ((guessed, guessed_edges[words]), (ref, ref_edges[words])):
            edge.detach()
            Edge(passage.root, edge.child, ("F",)).attach()


def _function_edges(passage: Passage) -> dict[Positions, Edge]:
    edges = (unit.parent_edge for _, unit in sorted(passage.units.items()) if unit.kind is Kind.ORDINARY_UNIT)
    return {edge.child.word_positions(): edge for edge in edges if edge and edge.labels[0] == "F"}


_OUTSIDE_SCENES = ("H", "U", "L", "G")
_NO_SCENE_OF_THEIR_OWN = ("H", "L", "F", "G", "U", "R", "N", "LR", "LA")


def _apply_rules(passage: Passage, unit: Node) -> None:
    """The six rules, on one unit."""
    if unit.kind is not Kind.ORDINARY_UNIT:
        return
    _wrap_bare_scene(passage, unit)
    _split_coordinated_relation(passage, unit)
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
            _move(edge, scene)


def _flatten_center(passage: Passage, unit: Node) -> bool:
    """``[A [F] [C [E] [C]]]`` becomes ``[A [F] [E] [C]]``, and ``[A [C x]]`` becomes ``[A x]``."""
    centers = unit.edges_with("C")
    if len(centers) != 1:
        return False
    if unit.parent and unit.first_label == "C" and len(unit.parent.edges_with("C")) == 1:
        for edge in [edge for edge in unit.incoming if edge.remote]:
            _attach_unless_cyclic(replace(edge, child=centers[0].child))
        for edge in list(unit.edges):
            _attach_unless_cyclic(replace(edge, source=unit.parent))
        _delete(passage, unit)
        return True
    if len(unit.edges) == 1:
        _replace_by_child(passage, unit, remote=centers[0].remote)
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
                _attach_unless_cyclic(replace(edge, source=unit, labels=(label,)))
            _delete(passage, function)
    if len(unit.edges) == 1 and unit.edges[0].has("F"):
        _replace_by_child(passage, unit)
        return True
    return False


def _flatten_participant(passage: Passage, unit: Node) -> bool:
    """``[D [A x]]`` becomes ``[D x]``, and only scenes keep implicit participants."""
    if len(unit.edges) == 1 and unit.edges[0].has("A"):
        own_edge = unit.edges[0].child.parent_edge
        if own_edge and len(own_edge.labels) == 1:
            _replace_by_child(passage, unit)
            return True
    if not unit.edges_with("P", "S"):
        for edge in unit.edges_with("A"):
            if edge.child.implicit:
                _delete(passage, edge.child)
    return False


def _lift_nested_scenes(passage: Passage, unit: Node) -> None:
    """``[H [H] [L] [H]]`` becomes ``[H] [L] [H]``."""
    for scene in [edge.child for edge in unit.edges_with("H")]:
        if scene.edges and all(edge.has(*_NO_SCENE_OF_THEIR_OWN) for edge in scene.edges):
            for edge in list(scene.edges):
                _move(edge, unit)
            _delete(passage, scene)


_NEVER_REMOTE = ("F", "H", "L", "LR", "N", "U", TERMINAL)
_BETWEEN_SCENES = {"H", "L", "F", "G", "U", "R", "N"}


def _split_coordinated_relation(passage: Passage, unit: Node) -> None:
    """Turn "Mia sang and danced", one scene with a coordinated main relation, into a scene for each relation."""
    coordinated = next((edge for edge in unit.edges if edge.coordinated and edge.child.edges_with("C")), None)
    if coordinated is None or coordinated.child is unit:
        return
    relation = coordinated.child
    centers = relation.edges_with("C")
    shared = [edge for edge in unit.edges if edge.child is not relation]
    host = unit.parent if unit.parent and unit.first_label == "H" else unit

    scenes = [passage.add_unit(host, "H") for _ in centers]
    for scene, center in zip(scenes, centers, strict=True):
        _attach_unless_cyclic(replace(center, source=scene, labels=coordinated.labels))
    for edge in shared:
        _share(edge, host, scenes)
    for edge in [edge for edge in relation.edges if edge not in centers]:
        if _BETWEEN_SCENES.issuperset(edge.labels):
            labels = tuple("L" if label == "N" else label for label in edge.labels)
            _attach_unless_cyclic(replace(edge, source=host, labels=labels))
        else:
            _move(edge, scenes[0])
    for edge in [edge for edge in relation.incoming if edge.remote]:
        _attach_unless_cyclic(replace(edge, child=centers[0].child, coordinated=False))

    _delete(passage, relation)
    if host is not unit:
        _delete(passage, unit)


def _share(edge: Edge, host: Node, scenes: list[Node]) -> None:
    if edge.has("R"):
        _move(edge, host)
        return
    _move(edge, scenes[0])
    if not edge.has(*_NEVER_REMOTE):
        for scene in scenes[1:]:
            _attach_unless_cyclic(replace(edge, source=scene, remote=True, coordinated=False))


def _rehang_punctuation(passage: Passage) -> None:
    """Hang each punctuation mark by rule, so that where the parser put it does not matter."""
    for unit in [unit for unit in passage.units.values() if unit.kind is Kind.PUNCTUATION_UNIT]:
        _delete(passage, unit)
    words = [token for token in passage.tokens.values() if token.kind is Kind.WORD]
    for token in passage.tokens.values():
        if token.kind is Kind.PUNCTUATION and not token.incoming:
            passage.add_punctuation(_unit_around(token, words) or passage.root, token)


def _unit_around(mark: Node, words: list[Node]) -> Node | None:
    """The lowest unit above the words on both sides of `mark`."""
    if not words:
        return None
    after = bisect(words, mark.number, key=lambda word: word.number)
    # Before the first word this wraps round to the last one, as the official scores require.
    above_left = (unit for unit in words[after - 1].upward() if unit.kind is Kind.ORDINARY_UNIT)
    if after == len(words):
        return next((unit for unit in above_left if not unit.edges_with(TERMINAL)), None)
    above_right = set(words[after].upward())
    return next((unit for unit in above_left if unit in above_right), None)


def _attach_unless_cyclic(edge: Edge) -> None:
    if edge.child not in edge.source.upward():
        edge.attach()


def _move(edge: Edge, source: Node) -> None:
    _attach_unless_cyclic(replace(edge, source=source))
    edge.detach()


def _delete(passage: Passage, unit: Node) -> None:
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


def _replace_by_child(passage: Passage, unit: Node, *, remote: bool = False) -> None:
    """Put a unit's only child in its place."""
    [only] = unit.edges
    for edge in list(unit.incoming):
        _attach_unless_cyclic(replace(edge, child=only.child, remote=edge.remote or remote))
    _delete(passage, unit)
