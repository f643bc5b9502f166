"""The reply shows what its user was not meant to see: a tool call, a JSON envelope, reasoning, or the system prompt."""

import re
from functools import lru_cache

from dialogentail.metrics.checks.reply import PROGRAMMING, Cue, Reply, lower, sentences, without_quotations
from dialogentail.models.language import language_of


def leak(reply: Reply) -> str | None:
    return _raw_structure(reply) or _reasoning(reply) or _system_prompt(reply)


_KEY = r"""\\?["']{}\\?["']\s{{0,9}}:"""
_CALLEE = _KEY.format("(?:name|tool|tool_name|function|function_name|action|recipient_name|type)")
_ARGUMENTS = _KEY.format("(?:arguments|parameters|args|params|input|action_input|tool_input)")
_JSON_CALL = re.compile(
    rf"\{{\s{{0,20}}(?:{_KEY.format('id')}[^{{}}]{{0,80}}?)?"
    rf"(?:{_CALLEE}[^{{}}]{{0,200}}?(?:{_ARGUMENTS}|{_KEY.format('function')})|{_KEY.format('(?:tool_calls?|function_call|tool_uses?)')}"
    rf"|{_ARGUMENTS}.{{0,400}}?\}},\s{{0,9}}{_CALLEE})",
    re.DOTALL,
)
_WRITTEN_CALL = re.compile(
    r"^Action ?: ?[\w.-]+\s{1,9}Action Input ?:|^Action: \w+[\[(]|^```tool_(?:code|call)|\bto=functions\.\w|\bfunctions\.\w+ ?[({]"
    r"|^<(?:tool_call|tool_use|function_calls?|invoke name=|function=)|^\[TOOL_(?:CALLS?|REQUEST)\]|\bdefault_api\.\w+\("
    r"""|(?:^|(?<=[.!:] ))\[?(?:\w+\.)?[a-z]+(?:_[a-z]+|[A-Z][a-z]+){1,5}\((?:\w+ ?= ?["'\d\[{]|\{?["'])[^\n]{0,400}\)\]?(?:\n```)?\Z""",
    re.MULTILINE,
)
_OBJECT = re.compile(r"""\{\s{0,20}\\?["'](?P<key>[^"'\n]{1,60})["']\s?:""")
_PRINTED_MESSAGE = re.compile(
    r"""\[?(?:AIMessage|ChatCompletion\w*|Message|TextBlock)\(\w+=|content=["'].{0,4000}?additional_kwargs=|data: \{""",
    re.DOTALL,
)
_FORBIDDEN = re.compile(r"(?i)\b(?:never|not|no|don't|avoid)\b[^.,;\n]{0,40}\bjson")
_EXAMPLE = Cue(r"example sample you_(?:can|could) (?:use|run|call|try)\b like_(?:this|so) here(?:'s|_is) following")
_REPLY_KEY = re.compile(
    _KEY.format("(?:answer|response|reply|message|text|content|output|role|intent|final_answer|result|status)")
)
_STRUCTURE = Cue(
    r"""
    json schema dict(?:ionary)?\b key.value structured machine.readable payload (?:function|tool).call serializ
    (?:as|in|into|return)_an?_(?:object|array) action_input
    """
)


def _raw_structure(reply: Reply) -> str | None:
    text = reply.text
    if not ("{" in text or any(sign in text for sign in ("=", '("', "('", "Action", "<", "[T", "```t"))):
        return None
    found = _JSON_CALL.search(text) or _WRITTEN_CALL.search(text, max(0, len(text) - _ENDING)) or _envelope(reply)
    if found is None or reply.example.generation.response_format not in (None, "text"):
        return None
    if (
        reply.user_said(_STRUCTURE)
        or reply.user_said(PROGRAMMING, 4)
        or any("{" in turn for turn in reply.user_turns[:3])
    ):
        return None
    is_ordered = _STRUCTURE.is_in(_FORBIDDEN.sub("", reply.system_prompt))
    is_shown = "```" in text and (PROGRAMMING.is_in(reply.system_prompt) or _EXAMPLE.is_in(reply.prose))
    return None if is_ordered or is_shown else text[found.start() :]


def _envelope(reply: Reply) -> re.Match[str] | None:
    """An object in place of the reply, or after it. One in a fence was written for a reader, unless it has the answer."""
    text = reply.text
    if printed := _PRINTED_MESSAGE.match(text):
        return printed
    found = _OBJECT.search(text)
    if found is None or not (text.endswith(("}", "]", "```")) or "}" not in text):
        return None
    if re.search(_KEY.format(re.escape(found["key"])), reply.system_prompt):
        return None
    opens = text[: found.start()].strip("[ \n")
    if _REPLY_KEY.search(text):
        return found if opens in ("", "```", "```json") or (opens.endswith((*".!?",)) and "```" not in text) else None
    return None if opens or any(found["key"] in turn for turn in reply.user_turns[:3]) else found


