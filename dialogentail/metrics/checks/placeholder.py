"""The reply has a slot that nobody filled, or a program's word for a missing value.

Sound all the same: code, a template or letter that was asked for, and masked personal data such as ``[NAME]``.
"""

import re

from dialogentail.metrics.checks.cue import lower, read_cues
from dialogentail.metrics.checks.reply import PROGRAMMING, Reply, without_quotations
from dialogentail.models.language import language_of

_CUES = read_cues("placeholder")
_VARIABLE = re.compile(
    r"""\{\{\ ?[$\#/]?[\w.][^{}\n]{0,80}\}\} | \{%[^%\n]{1,80}%\} | <%=[^%\n]{1,60}%>  # Jinja and its like
      | (?<![a-zA-Z\\^_}\]]) [$\#%]?\{  # not LaTeX's
        (?: [^\W\d][\w.-]{1,60} (?:\[[\w'"]{1,30}\])? (?:\ \w{1,20}){0,2} (?::[.,\w]{1,6})? | \d?(?=\}[ .,!]) ) \}(?!\{)
      | %\(\w{1,40}\)[sd] | (?<![\w%])%(?:\d\$)?[sd](?![\w%]) | (?<![\w%])%[A-Za-z_]{3,40}%(?![\w\\/])  # printf
      | (?<![\w$])\$[a-z]{2,20}(?:[_.][a-z]{2,20}|[A-Z][a-z]{1,20}){1,4}\b | (?<![\w$])\$[A-Z]{2,20}(?:_[A-Z]{2,20})+\b
      | \*\|[A-Z_]{2,30}\|\* | \b__[A-Z]{2,20}(?:_[A-Z]{2,20})*__\b | \[object\ Object\] | <no\ value>
    """,
    re.VERBOSE,
)
_BLANK = re.compile(
    r"(?<![a-zA-Z\]])\[{1,2}([^\W\d][^\[\]\n]{1,60})\]{1,2}(?![(\[:])|(?<![a-zA-Z])<{1,2}([^\W\d][\w ]{2,40})>{1,2}"
)
_MISSING = re.compile(r"(?:None|null|undefined|NaN|nan|nil|NULL|Invalid Date)(?![A-Za-z_-])")
_GAP = re.compile(r"\b(?:on|at|by|is|of|for|to|until) [.,](?= |\Z)|^(?:Hi|Hello|Dear) [,!]")
_CODE_LINE = re.compile(r"[=;\\]|\w\(|^\s{4}|^\s*[$>] |</|(?:GET|POST|PUT|DELETE) /|/api/")


def placeholder(reply: Reply) -> str | None:
    found = _variable(reply) or _blank(reply) or _missing_value(reply) or _gap(reply)
    if found is None or reply.user_said(_CUES["asks_for_a_template"], 8) or reply.user_said(PROGRAMMING, 4):
        return None
    if any(found[0] in turn for turn in reply.user_turns) or _CUES["writes_templates"].is_in(reply.system_prompt):
        return None
    return reply.around(*found.span())


def _variable(reply: Reply) -> re.Match[str] | None:
    """``{name}``, ``{{ name }}``, ``${name}``, ``%s`` and their like."""
    if not any(sign in reply.prose for sign in ("{", "%", "$", "[o", "|*", "__", "<n")):
        return None
    found = next((found for found in _VARIABLE.finditer(reply.prose) if not _is_code(reply.prose, found)), None)
    if found is None or (found[0].isupper() and found[0][0] == "{" and _is_a("mask", found[0].strip("{ }"))):
        return None
    is_a_set = len(found[0]) <= 4 and reply.user_said(_CUES["mathematics"], 2)
    return None if is_a_set or _CUES["explains_a_slot"].is_in(reply.text) else found


def _blank(reply: Reply) -> re.Match[str] | None:
    """``[Customer Name]`` or ``<order_id>``. In capitals it is masked personal data, unless it says to fill it."""
    if "[" not in reply.prose and "<" not in reply.prose:
        return None
    for found in _BLANK.finditer(without_quotations(reply.prose)):
        inside = found[1] or found[2]
        is_a_field = not inside.isupper() and _is_a("field", inside) and not _is_a("mask", inside)
        if (is_a_field or _CUES["to_fill"].pattern.match(lower(inside))) and not _is_code(reply.prose, found):
            is_a_form = reply.user_said(_CUES["asks_for_wording"], 3) or _CUES["shows_a_form"].is_in(reply.text)
            is_masked = any(_BLANK.search(turn) for turn in reply.user_turns)
            return None if is_a_form or is_masked else found
    return None


def _missing_value(reply: Reply) -> re.Match[str] | None:
    """``None`` with its capital inside a sentence, or ``null`` and ``undefined`` where a value belongs."""
    prose = reply.prose
    if not _MISSING.search(prose) or reply.user_said(_CUES["mathematics"], 2):
        return None
    found = next((each for each in _MISSING.finditer(without_quotations(prose)) if _is_for_a_value(reply, each)), None)
    if found is None:
        return None
    before, after = prose[max(0, found.start() - 60) : found.start()], prose[found.end() : found.end() + 3]
    is_in_a_title = re.match(r" [A-Z][a-z]", after) or re.search(r"\w (?:[A-Z]\w+ ){2}\Z", before)
    is_named = _CUES["a_setting"].is_in(before.rpartition(". ")[2]) or PROGRAMMING.is_in(reply.text)
    return None if is_in_a_title or is_named or _is_code(prose, found) else found


def _is_for_a_value(reply: Reply, found: re.Match[str]) -> bool:
    word, before = found[0], reply.lowered[max(0, found.start() - 60) : found.start()].rstrip("*")
    if before.endswith((*"$€£#¥",)):
        return True
    if word in ("nan", "nil") or (word == "null" and language_of(reply.text) == "de"):
        return False
    if word == reply.prose or before.rstrip("* ").endswith(":"):  # "Other fees: None" is an answer.
        return word != "None"
    if re.search(r"[a-z]\Z", before) or _CUES["after_a_word"].pattern.match(reply.lowered, found.end() + 1):
        return False
    is_inside = re.search(r"[^\W\d_],? \Z", before) is not None
    is_no_word = word in ("None", "NaN") or (word == "undefined" and not _CUES["before_an_adjective"].is_in(before))
    return (is_inside and is_no_word) or _CUES["before_a_value"].is_in(before)


def _gap(reply: Reply) -> re.Match[str] | None:
    """A slot that was filled with nothing: ``Hi , it comes on .`` Some corpora put a space before every stop."""
    prose = reply.prose
    if not (" ." in prose or " ," in prose or " !" in prose) or not (gaps := list(_GAP.finditer(prose))):
        return None
    is_spaced_otherwise = len(re.findall(r" [.,!?]", prose)) > len(gaps)
    has_evidence = len(gaps) > 1 or (gaps[0].start() > 0 and re.search(r"\w[.!?]", prose) is not None)
    return gaps[0] if has_evidence and prose[0].isupper() and not is_spaced_otherwise else None


def _is_a(cue: str, text: str) -> bool:
    return _CUES[cue].pattern.fullmatch(lower(text)) is not None


def _is_code(prose: str, found: re.Match[str]) -> bool:
    """Code and formulas outside a fence are known by the rest of their line."""
    before = prose[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
    after = prose[found.end() : found.end() + 80].partition("\n")[0]
    return _CODE_LINE.search(re.sub(r"; |[?&]\w+=", " ", f"{before} {after}")) is not None
