"""Finds the numbers, dates, times and ids of a text, in a form that does not depend on how they are written.

Where the writing is ambiguous, as 1.200 and 03/04 are, a value has each of its readings.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Day = tuple[int | None, int, int]  # year, month, day

# English, Spanish, French, German, Portuguese, Italian, Dutch and Russian.
_MONTH_NAMES = (
    "january jan enero janvier januar janeiro gennaio januari января",
    "february feb febrero février februar fevereiro febbraio februari февраля",
    "march mar marzo mars märz março maart марта",
    "april apr abril avril aprile апреля",
    "may mayo mai maio maggio mei мая",
    "june jun junio juin juni junho giugno июня",
    "july jul julio juillet juli julho luglio июля",
    "august aug agosto août augustus августа",
    "september sep sept septiembre septembre setembro settembre сентября",
    "october oct octubre octobre oktober outubro ottobre октября",
    "november nov noviembre novembre novembro ноября",
    "december dec diciembre décembre dezember dezembro dicembre декабря",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
MONTH = rf"(?:{'|'.join(_MONTHS)})\b"
_SCALES = {
    name: 10.0**power
    for power, names in {
        3: "k thousand mil mille tausend тыс тысяч 千",
        4: "万 萬",
        5: "lakh",
        6: "m mn million millions millón millones millionen mio milhões milioni млн миллионов",
        7: "crore",
        8: "亿 億",
        9: "b bn billion milliard milliards milliarden mrd млрд",
        12: "trillion",
    }.items()
    for name in names.split()
}
_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = {word: value for value, word in enumerate(_SMALL_WORDS.split())}
_SPELT |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SPELT |= {character: value for value, character in enumerate("零一二三四五六七八九")} | {"两": 2}
_MULTIPLIERS = {"十": 10, "hundred": 100, "百": 100, "千": 1000, "thousand": 1000, "万": 10**4, "million": 10**6}
_NUMBER_WORD = "|".join(rf"\b{word}\b" if word.isascii() else word for word in (*_SPELT, *_MULTIPLIERS))
_IN_WORDS = re.compile(rf"(?:(?:{_NUMBER_WORD})(?: and |[ -])?){{1,12}}")

_CURRENCY = r"[$€£¥₹₩₽₺₪฿]|(?<![a-z])(?:usd|eur|gbp|jpy|cny|rmb|inr|cad|aud|chf|mxn|brl|rub|rs\.?)(?![a-z])"
_CURRENCY_BEFORE = re.compile(rf"(?:{_CURRENCY}) ?-?$")
_CURRENCY_AFTER = re.compile(
    rf" ?(?:{_CURRENCY}|(?:de )?(?:d[oó]ll?ar|bucks|euro|yen|yuan|rupee|peso|reais|franc|kron|zł|руб|долл|евро)"
    r"|[美欧日港]?元|[円원块])"
)
_PERCENT_AFTER = re.compile(r" ?(?:%|per ?cent|por ciento|prozent|pour cent|процент)")
_HEDGE_BEFORE = re.compile(
    r"(?:~|约|\b(?:about|around|approx\w*\.?|roughly|nearly|almost|over|under|above|below|than|close to|some|unos"
    r"|aproximadamente|environ|etwa|ca\.|rund|около|примерно)) ?\W?$"
)
_WORD_AFTER = re.compile(r"[ -]?(°|[\u3040-\u9fff]|[^\W\d]+)")

_ORDINAL = r"(?:st|nd|rd|th|er|\.|º)?"
_YEAR = r"(?:(?: ?,)? (?:de |of )?(?P<y>[12]\d{3})(?!\d))?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?<!\d)(?P<y>[12]\d{3})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(?:t(?=\d)|(?!\d))",
        r"(?:(?P<y>\d{4}) ?[年년] ?)?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?) ?[日号일]",
        r"(?<![\d.])(?P<either>\d\d?)(?:[-/]|\.(?=\d\d?\.\d{4}))(?P<other>\d\d?)[-/.](?P<y>[12]\d{3}|\d\d)(?![\d-])",
        rf"(?<![\w$.:,])(?P<d>\d\d?){_ORDINAL}[ -](?:of |de )?(?P<m>{MONTH})(?! \d\d?(?![\d:])){_YEAR}",
        rf"\b(?P<m>{MONTH})\.? (?:the )?(?P<d>\d\d?)(?:st|nd|rd|th)?(?![\w:%]|[.,]\d){_YEAR}",
    )
]
_TIME = re.compile(
    r"(?<![\d:.$])(?P<h>[012]?\d)(?:(?::|\.(?=\d\d ?(?:[ap]\.?m\b|uhr))|h)(?P<m>[0-5]\d)(?::\d\d(?:\.\d+)?)?(?!\d)"
    r"|(?= ?(?:[ap]\.?m\b|o['\"’]clock|uhr\b)))(?: ?(?P<half>[ap])\.?m\b)?"
)
_ADDRESS = re.compile(
    r"https?://[^\s<>()\[\]\"'*`]*[\w/]|(?<![\w.+-])[\w.+-]{1,64}@[a-z\d-]+(?:\.[a-z\d-]+)+", re.ASCII
)
_CODE = re.compile(r"#?[a-z\d]+(?:[-_][a-z\d]+)*", re.ASCII)
_IS_CODE = re.compile(
    r"#[a-z]*\d{3}.*|(?=.{5})(?:[a-z_-]*[a-z_]\d.*|[a-z]+-\d{3}.*|\d+[a-z]+\d.*)|\d{3}(?:-\d{3,}){2,}"
)
_IS_MEASURE = re.compile(r"(?:usd|eur|gbp|inr|rs)\d+|\d+(?:x\d+)+\w*|\d+h\d+m\w*|mid-\d+s?|(?:pre|post|top)-\d+")
_DIGITS = re.compile(r"\d{1,3}(?:(?:,\d\d)*[,.' ]\d{3}(?!\d)){1,5}(?:[.,]\d{1,9})?|\d{1,30}(?:[.,]\d{1,20})?")
_SEPARATOR = re.compile(r"[,.' ]")


class Reading(NamedTuple):
    value: float
    step: float  # of its last digit


class Number(NamedTuple):
    kind: Literal["amount", "percent", "plain"]
    written: str
    readings: tuple[Reading, ...]  # the likeliest first
    unit: str = ""  # the word after it
    hedged: bool = False

    @property
    def value(self) -> float:
        return self.readings[0].value

    @property
    def parts(self) -> list[float]:
        """What it would be as several numbers, as in a row of a CSV file."""
        parts = re.split("[, ]", self.written)
        return [float(part) for part in parts if re.fullmatch(r"\d+(?:\.\d+)?", part)] if parts[1:] else []


@dataclass(frozen=True)
class Values:
    numbers: list[Number] = field(default_factory=list)
    dates: list[tuple[Day, ...]] = field(default_factory=list)
    times: list[tuple[int, ...]] = field(default_factory=list)  # in minutes of the day
    ids: list[str] = field(default_factory=list)  # as `folded` gives them

    def __len__(self) -> int:
        return len(self.numbers) + len(self.dates) + len(self.times) + len(self.ids)


def values_in(text: str) -> Values:
    """
    >>> found = values_in("Order AB-1234 of 1.200,50 € ships on 3 May at 7 pm.")
    >>> found.ids, found.numbers[0].value, found.dates, found.times
    (['ab1234'], 1200.5, [((None, 5, 3),)], [(1140,)])
    """
    values, text = Values(), plain(text)

    def take(pattern: re.Pattern[str], keep: Callable[[re.Match[str]], object]) -> str:
        """The text without what `keep` took, so that the digits of a date are not read again as numbers."""
        return pattern.sub(lambda match: " ; " if keep(match) else match[0], text)

    def keep_id(match: re.Match[str]) -> bool:
        if is_id := match.re is _ADDRESS or bool(_IS_CODE.fullmatch(match[0]) and not _IS_MEASURE.fullmatch(match[0])):
            values.ids.append(folded(match[0].rpartition("://")[2]))
        return is_id

    def keep_date(match: re.Match[str]) -> bool:
        if days := tuple(_days(match.groupdict())):
            values.dates.append(days)
        return bool(days)

    def keep_time(match: re.Match[str]) -> bool:
        hour, minute = int(match["h"]), int(match["m"] or 0)
        halves = {"a": [0], "p": [12]}.get(match["half"], [0, 12] if 0 < hour <= 12 else [hour // 12 % 2 * 12])
        values.times.append(tuple((hour % 12 + half) * 60 + minute for half in halves))
        return True

    if "@" in text or "://" in text:
        text = take(_ADDRESS, keep_id)
    if re.search(r"\d", text):
        for pattern in _DATES:
            text = take(pattern, keep_date)
        text = take(_TIME, keep_time)
        text = take(_CODE, keep_id)
        values.numbers.extend(_number(text, match) for match in _DIGITS.finditer(text))
    return values


def numbers_in_words(text: str) -> Iterator[float]:
    """In English or Chinese.

    >>> list(numbers_in_words("Send two thousand one hundred and forty-five dollars, 三百五十元"))
    [2145.0, 350.0]
    """
    for run in _IN_WORDS.findall(plain(text)):
        total = group = last = 0
        for word in re.findall(_NUMBER_WORD, run):
            if word in _SPELT:
                last += _SPELT[word]
            elif (multiplier := _MULTIPLIERS[word]) < 1000 or word == "千":
                group, last = group + (last or 1) * multiplier, 0
            else:
                total, group, last = total + (group + last or 1) * multiplier, 0, 0
        yield float(total + group + last)


def plain(text: str) -> str:
    """Lower case, without emphasis, and with full-width forms and odd spaces as the usual ones."""
    return unicodedata.normalize("NFKC", text).lower().replace("**", "").replace("\u066b", ".").replace("\u066c", ",")


def folded(text: str) -> str:
    """What is left of an id however it is punctuated."""
    return re.sub(r"[\W_]+", "", text)


def _days(parts: dict[str, str | None]) -> Iterator[Day]:
    year = int(parts["y"]) if parts["y"] else None
    if "either" in parts:
        orders = [(parts["either"], parts["other"]), (parts["other"], parts["either"])]
    else:
        orders = [(parts["m"], parts["d"])]
    for name, number in orders:
        month, day = _MONTHS.get(name or "") or int(name or 0), int(number or 0)
        if 1 <= month <= 12 and 1 <= day <= 31:
            yield (year if year and year > 100 else None), month, day


def _number(text: str, match: re.Match[str]) -> Number:
    before, end = text[max(match.start() - 20, 0) : match.start()], match.end()
    readings = list(_readings(match[0]))
    word = _WORD_AFTER.match(text, end)
    if word and word[1] in _SCALES:
        scale, end = _SCALES[word[1]], word.end()
        # The bare number stays, for "5 m" and for a table that is in millions.
        readings = [Reading(value * scale, step * scale) for value, step in readings] + readings
        word = _WORD_AFTER.match(text, end)
    kind: Literal["amount", "percent", "plain"] = "plain"
    if _PERCENT_AFTER.match(text, end):
        kind = "percent"
    elif _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(text, end):
        kind = "amount"
    is_to_the_cent = kind == "amount" and readings[0].step < 0.1  # whatever stands before it
    hedged = bool(_HEDGE_BEFORE.search(before)) and not is_to_the_cent
    return Number(kind, match[0], tuple(readings), word[1] if word else "", hedged)


def _readings(written: str) -> Iterator[Reading]:
    *groups, last = _SEPARATOR.split(written)
    marks = _SEPARATOR.findall(written)
    whole = Reading(float("".join([*groups, last])), 1.0)
    if not marks:
        yield whole
        return
    fraction = Reading(float(f"{''.join(groups)}.{last}"), 10.0 ** -len(last))
    if len(last) != 3 or len(set(marks)) > 1 or len(groups[0]) > 3 or not int(groups[0]):
        yield fraction
    elif marks in (["."], [","]):
        yield from (fraction, whole) if marks == ["."] else (whole, fraction)
    else:
        yield whole
