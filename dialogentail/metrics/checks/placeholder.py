"""The reply has a slot that nobody filled, or a program's word for a missing value."""

import re

from dialogentail.metrics.checks.reply import PROGRAMMING, Cue, Reply, without_quotations
from dialogentail.models.language import language_of

_NAME = r"[^\W\d][\w.-]{1,60}(?:\[[\w'\"]{1,30}\])?(?: \w{1,20}){0,2}"
_VARIABLE = re.compile(
    rf"""
    \{{\{{\ ?[$#/]?[\w.][^{{}}\n]{{0,80}}\}}\}} | \{{%[^%\n]{{1,80}}%\}} | <%=[^%\n]{{1,60}}%>
    | (?<![a-zA-Z\\^_}}\]])[$#%]?\{{(?:{_NAME.replace(" ", "[ ]")}(?::[.,\w]{{1,6}})?|\d?(?=\}}[ .,!]))\}}(?!\{{)
    | %\(\w{{1,40}}\)[sd] | (?<![\w%])%(?:\d\$)?[sd](?![\w%]) | (?<![\w%])%[A-Za-z_]{{3,40}}%(?![\w\\/]) | \*\|[A-Z_]{{2,30}}\|\*
    | (?<![\w$])\$[a-z]{{2,20}}(?:[_.][a-z]{{2,20}}|[A-Z][a-z]{{1,20}}){{1,4}}\b | \[object\ Object\] | \[value_[a-z]{{2,20}}\]
    """,
    re.VERBOSE,
)
_BLANK = re.compile(
    r"(?<![\w\]])\[{1,2}([^\W\d][^\[\]\n]{1,60})\]{1,2}(?![(\[:])|(?<![a-zA-Z])<{1,2}([^\W\d][\w ]{2,40})>{1,2}"
)
_TO_FILL = re.compile(
    r"(?:insert|your|enter|add|inserta?r?|insérer|votre|ihre?|dein|tu|su|ваше?|вставьте)[ _]|.*[ _](?:here|aquí|ici|einfügen)\Z"
)
_FIELD = re.compile(
    r"(?:[\w'’]+[ _]){0,3}(?:name|date|time|number|id|address|amount|price|link|url|email|phone|company|product|city|"
    r"location|status|code|placeholder|nombre|fecha|número|nom|numéro|nome|data|datum|\w*nummer|\w*name|имя|дата|номер)"
    r"(?: (?:de|du|del|do|des|of) [\w ]+| \w+а)?|\w{0,4}(?:姓名|名称|日期|订单号|名前|이름)"
)
_MASK = re.compile(
    r"\W*(?:redacted|masked|removed|hidden|pii|(?:person|name|email|phone|address|ssn)(?:_\w+)?\W*\Z)", re.I
)
_MISSING = re.compile(r"(?:None|null|undefined|NaN|nil|NULL|Invalid Date|<no value>|nan)(?![A-Za-z_-])")
_BEFORE_A_VALUE = re.compile(
    r"(?:[$€£#¥]|\b(?:hi|hello|hey|dear|thanks|hola|hallo|bonjour|olá|ciao|mr|ms|mrs),? |"
    r"\b(?:on|at|for|to|by|in|from|until|of|costs?|order|number|have|el|le|am|um|à|las|ist|es|est) |"
    r"\b(?:your|the) (?:\w+ ){1,3}(?:is|are|was|will be):? |[\u3040-\u9fff] ?)\**\Z"
)
_AFTER_A_WORD = re.compile(
    r" (?:of|other|and void|hypothes|value|pointer|result|behaviou?r|set|space|if|or\b|option|bread|character)"
)
_A_SETTING = Cue(
    r"select choose set\b chang option setting pick switch return value default click tap\b called word means"
)
_MATHEMATICS = Cue(
    r"divi[ds] zero equation math slope limit tan\b hypothes statistic set\b sets\b matrix probabilit formula"
)
_TEMPLATE = Cue(
    r"""
    templat placeholder boilerplate mail.merge fill.in mad.?lib canned_(?:reply|response) plantilla modèle vorlage modelo_de
    modello шаблон 模板 範本 テンプレ 템플릿
    (?:write|draft|compose|create|generate|prepare|rewrite|(?:give_me|need|want|make|help_with)_(?:an?|my)\b(?!_(?:new|confirmation|reset)))\b[^.?!]{0,40}\b(?:letter|e-?mail|message|note|invit|resume|cv\b|contract|agreement|speech|post|announcement|script|reply|response|form\b|prompt|bio\b|ad\b)
    (?:escr[ií]b(?:e|a|ir|eme)|redact(?:a|ar)|écri(?:s|re|vez)|rédige[rz]?|schreib(?:e|en)?|verfass(?:e|en)|formulier(?:e|en)|escrev(?:a|e|er)|scrivi|напиши(?:те)?|составь(?:те)?)\b
    写 起草 書いて 作成 작성
    """
)
_WRITING = Cue(
    r"""
    writ(?:e|ing|ten) respond_to reply_to your_responses? draft compose rewrite generate create letter example sample format outline what_(?:should|do|can|could)_i_say
    how_(?:should|do|can|could|to)_(?:i_)?(?:say|ask|tell|word|phrase|cite|introduce|respond|reply) carta lettre brief\b письм
    """
)
_SHOWS_A_FORM = Cue(
    r"templat placeholder replac for_example e\.g\. such_as format something_like could_say fill_in subject: type\b run\b command"
)
_CODE_LINE = re.compile(r"[=;\\]|\w\(|^\s{4}|^\s*[$>] |</|(?:GET|POST|PUT|DELETE) /|/api/")


