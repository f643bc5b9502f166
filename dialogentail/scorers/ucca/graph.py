"""A UCCA parse: tokens, the units above them, and labelled edges."""

from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from operator import attrgetter

from dialogentail.errors import InputError

TERMINAL = "Terminal"  # the label of an edge to a token

Positions = frozenset[int]


class Kind(StrEnum):
    """The node types, spelled as in standard XML."""

    WORD = "Word"
    PUNCTUATION = "Punctuation"
    ORDINARY_UNIT = "FN"
    PUNCTUATION_UNIT = "PNCT"
    LINKAGE = "LKG"


TOKEN_KINDS = (Kind.WORD, Kind.PUNCTUATION)
UNIT_KINDS = (Kind.ORDINARY_UNIT, Kind.PUNCTUATION_UNIT, Kind.LINKAGE)


@dataclass(eq=False, frozen=True, slots=True)
class Edge:
    source: "Node"
    child: "Node"
    labels: tuple[str, ...]
    remote: bool = False
    coordinated: bool = False  # the child holds several main relations, as in "sang and danced"

    def has(self, *labels: str) -> bool:
        """Whether the edge has any of `labels`."""
        return any(label in labels for label in self.labels)

    def attach(self) -> None:
        # Normalization depends on this order, which is that of the IDs.
        insort(self.source.edges, self, key=attrgetter("child.id"))
        insort(self.child.incoming, self, key=attrgetter("source.id"))

    def detach(self) -> None:
        self.source.edges.remove(self)
        self.child.incoming.remove(self)


@dataclass(eq=False, slots=True)
class Node:
    """A token, whose number is its position from 1, or a unit."""

    kind: Kind
    number: int
    text: str = ""
    implicit: bool = False
    edges: list[Edge] = field(default_factory=list, init=False, repr=False)
    incoming: list[Edge] = field(default_factory=list, init=False, repr=False)

    @property
    def is_token(self) -> bool:
        return self.kind in TOKEN_KINDS

    @property
    def id(self) -> tuple[int, int]:
        return (0 if self.is_token else 1, self.number)

    @property
    def parent_edge(self) -> Edge | None:
        return next((e for e in self.incoming if not e.remote and e.source.kind is Kind.ORDINARY_UNIT), None)

    @property
    def parent(self) -> "Node | None":
        return edge.source if (edge := self.parent_edge) else None

    @property
    def first_label(self) -> str | None:
        return edge.labels[0] if (edge := self.parent_edge) else None

    def edges_with(self, *labels: str) -> list[Edge]:
        return [edge for edge in self.edges if edge.has(*labels)]

    def word_positions(self) -> Positions:
        """The yield: the words below this node, without crossing remote edges or entering punctuation units."""
        below = _reach(self, lambda node: () if node.kind is Kind.PUNCTUATION_UNIT else _own_children(node))
        return frozenset(node.number for node in below if node.kind is Kind.WORD)

    def token_positions(self) -> Positions:
        """The yield and its punctuation."""
        return frozenset(node.number for node in _reach(self, _own_children) if node.is_token)

    def upward(self) -> Iterator["Node"]:
        """This node, then level by level all that it can be reached from, through remote edges too."""
        return _reach(self, lambda node: (edge.source for edge in node.incoming))


def _own_children(node: Node) -> Iterator[Node]:
    return (edge.child for edge in node.edges if not edge.remote)


def _reach(start: Node, neighbours: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    queue, seen = [start], {start}
    for node in queue:
        yield node
        for neighbour in neighbours(node):
            if neighbour not in seen:
                seen.add(neighbour)
                queue.append(neighbour)


class Passage:
    """One parsed text, as `read_passages` gives it. `id` names it, and `path` is the file that it came from."""

    def __init__(self, id: str, path: str) -> None:
        self.id = id
        self.path = path
        self.root = Node(Kind.ORDINARY_UNIT, 1)
        self.units = {1: self.root}
        self.tokens: dict[int, Node] = {}  # by position, in the order of the text

    def __repr__(self) -> str:
        return f"<Passage {self.id!r} of {len(self.tokens)} tokens>"

    def edges(self) -> Iterator[Edge]:
        return (edge for unit in self.units.values() for edge in unit.edges)

    def add_token(self, kind: Kind, text: str) -> Node:
        token = Node(kind, len(self.tokens) + 1, text)
        self.tokens[token.number] = token
        return token

    def new_unit(self, kind: Kind) -> Node:
        number = len(self.units) + 1
        while number in self.units:
            number += 1
        self.units[number] = Node(kind, number)
        return self.units[number]

    def add_unit(self, parent: Node, *labels: str, kind: Kind = Kind.ORDINARY_UNIT, coordinated: bool = False) -> Node:
        unit = self.new_unit(kind)
        Edge(parent, unit, labels, coordinated=coordinated).attach()
        return unit

    def add_punctuation(self, parent: Node, token: Node) -> None:
        Edge(self.add_unit(parent, "U", kind=Kind.PUNCTUATION_UNIT), token, (TERMINAL,)).attach()

    def copy(self) -> "Passage":
        # copy.deepcopy would recurse once for every node of the graph.
        twins = {node: replace(node) for node in (*self.tokens.values(), *self.units.values())}
        for edge in self.edges():
            replace(edge, source=twins[edge.source], child=twins[edge.child]).attach()
        copy = Passage(self.id, self.path)
        copy.root = twins[self.root]
        copy.units = {number: twins[unit] for number, unit in self.units.items()}
        copy.tokens = {position: twins[token] for position, token in self.tokens.items()}
        return copy


# Far above any annotated passage. Normalization is quadratic in both.
MAX_TOKENS = 5_000
MAX_DEPTH = 200


def check_length(num_tokens: int, path: str, line: int | None = None) -> None:
    if num_tokens > MAX_TOKENS:
        cause = f"the passage is longer than the limit of {MAX_TOKENS:,} tokens"
        raise InputError(cause, remedy="Split it into paragraphs or sentences", path=path, line=line)


def check_graph(passage: Passage) -> None:
    """Refuse a passage that cannot be scored, whatever its format."""
    if not passage.tokens:
        cause = f"passage {passage.id} has no tokens"
        raise InputError(cause, remedy="Check that the parser finished writing it", path=passage.path)
    check_length(len(passage.tokens), passage.path)
    parents = {unit: [edge.source for edge in unit.incoming if not edge.remote] for unit in passage.units.values()}
    try:
        top_down = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cause = f"unit 1.{error.args[1][0].number} lies below itself"
        raise InputError(cause, remedy="Remove an edge of the cycle, or mark it remote", path=passage.path) from None
    depths: dict[Node, int] = {}
    for unit in top_down:
        depths[unit] = max((depths[parent] + 1 for parent in parents[unit]), default=0)
    if max(depths.values()) > MAX_DEPTH:
        cause = f"passage {passage.id} is nested deeper than the limit of {MAX_DEPTH} units"
        raise InputError(cause, remedy="Check that this is the right file", path=passage.path)
