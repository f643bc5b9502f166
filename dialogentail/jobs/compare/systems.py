"""Which systems belong to which system, what each is called, and which is its baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import display_name
from dialogentail.io.score_cells import NEVER_REPLIED, ONLY_CALLED, to_json
from dialogentail.jobs.compare.sources import Tables
from dialogentail.logs.unanswered import counts_on
from dialogentail.scores.conversations import ScoredConversation, ScoredReply
from dialogentail.scores.table import ScoreTable

MAX_SYSTEMS = 50

_WITHOUT_ROWS = (NEVER_REPLIED, ONLY_CALLED)


@dataclass(frozen=True)
class Systems:
    """The systems' `conversations`, baselines first; the same in one `table`; and each candidate's baseline.

    A system that never replied has none.
    """

    conversations: Mapping[str, list[ScoredConversation]]
    table: ScoreTable
    baselines: Mapping[str, str]
    know_endings: bool = True

    def replies(self, system: str) -> Iterator[ScoredReply]:
        return chain.from_iterable(conversation.replies for conversation in self.conversations[system])

    def scored(self, system: str, metric: str) -> list[ScoredReply]:
        return [reply for reply in self.replies(system) if reply.scores[metric] is not None]

    def scores(self, system: str, metric: str) -> list[float]:
        return [reply.scores[metric] for reply in self.scored(system, metric)]


def split_systems(tables: Tables, baseline: str | None, *, named: bool = False) -> Systems:
    """The baseline is the first system, unless one is named.

    But where files hold the same systems, as two releases' do, each is held against its namesake in the first file.
    Tables that the caller has `named` give their names to their systems.
    """
    parts: dict[tuple[str, str], list[ScoredConversation]] = {}
    for source, table in tables.by_source.items():
        for conversation in table.conversations():
            parts.setdefault((source, conversation.system or ""), []).append(conversation)
            for reply in conversation.replies:
                for silent in chain.from_iterable(counts_on(reply.example, column) for column in _WITHOUT_ROWS):
                    parts.setdefault((source, silent or ""), [])
    names = _names(list(parts), named)
    systems = {names[key]: [_renamed(conversation, key, names) for conversation in part] for key, part in parts.items()}
    if not 2 <= len(systems) <= MAX_SYSTEMS:
        cause = f"found {len(systems)} system{'s' * (len(systems) > 1)}, and can compare 2 to {MAX_SYSTEMS}"
        raise InputError(cause, remedy="Give a file for each, or name the right column with --columns system=NAME")
    if baseline is not None and baseline not in systems:
        raise InputError(f"there is no system named {baseline!r}", remedy=f"Choose from {', '.join(systems)}")

    first_source, first = next(iter(tables.by_source.items()))
    later = {name: names.get((first_source, key[1])) for key, name in names.items() if key[0] != first_source}
    if baseline is None and later and all(later.values()):
        baselines = {name: namesake for name, namesake in later.items() if namesake}
    else:
        baseline = baseline or next(iter(systems))
        systems = {baseline: systems[baseline]} | systems
        baselines = {name: baseline for name in systems if name != baseline}
    table = ScoreTable(
        chain.from_iterable(systems.values()), first.specs.values(), first.signatures, first.score_columns
    )
    return Systems(systems, table.load(), baselines, tables.know_endings)


def _renamed(
    conversation: ScoredConversation, key: tuple[str, str], names: Mapping[tuple[str, str], str]
) -> ScoredConversation:
    source, _ = key
    replies = []
    for reply in conversation.replies:
        example = reply.example
        marks = {
            column: to_json({names[source, system or ""]: count for system, count in counts.items()})
            for column in _WITHOUT_ROWS
            if (counts := counts_on(example, column))
        }
        replies.append(replace(reply, example=replace(example, system=names[key], extra={**example.extra, **marks})))
    return ScoredConversation(tuple(replies))


def _names(keys: list[tuple[str, str]], named: bool) -> dict[tuple[str, str], str]:
    """For each file and system, the shortest kind of name that tells them all apart."""
    sources = [source for source, _ in keys]
    stems = {source: source if named else Path(display_name(source).removesuffix(".gz")).stem for source in sources}
    names = [] if named else [system or stems[source] for source, system in keys]
    for labels in (stems, {source: source for source in sources}):
        if len(set(names)) < len(keys):
            names = [labels[source] + (f"/{system}" if sources.count(source) > 1 else "") for source, system in keys]
    return dict(zip(keys, names, strict=True))
