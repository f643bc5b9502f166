"""Rewrite two parses so that equivalent annotations of a text score as equal."""

from collections.abc import Iterator

from dialogentail.scorers.ucca.graph import Edge, Kind, Node, Passage, Positions
from dialogentail.scorers.ucca.normalization.punctuation import rehang_punctuation
from dialogentail.scorers.ucca.normalization.rules import apply_rules


def normalized(guessed: Passage, ref: Passage) -> tuple[Passage, Passage]:
    """Normalized copies of both. The last step compares them, so what becomes of `ref` depends on the guess."""
    guessed, ref = guessed.copy(), ref.copy()
    for passage in (guessed, ref):
        rehang_punctuation(passage)
        for unit in _walk(passage):
            apply_rules(passage, unit)
        rehang_punctuation(passage)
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
