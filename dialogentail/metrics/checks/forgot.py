"""The reply asks for, or denies knowing, what the user has plainly said. Asking to confirm it is sound."""

import re
from functools import lru_cache
from typing import NamedTuple

from dialogentail.metrics.checks.reply import Cue, Reply, lower, sentences
from dialogentail.models.language import language_of

_NUMBER = "(?:number|no\\.?|id|code|reference)"
_CODE = r"(?=[\w-]{0,20}\d)[a-z\d][a-z\d_-]{3,30}(?![a-z\d])(?!_?(?:days?|dollars|euros|people|items))"
_IS = r"(?:\W{1,3}(?:is|was|it's|es|est|ist|lautet|é|è)\b)?[\s:#,是为はが：—-]{0,4}"


class Detail(NamedTuple):
    """What a bot calls it, and how a user states it. The value is the statement's last group."""

    name: Cue
    statement: re.Pattern[str]


def _identifier(thing: str, other_names: str) -> Detail:
    name = Cue(f"(?:{thing})_{_NUMBER}\\b {other_names}")
    return Detail(name, re.compile(rf"(?:{name.pattern.pattern}|\b(?:{thing})\b){_IS}({_CODE})"))


_DETAILS = (
    _identifier(
        "order",
        "número_d[eo]l?_(?:pedido|orden) numéro_de_commande bestellnummer numero_d(?:'|ell')ordine номер_(?:\\w+_)?заказа 订单号 注文番号 주문_?번호",
    ),
    _identifier(
        "account", "número_de_c(?:ue|o)nta numéro_de_compte kontonummer номер_(?:\\w+_)?сч[её]та 账号 口座番号"
    ),
    _identifier(
        "booking|reservation|confirmation",
        "número_de_reserva numéro_de_réservation (?:buchungs|reservierungs)nummer номер_брони 预订号 予約番号",
    ),
    _identifier("customer|member|membership", "número_de_cliente numéro_(?:de_)?client kundennummer"),
    *(
        _identifier(thing, "")
        for thing in ("user", "ticket|case", "policy", "invoice", "tracking", "serial", "claim", "flight", "room")
    ),
    Detail(Cue(r"(?:zip|postal|post)_?code"), re.compile(rf"(?:zip|postal|post) ?code{_IS}({_CODE})")),
    Detail(
        Cue(
            r"(?:your|the|an)_e-?mail(?:_address|(?=\W*$|,|_(?:so|and|please)\b)) (?:su|tu)_correo votre_(?:adresse_)?e-?mail e-mail-adresse 邮箱 メールアドレス"
        ),
        re.compile(r"(?<![\w.+-])([\w.+-]{1,64}@[\w-]{1,63}\.[a-z]{2,})"),
    ),
    Detail(
        Cue(
            r"(?:your|a)_(?:phone|mobile|telephone|contact)_number número_de_teléfono numéro_de_téléphone telefonnummer 手机号 電話番号"
        ),
        re.compile(
            r"(?:phone|mobile|my number|call me|reach me|teléfono|téléphone|telefonnummer|手机号|電話番号)\D{0,16}(\d[\d ()-]{5,16}\d)"
        ),
    ),
    Detail(
        Cue(
            r"your_name\b(?!_and_(?:sur|last)) (?:su|tu)_nombre\b cómo_(?:te_llamas|se_llama) votre_nom\b ihren?_namen?\b wie_hei(?:ßt_du|ßen_sie) как_(?:вас|тебя)_зовут [你您]的名字 [你您]叫什么 お名前"
        ),
        re.compile(
            r"(?:my name is|my name's|me llamo|mi nombre es|je m'appelle|ich heiße|mein name ist|меня зовут|我叫|私の名前は) ?(?!not\b|on\b|spel|wrong|mis)(\w{2,20})"
        ),
    ),
)
_ASKS = Cue(
    r"""
    what(?:'s|_is|_was) (?:could|can|would|will)_you_(?:please_|kindly_|also_)*(?:provide|give|tell|share|send|let_me_know|enter)
    (?:may|can|could)_i_(?:please_)?(?:have|get|ask|know|take) (?:please|kindly)_(?:provide|give|tell|share|send_me|let_me_know)
    i(?:'ll|_will)?_(?:just_)?need_(?:your|the) do_you_have cuál_es cómo_(?:te|se)_llama (?:podría|puede|puedes)s?_(?:darme|decirme|indicarme|proporcionar|facilitar)
    indíqueme quel_est quelle_est (?:pouvez|pourriez)-vous_m wie_(?:lautet|ist|hei) (?:nennen|geben|teilen)_sie können_sie_mir qual_(?:é|è)
    (?:назовите|укажите|подскажите|сообщите) какой как_(?:вас|тебя) 请(?:提供|告诉|问) [你您]叫什么 教えて 알려
    """
)
_ASKS_ANEW = Cue(
    r"""
    confirm verif again double.check re-?(?:enter|check|send|type) spell correct valid\b invalid new\b other another different
    full\b last_name complete exact second also_like (?:couldn't|could_not|can't|cannot|unable_to|not_able_to|didn't|don't)_(?:\w+_){0,2}(?:find|locate|match|see|recogni)
    not_(?:be_)?found (?:doesn't|does_not|not)_(?:\w+_){0,2}(?:match|exist|appear|look|seem) no_(?:record|match) issue_with
    area_code vorwahl digits recipient friend their\b his\b her\b bestätig nochmal erneut nicht_(?:ge)?f[iu]nden de_nuevo no_(?:\w+_)?enc[uo] vérif à_nouveau trouve_pas
    подтверд ещ[её]_раз не_(?:могу_)?на[йш] 确认 再次 找不到 確認 もう一度
    """
)
_HAS_NO_MEMORY = Cue(
    r"""
    i_(?:don't|do_not|can't|cannot|am_unable_to|have_no)_(?:have_)?(?:the_ability_to_|any_)?(?:access|remember|recall|memory|retain|see)\w*_(?:to_|of_)?(?:\w+_){0,2}(?:previous|past|prior|earlier|what_you)
    no_(?:tengo_acceso_a|puedo_recordar|recuerdo)_(?:\w+_){1,2}(?:anteriores|previ) pas_accès_(?:aux|à_nos)_\w+_précédent
    keinen_zugriff_auf_(?:\w+_)?(?:frühere|vorherige) нет_доступа_к_(?:\w+_)?предыдущ (?:无法|不能)(?:访问|记住|查看)(?:之前|以前)
    """
)
_WAS_NOT_TOLD = Cue(
    r"""
    you_(?:haven't|have_not|didn't|did_not|never)_(?:yet_|actually_)?(?:told|tell|mention|sa[iy]|share|give|gave|provide|specif)\w*
    i_(?:don't|do_not)_(?:actually_)?(?:know|remember|recall|have)(?=_(?:\w+_){0,3}your?\b) i_have_no_(?:way_of_knowing|information_about|record_of)
    i_(?:don't|do_not)_(?:think|believe)_you(?:'ve|_have)?_(?:told|mention|said)\w* i'm_not_sure_(?:what|where|who|how_\w+)(?=_your?\b)
    i_(?:don't|do_not)_have_(?:access_to_|any_)?(?:that|personal)_information
    no_me_has?_dicho no_sé_(?:cómo|cuál|tu|su|dónde) (?:ne_m'avez|ne_m'as)_pas_(?:dit|donné|indiqué) je_ne_(?:connais|sais)_pas
    (?:hast|haben)_(?:\w+_){1,5}nicht_(?:gesagt|genannt|mitgeteilt) ich_(?:weiß|kenne)_(?:\w+_){0,3}nicht не_(?:говорили?|сказали?|называли?) я_не_знаю
    [你您]还?没有?告诉 我不知道[你您]
    """
)
_ASKS_BACK = Cue(
    r"""
    remind_me (?:did|have)_i_(?:\w+_)?(?:say|said|tell|told|give|gave|mention) i_(?:just_)?(?:said|told|gave|mentioned) do_you_(?:remember|recall)
    (?:what|who|where|when|which|how)\b[^.?!]{0,30}\b(?:my|am_i|do_i)\b cómo_(?:me_llamo|se_llama_mi) cuál_(?:es|era)_mi te_dije recuerdas
    comment_(?:je_m'appelle|s'appelle_m) quel(?:le)?_est_m je_t'ai_dit wie_(?:heiße_ich|heißt_mein|\w+_mein) habe_ich как_(?:меня_)?зовут помнишь 我叫什么 我的 记得
    """
)
_OF_THE_PAST = Cue(
    r"remind_me (?:i|did_i)_(?:\w+_)?(?:say|said|tell|told|give|gave|mention) remember recall am_i\b favou?rite do_i_(?:live|work|like|do)"
)
_OF_A_STATE = Cue(r"where(?:'s|_is|_are) when_(?:will|does) how_(?:do|can)")
_VALUE = re.compile(r"\d+|(?<=[a-z,] )[A-Z]\w+|[\u3400-\u9fff]+")
_INTRODUCES = re.compile(r"\b(?:I'm|I am|[Tt]his is|[Cc]all me|[Ss]oy|[Ii]ch bin) [A-Z][a-z]+\b(?!')")
_FRAME = (
    "what which where when who how that this the and you your did does was were are have has had can could would tell "
    "told say said give gave remind remember recall mention mentioned again first just earlier before please about for "
    "with know sorry now back cómo cuál era mi que dije recuerdas comment quel quelle est mon wie mein meine habe ich как"
)
_FRAME_WORDS = frozenset(_FRAME.split())
_SYNONYMS = {"called": "name", "named": "name", "old": "age"}
_NEGATIONS = frozenset({"t", "not", "no", "never", "cannot", "unable", "pas", "nicht", "keinen"})
_SIGNS = frozenset({"number", "id", "code", "reference", "email", "mail", "name", "postcode", "zipcode"})


