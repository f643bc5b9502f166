"""What a passage must be like to be scored, whatever its format."""

from graphlib import CycleError, TopologicalSorter

from dialogentail.errors import InputError
from dialogentail.scorers.ucca.graph import Node, Passage

# Far above any annotated passage. Normalization is quadratic in both.
MAX_TOKENS = 5_000
MAX_DEPTH = 200


def check_length(num_tokens: int, path: str, line: int | None = None) -> None:
    if num_tokens > MAX_TOKENS:
        cause = f"the passage is longer than the limit of {MAX_TOKENS:,} tokens"
        raise InputError(cause, remedy="Split it into paragraphs or sentences", path=path, line=line)


def check_graph(passage: Passage) -> None:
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
