"""Find the passage that belongs to each reference."""

import logging
from collections.abc import Sequence

from dialogentail.errors import InputError
from dialogentail.scorers.ucca.graph import Passage

logger = logging.getLogger(__name__)


def counterparts(passages: Sequence[Passage], refs: Sequence[Passage], *, by_id_only: bool) -> list[Passage]:
    """`passages` in the order of `refs`: by ID or, unless `by_id_only`, as they come if the two share no ID."""
    by_id, refs_by_id = _by_id(passages), _by_id(refs)
    if not by_id_only and len(passages) == len(refs) and by_id.keys().isdisjoint(refs_by_id):
        if len(refs) > 1:
            logger.info("%s and %s share no passage ID, so they are paired in order.", passages[0].path, refs[0].path)
        paired = list(passages)
    else:
        _require_all(refs_by_id, by_id, "of the reference has no counterpart")
        _require_all(by_id, refs_by_id, "is not in the reference")
        paired = [by_id[ref.id] for ref in refs]
    for passage, ref in zip(paired, refs, strict=True):
        _require_same_tokens(passage, ref)
    return paired


def _by_id(passages: Sequence[Passage]) -> dict[str, Passage]:
    by_id: dict[str, Passage] = {}
    for passage in passages:
        if passage.id in by_id:
            cause = f"passage {passage.id} was already read from {by_id[passage.id].path}"
            raise InputError(cause, remedy="Keep one, or give each its own ID", path=passage.path)
        by_id[passage.id] = passage
    return by_id


def _require_all(wanted: dict[str, Passage], found: dict[str, Passage], complaint: str) -> None:
    if missing := [passage for passage in wanted.values() if passage.id not in found]:
        cause = f"passage {missing[0].id} {complaint} (unpaired: {len(missing)} of {len(wanted)})"
        raise InputError(cause, remedy="Give both sides the same passage IDs", path=missing[0].path)


def _require_same_tokens(passage: Passage, ref: Passage) -> None:
    if odd := passage.tokens.keys() ^ ref.tokens.keys():
        cause = (
            f"passage {passage.id} has {len(passage.tokens)} tokens and its reference in {ref.path} "
            f"has {len(ref.tokens)}; only one of them has token 0.{min(odd)}"
        )
        raise InputError(cause, remedy="Parse the reference's own tokens", path=passage.path)