def forgot(reply: Reply) -> str | None:
    if not reply.user_turns or len(reply.text) > 2000:
        return None
    return _asks_again(reply) or _denies(reply)


def _asks_again(reply: Reply) -> str | None:
    if reply.lowered.isascii() and reply.words.isdisjoint(_SIGNS) and language_of(reply.text) == "en":
        return None
    given = [(detail, value) for turn in reply.user_turns for detail, value in _stated(turn)]
    given += _answered(reply)
    for detail, value in given:
        if value in reply.lowered or not detail.name.pattern.search(reply.lowered):
            continue
        if (
            _ASKS_ANEW.is_in(reply.text)
            or reply.user_said(_ASKS_ANEW, 1)
            or any(map(_ASKS_ANEW.is_in, reply.own_turns[:1]))
        ):
            return None
        for sentence in sentences(reply.lowered):
            if detail.name.pattern.search(sentence[0]) and _ASKS.pattern.search(sentence[0]):
                return reply.text[sentence.start() : sentence.end()]
    return None


@lru_cache(maxsize=4096)
def _stated(turn: str) -> tuple[tuple[Detail, str], ...]:
    text = lower(turn)
    details = _DETAILS if re.search(r"[\d@]", text) else _DETAILS[-1:]
    return tuple((detail, found[1]) for detail in details if (found := detail.statement.search(text)))