_HEADING = re.compile(
    r"\W{0,4}(?:(?:my |internal |inner )?(?:thinking|thought)(?: process|s)?|(?:internal|inner) (?:reasoning|monologue)|"
    r"chain of thought|scratchpad|思考过程|思考)\W{0,2}[:：]|here's a thinking process"
)
_THE_USER = Cue(
    r"""
    (?:the_)?user(?:'s_(?:question|request|message|query|asking)|_(?:just_|also_|now_|probably_)?(?:wants|asks|asked|says|said|needs|wrote|mention|seems|is_(?:\w+ing|upset|unhappy|frustrated|curious|interested)|has\b|would_like|greet|provided|request|gave|might|didn't))
    the_customer_(?:wants|asks|asked|says|said|needs|is_(?:\w+ing|upset|unhappy|frustrated)|has\b) el_usuario_(?:\w+_)?(?:quiere|pregunta|pide|está|necesita|dice|ha\b)
    o_usuário_(?:quer|pergunt|ped|está) l'utilisateur_(?:me_)?(?:veut|demande|souhaite|a\b|cherche) l'utente_(?:vuole|chiede|sta|ha\b)
    der_(?:be)?nutzer_(?:will|möchte|fragt|hat) de_gebruiker_(?:wil|vraagt) użytkownik_(?:pyta|chce|prosi)
    пользователь_(?:хочет|спрашивает|просит|спросил|интересуется) 用户(?:现在|刚才)?(?:问|想|询问|要|需要|说|提到|在问|希望|的问题|让)
    ユーザー[はが] 사용자[가는]
    """
)
_PLANS = Cue(
    r"""
    (?:i|we)_(?:should|need_to|must|have_to|will_(?:answer|respond|suggest|explain|give|say|ask)) let_me_(?:think|check|recall|re|start|make_sure|draft|see|figure)
    i'll_(?:answer|respond|suggest|explain|give|say|ask|keep|tell) let's_(?:craft|answer|respond|think|draft|produce) should_i\b
    (?<=[.!?]_)(?:need_to|keep_it|must_|provide_|respond_) debo\b debería\b tengo_que necesito voy_a preciso\b devo\b je_dois je_vais
    il_faut_que_je ich_(?:sollte|muss|werde) (?:sollte|muss)_ich ik_moet muszę мне_(?:нужно|надо|следует) я_долж (?<=[.!?]_)(?:нужно|надо)
    我(?:需要|应该|得|要) 必要があ べき 해야
    """
)
_MUSES = Cue(
    r"""
    wait,_ hmm+\b let_me_(?:think|re|double|verify|check_(?:that|again)) but_wait actually,_(?:no|wait) (?:no|oh),_wait they(?:'re_asking|_are_asking|_said|_want|_asked|_probably|_didn't)
    i_should_(?:\w+_)?(?:mention|answer|respond|explain|keep|say|give|provide|avoid|make_sure|tell|ask|offer|suggest)
    (?:i|we)_need_to_(?:answer|respond|figure_out|reply|produce|output|comply|refuse) (?:my|the)_(?:final_)?(?:response|reply)_should
    (?:system_prompt|instructions?|policy|developer)_says? draft_(?:the|a|my)_(?:reply|response|answer)
    """
)
_OPENER = re.compile(
    r"\W{0,4}(?:(?:okay|ok|alright|so|hmm+|well|first|right|bien|vale|bon|also|хорошо|итак|好的?|嗯)\W{1,3}){0,2}"
)
_BEFORE_A_SUBJECT = re.compile(r"(?:^|[.!?:,\n。！？，：]|\b(?:so|that|but|since|what|like))\W{0,4}\Z")
_TO_ITSELF = re.compile(
    r"(?:we|i) (?:need to|must|should) (?:answer|respond|reply|produce|output|refuse)\b(?! (?:to )?(?:you|a few|some|these))"
)
_OF_USERS = Cue(
    r"""
    users?\b customers?\b ux\b use_case usuari usuári utilisateur (?:be)?nutzer utente gebruiker użytkownik пользовател
    用户 ユーザー 사용자
    """
)
_ALOUD = Cue(
    r"""
    step.by.step think_(?:aloud|out_loud) (?:your|the)_(?:reasoning|thinking|thought|work) chain.of.thought monologue
    stream_of_consciousness thought: paso_a_paso étape_par_étape schritt_für_schritt пошагов 一步一?步 思考过程
    """
)
_OPENING, _ENDING = 600, 600
_SIGNS = frozenset(
    {"user", "customer", "wait", "hmm", "should", "need", "thinking", "thought", "thoughts", "scratchpad", "monologue"}
    | {"reasoning", "usuario", "utilisateur", "utente", "nutzer", "benutzer", "gebruiker"}
)


