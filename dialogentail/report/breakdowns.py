"""What broke, as tables: counts for each system, their change against the baseline, and the worst replies."""

from dialogentail.report.tables import Table
from dialogentail.report.wording import UNNAMED, excerpt, format_share, shorten
from dialogentail.scores.breakdowns import Breakdowns, quote_spans

_MOST_REASONS = 10
_TEXT_WIDTH = 90


def count_tables(breakdowns: Breakdowns) -> list[Table]:
    """There are none if no judge ran and every turn was answered."""
    overall, judges = breakdowns.overall, breakdowns.judges
    if not (overall.replies and (judges or overall.empty or overall.unanswered)):
        return []
    reasons = [reason for reason, _ in overall.reasons.most_common(_MOST_REASONS)]
    by_judges = ["broken", *reasons] if judges else []
    rows: list[list[object]] = []
    changes: list[list[object]] = []
    for system, counts in breakdowns.by_system.items():
        broken = [f"{counts.broken:,} ({format_share(counts.share(counts.broken))})"] if judges else []
        name = system or (UNNAMED if len(breakdowns.by_system) > 1 else "all")
        rows.append(
            [name, counts.replies, counts.empty, counts.unanswered, *broken, *map(counts.reasons.__getitem__, reasons)]
        )
        if system is not None and (baseline := breakdowns.baselines.get(system)):
            change = counts.change_from(breakdowns.by_system[baseline])
            judged = [change["broken_share"], *(change["reasons"].get(reason, 0) for reason in reasons)]
            shares = [change["empty_share"], *judged[: len(by_judges)]]
            changes.append([f"{system} vs {baseline}", *(f"{100 * share:+z.1f}" for share in shares)])
    note = f"A reply is broken if it has a reason from {' or '.join(judges)}." if judges else ""
    tables = [Table("What broke", ["system", "replies", "empty", "unanswered", *by_judges], rows, note)]
    if changes:
        title = "Change against the baseline, in percentage points"
        tables.append(Table(title, ["pair", "empty or unanswered", *by_judges], changes))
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