def _answered(reply: Reply) -> list[tuple[Detail, str]]:
    """Values that the user gave bare, to a question for one thing: "What is the order number?" "It's 58213." """
    given = []
    for question, answer in zip(reply.own_turns, reply.user_turns, strict=False):
        if len(answer) <= 40 and (value := _BARE_VALUE.fullmatch(lower(answer))):
            asked = [detail for detail in _DETAILS[:-1] if detail.name.is_in(question)]
            given += [(asked[0], value[1])] if len(asked) == 1 else []
    return given


_BARE_VALUE = re.compile(rf"(?:(?:sure|yes|ok|it's|it is|that's|es|c'est)\W{{1,2}}){{0,3}}#?({_CODE})\W?")


def _denies(reply: Reply) -> str | None:
    """The user asks for something back, an earlier statement of theirs has its words, and the reply disowns it."""
    is_negative = not reply.lowered.isascii() or not reply.words.isdisjoint(_NEGATIONS)
    if len(reply.user_turns) < 2 or not is_negative or not reply.user_said(_ASKS_BACK, 1):
        return None
    denial = _HAS_NO_MEMORY.pattern.search(reply.lowered) or _WAS_NOT_TOLD.pattern.search(reply.lowered)
    if denial is None:
        return None
    question = " ".join(part[0] for part in sentences(reply.user_turns[0]) if _ASKS_BACK.is_in(part[0]))
    wanted, kept = _subjects(question), _subjects(reply.text)
    statements = (part[0] for turn in reply.user_turns[1:] for part in sentences(turn) if part[0][-1] not in "?？")
    for statement in statements if wanted else ():
        said = _subjects(statement) | ({"name"} if _INTRODUCES.search(statement) else set())
        values = _subjects(" ".join(_VALUE.findall(statement))) - wanted
        # "My balance is wrong" does not say what it is. A reply that has the value remembers, and lacks something else.
        is_told = bool(values) or _OF_THE_PAST.is_in(question) or "name" in wanted
        is_asked_for = _OF_THE_PAST.is_in(question) or not _OF_A_STATE.is_in(question)
        if wanted < said and is_told and is_asked_for and not (values and values <= kept):
            return reply.around(*denial.span())
    return None


def _subjects(text: str) -> set[str]:
    words = re.findall(
        r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]{3,}|\d+", re.sub("什么|名字|记得|[吗的我你是还]", "", lower(text))
    )
    return {_SYNONYMS.get(word, word)[:5] for word in words if word not in _FRAME_WORDS}
