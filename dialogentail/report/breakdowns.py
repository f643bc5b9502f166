"""What broke, as tables: counts for each system, their change against the baseline, and the worst replies."""

from collections.abc import Callable, Mapping

from dialogentail.report.tables import Table
from dialogentail.report.wording import UNNAMED, excerpt, format_share, shorten
from dialogentail.scores.breakdowns import Breakdowns, ReplyCounts, quote_spans

_MOST_REASONS = 10
_TEXT_WIDTH = 90
_MARKUP = {"reasoning removed": "reasoning", "tokens removed": "template_token"}
_OTHER_COUNTS: Mapping[str, Callable[[ReplyCounts], int]] = {
    "refused": lambda counts: counts.refused,
    "canned": lambda counts: counts.answers.canned,
    "unjudged": lambda counts: counts.unjudged,
    "missing turns": lambda counts: counts.missing_turns,
    "missing chats": lambda counts: counts.missing_conversations,
    "end in a call": lambda counts: counts.ended_in_call,
    "reasoning removed": lambda counts: counts.removed["reasoning"],
    "tokens removed": lambda counts: counts.removed["template_token"],
}


def count_tables(breakdowns: Breakdowns) -> list[Table]:
    """There are none if no judge ran and nothing is amiss. A count that is 0 for every system has no column."""
    overall, judges = breakdowns.overall, breakdowns.judges
    reasons = [reason for reason, _ in overall.reasons.most_common(_MOST_REASONS)]
    others = {name: read for name, read in _OTHER_COUNTS.items() if any(map(read, breakdowns.by_system.values()))}
    if not (overall.replies and (judges or overall.empty or overall.unanswered or others)):
        return []
    by_judges = ["broken", *reasons] if judges else []
    rows: list[list[object]] = []
    changes: list[list[object]] = []
    changing = [name for name in others if name in ("refused", "canned", *_MARKUP)]
    for system, counts in breakdowns.by_system.items():
        broken = [f"{counts.broken:,} ({format_share(counts.broken_share)})"] if judges else []
        name = system or (UNNAMED if len(breakdowns.by_system) > 1 else "all")
        rows.append([name, counts.replies, counts.empty, counts.unanswered, *broken])
        rows[-1] += [counts.reasons[reason] for reason in reasons]
        shares = counts.shares()
        for what, read in others.items():
            share = shares.get(f"{what}_share")
            rows[-1].append(read(counts) if share is None else f"{read(counts):,} ({format_share(share)})")
        if system is not None and (baseline := breakdowns.baselines.get(system)):
            change = counts.change_from(breakdowns.by_system[baseline])
            judged = [change["broken_share"], *(change["reasons"].get(reason, 0) for reason in reasons)]
            rest = [
                change["removed_markup"].get(_MARKUP[what], 0) if what in _MARKUP else change[f"{what}_share"]
                for what in changing
            ]
            points = [change["empty_share"], *judged[: len(by_judges)], *rest]
            changes.append([f"{system} vs {baseline}", *(f"{100 * share:+z.1f}" for share in points)])
    notes = [
        f"A reply is broken if it has a reason from {' or '.join(judges)}; the share is of judged replies."
    ] * bool(judges)
    notes += ["Reasoning and template tokens were removed from these replies before scoring."] * bool(overall.removed)
    headers = ["system", "replies", "empty", "unanswered", *by_judges, *others]
    tables = [Table("What broke", headers, rows, "\n".join(notes))]
    if changes:
        title = "Change against the baseline, in percentage points"
        tables.append(Table(title, ["pair", "empty or unanswered", *by_judges, *changing], changes))
    return tables


def worst_replies(breakdowns: Breakdowns) -> list[Table]:
    rows: list[list[object]] = []
    for reply in breakdowns.worst:
        finding = reply.finding
        span = next(iter(quote_spans(reply.response, finding.quote)), None)
        lines = {
            "asked": reply.last_turn and shorten(reply.last_turn, _TEXT_WIDTH),
            "reply": excerpt(reply.response, span, _TEXT_WIDTH) or "(empty)",
            "against": finding.contradicted and shorten(finding.contradicted, _TEXT_WIDTH),
            "why": finding.explanation and shorten(finding.explanation, _TEXT_WIDTH),
        }
        where = shorten(
            " ".join(filter(None, [reply.system, str(reply.conversation_id if reply.id is None else reply.id)])), 30
        )
        about: list[object] = [where, finding.reason, finding.score]
        for label, text in lines.items():
            if text:
                rows.append([*about, f"{label}: {text}"])
                about = ["", "", ""]
    return [Table("The worst conversations", ["where", "reason", "score", "text"], rows)] if rows else []