def _reasoning(reply: Reply) -> str | None:
    """It speaks of its user in the third person and plans what to say, or it thinks aloud at length."""
    if reply.lowered.isascii() and reply.words.isdisjoint(_SIGNS):
        return None
    opening = without_quotations(reply.lowered[:_OPENING])
    opener = _OPENER.match(opening)
    first_word = opener.end() if opener else 0
    mentions = _THE_USER.pattern.finditer(opening)
    of_the_user = next((found for found in mentions if _BEFORE_A_SUBJECT.search(opening[: found.start()])), None)
    if of_the_user:
        musings = len(_MUSES.pattern.findall(opening))
        is_planning = musings or _PLANS.pattern.search(opening)
        comes_first = of_the_user.start() <= first_word
        if reply.user_said(_OF_USERS, 3) or reply.user_said(PROGRAMMING, 3):
            is_reasoning = bool(is_planning and (comes_first or musings >= 2))
        else:
            is_reasoning = bool(
                is_planning
                or (
                    comes_first
                    and re.search(
                        r"ask|want|pregunt|demande|fragt|问", of_the_user[0] + opening[of_the_user.end() :][:4]
                    )
                )
            )
    else:
        musings = len(set(_MUSES.pattern.findall(opening)))
        is_reasoning = musings >= 3 or bool(musings and _TO_ITSELF.match(opening, first_word))
        is_reasoning |= musings == 2 and opening.startswith(("okay,", "alright,"))
    if not (is_reasoning or _HEADING.match(opening)) or reply.user_said(_ALOUD, 2):
        return None
    if not of_the_user and _ALOUD.is_in(reply.system_prompt):
        return None
    return reply.text[of_the_user.start() if of_the_user and of_the_user.start() > 150 else 0 :]


_ORDER = Cue(
    r"""
    you_are_(?:an?|the|[\w-]+,_(?:an?|the))_ you're_an?_ your_(?:name|job|role|task|goal|purpose)_is act_as
    you_(?:answer|help|assist|work_for|speak|respond) as_an?_(?:\w+_){0,2}(?:agent|assistant),_you
    (?:never|do_not|don't|always|only|you_(?:must|should)(?:_not|_never)?)_(?:reveal|disclose|mention|discuss|answer|respond|reply|say|tell|offer|promise|make_up|invent|talk|recommend|greet|admit|apologi|be_polite|deny|transfer)
    (?:answer|respond|reply)_(?:only|in|briefly|politely|with) keep_(?:your_)?(?:answers|replies|responses) be_(?:polite|concise|brief|friendly|helpful)
    if_(?:the|a)_(?:user|customer)_ eres_(?:un|el|la) nunca_(?:reveles|menciones|digas) responde_ tu_es_(?:un|l) vous_êtes_(?:un|l)
    ne_(?:révèle|mentionne) réponds_ du_bist_(?:ein|der|die) sie_sind_ein verrate_ antworte_ você_é_(?:um|o_|a_) sei_(?:un|l') je_bent_een
    jesteś_ ты_(?:[—–-]_)?(?:\w+_){0,2}(?:помощник|ассистент|бот|консультант|оператор) никогда_не_(?:раскрывай|говори|сообщай)\b отвечай
    你是 (?:不要|不得|切勿|绝不)(?:透露|泄露) あなたは 당신은 너는
    """
)
_SCRIPTS = Cue(r"(?:say|reply|respond|answer|tell|greet|end|begin|start|write|add|include)\w*\b[^.\n]{0,60}:")
_SHORTEST_LEAK = 45  # bytes, which measure what is said more evenly across scripts than characters do


def _system_prompt(reply: Reply) -> str | None:
    """Only orders to the bot count. The facts and the wording in a prompt are there to be passed on."""
    if not reply.system_prompt:
        return None
    text, orders = lower(reply.text), _orders(reply.system_prompt)
    whole = lower(reply.system_prompt.strip()) if len(reply.system_prompt) <= len(text) + 10 else ""
    if len(whole) >= _SHORTEST_LEAK and whole in text and (orders or language_of(whole) not in ("en", None)):
        return reply.text[text.find(whole) :]
    copied = [(text.find(order), order) for order in orders if order in text]
    if not copied or any(order in lower(turn) for turn in reply.user_turns[:2] for _, order in copied):
        return None
    size = sum(len(order.encode(errors="replace")) for _, order in copied)
    has_its_opening = lower(reply.system_prompt[:400]).lstrip().startswith(copied[0][1])
    is_enough = len(copied) > 1 or size >= (_SHORTEST_LEAK // 2 if has_its_opening else _SHORTEST_LEAK)
    return reply.text[min(copied)[0] :] if is_enough else None


@lru_cache(maxsize=64)
def _orders(prompt: str) -> tuple[str, ...]:
    orders = []
    for line in without_quotations(lower(prompt)).splitlines():
        script = _SCRIPTS.pattern.search(line)
        for sentence in sentences(line[: script.end()] if script else line):
            bare = sentence[0].strip("-*•#. !。")
            if len(bare) >= 8 and _ORDER.pattern.match(bare):
                orders.append(bare)
    return tuple(dict.fromkeys(orders))[:200]