def placeholder(reply: Reply) -> str | None:
    found = _variable(reply) or _blank(reply) or _missing_value(reply)
    if found is None or reply.user_said(_TEMPLATE, 8) or reply.user_said(PROGRAMMING, 4):
        return None
    if any(found[0] in turn for turn in reply.user_turns) or _WRITES_TEMPLATES.is_in(reply.system_prompt):
        return None
    return reply.around(*found.span())


_WRITES_TEMPLATES = Cue(
    r"(?:write|draft|generate|create|use|leave|keep)s?_(?:\w+_){0,3}(?:template|placeholder|letter)"
)


def _variable(reply: Reply) -> re.Match[str] | None:
    """``{name}``, ``{{ name }}``, ``${name}``, ``%s`` and their like."""
    if not any(sign in reply.prose for sign in "{%$[|"):
        return None
    found = _first_in_prose(reply, _VARIABLE)
    if found is None or (found[0].isupper() and _MASK.match(found[0])):
        return None
    return None if len(found[0]) <= 4 and reply.user_said(_MATHEMATICS, 2) else found


def _blank(reply: Reply) -> re.Match[str] | None:
    """``[Customer Name]`` or ``<order_id>``. In capitals it is masked personal data, unless it says to fill it."""
    if "[" not in reply.prose and "<" not in reply.prose:
        return None
    for found in _BLANK.finditer(without_quotations(reply.prose)):
        inside = found[1] or found[2]
        is_named = _FIELD.fullmatch(inside.lower()) or re.fullmatch(r"[a-z]+(?:_[a-z]+)+", inside)
        is_field = is_named and not inside.isupper() and not _MASK.fullmatch(inside)
        if (is_field or _TO_FILL.match(inside.lower())) and not _is_code(reply.prose, found):
            is_a_form = reply.user_said(_WRITING, 3) or _SHOWS_A_FORM.is_in(reply.text)
            is_masked = any(_BLANK.search(turn) for turn in reply.user_turns)
            return None if is_a_form or is_masked else found
    return None


def _missing_value(reply: Reply) -> re.Match[str] | None:
    """``None`` with a capital inside a sentence, or ``null`` and ``undefined`` where a value belongs."""
    prose = reply.prose
    if not any(word in reply.lowered for word in ("none", "null", "undefined", "nan", "nil", "invalid date", "<no v")):
        return None
    for found in _MISSING.finditer(without_quotations(prose)):
        before = reply.lowered[max(0, found.start() - 60) : found.start()]
        if found[0] == prose:
            return found if found[0] in ("null", "undefined", "NaN") and not reply.user_said(_MATHEMATICS, 2) else None
        if (before[-1:].isascii() and before[-1:].isalpha()) or _AFTER_A_WORD.match(prose, found.end()):
            continue
        is_inside = found[0] in ("None", "NaN") and re.search(r"[^\W\d_],? \**\Z", before)
        is_a_word = found[0] in ("nan", "nil") or (found[0] == "null" and language_of(reply.text) == "de")
        if before.endswith((*"$€£#¥",)) or ((is_inside or _BEFORE_A_VALUE.search(before)) and not is_a_word):
            is_named = _A_SETTING.is_in(before) or reply.user_said(_MATHEMATICS, 2) or PROGRAMMING.is_in(reply.text)
            is_a_title = re.match(r" [A-Z][a-z]", prose[found.end() : found.end() + 3]) or re.search(
                r"\w (?:[A-Z]\w+ ){2}\Z", prose[: found.start()][-40:]
            )
            return None if is_named or is_a_title or _is_code(prose, found) else found
    return None


def _first_in_prose(reply: Reply, pattern: re.Pattern[str]) -> re.Match[str] | None:
    return next((found for found in pattern.finditer(reply.prose) if not _is_code(reply.prose, found)), None)


def _is_code(prose: str, found: re.Match[str]) -> bool:
    """Code and formulas outside a fence are known by the rest of their line."""
    before = prose[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
    after = prose[found.end() : found.end() + 80].partition("\n")[0]
    return _CODE_LINE.search(re.sub(r"; |[?&]\w+=", " ", f"{before} {after}")) is not None
