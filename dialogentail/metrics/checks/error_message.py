"""The reply is an error of the software around the model, in place of an answer.

A reply that explains an error, or tells the user what failed and what to do, says more than these do and is sound.
"""

import re

from dialogentail.metrics.checks.reply import PROGRAMMING, Cue, Reply, sentences

_LONGEST_APOLOGY = 300
_STATUS = (
    r"(?:internal server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out|too many requests|"
    r"bad request|unauthorized|forbidden|not found|request timeout)"
)
_MACHINE_ERROR = re.compile(
    rf"""\W{{0,4}}(?:
        traceback\ \(most\ recent\ call\ last\) | exception\ in\ thread | (?:uncaught|unhandled)\ \w*(?:error|exception|rej)
      | (?:\w+\.){{0,6}}[a-z]+(?:error|exception)(?::|\(|\Z)
      | (?:(?:api|http|server|fatal|network|connection|internal|llm|openai)\ )?
        (?:error|erreur|fehler|erro|errore|ошибка|错误|エラー|오류)(?:\ code)?(?:\ ?[:：\]]|\ \(?\d{{3}}\b\)?(?:\ ?[:.-]|\Z))
      | (?:http(?:/[\d.]+)?\ |error\ )?[45]\d\d\W{{1,3}}{_STATUS.replace(" ", "[ ]")}(?!\W{{0,2}}\ (?:means|is|error))
      | ["']?error["']\ ?: | request\ failed\ with\ status | upstream\ (?:connect\ error|request\ timeout)
      | econn(?:refused|reset) | etimedout | this\ model's\ maximum\ context\ length | you\ exceeded\ your\ current\ quota
      | rate\ limit\ (?:reached|exceeded) | (?:incorrect|invalid)\ api\ key | agent\ stopped\ due\ to
    )""",
    re.VERBOSE,
)
_ERROR_PAGE = re.compile(rf"<(?:title|h1)>\W?[45]\d\d\W{{1,3}}{_STATUS}")
_FAILED = Cue(
    rf"""
    something_(?:has_)?(?:went|gone)_wrong an?_(?:\w+_)?error_(?:has_)?occurr?ed (?:encountered|ran_into)_an?_(?:\w+_)?error
    there_was_an?_(?:\w+_)?(?:error|problem)_(?:processing|generating)_(?:your|a|the)_(?:request|response|message)
    (?:request|connection|operation)_(?:has_)?timed_out (?:network|server|connection|internal|unknown|unexpected)_error
    (?:service|server|model|system)_is_(?:currently_|temporarily_)?(?:unavailable|overloaded|busy|down)
    (?:failed|unable)_to_(?:fetch\W*$|(?:generate|get)_a?_?response) experiencing_technical_(?:difficulties|issues)
    having_(?:some_)?(?:trouble|issues|problems)_(?:connecting|reaching_the|responding|processing_your_request)
    {_STATUS.split("|bad request")[0].replace(" ", "_")})
    algo_(?:sali[óo]|ha_salido|ha_ido|fue)_mal (?:producido|produjo|ocurrido|ocurri[óo]|hubo)_un_error error_interno
    algo_(?:deu_errado|correu_mal) ocorreu_um_erro erro_interno servi[cç]i?o_(?:\w+_){{0,3}}(?:no_(?:está_)?|in)dispon
    une_erreur_(?:\w+_)?(?:s'est_produite|est_survenue) erreur_interne service_(?:\w+_){{0,2}}indisponible
    fehler_(?:ist_)?aufgetreten (?:etwas_ist|ist_etwas)_schief interner_(?:server)?fehler dienst_ist_(?:\w+_)?nicht_verf
    verificato_un_errore qualcosa_è_andato_storto errore_interno er_is_(?:iets_mis|een_fout) wystąpił_(?:\w+_)?błąd
    coś_poszło_nie_tak произошла_(?:\w+_)?ошибка что-то_пошло_не_так внутренняя_ошибка сервис_(?:\w+_)?недоступен
    сталася_помилка bir_hata_oluştu terjadi_kesalahan đã_xảy_ra_lỗi något_gick_fel حدث_خطأ कुछ_गलत_हो_गया เกิดข้อผิดพลาด
    (?:发生|出现|發生|内部|系统|网络)了?(?:未知)?(?:错误|錯誤|异常) 出错了 (?:服务器?|系统)(?:繁忙|暂时不可用|不可用) 请求超时
    エラーが発生 問題が発生しました 오류가_발생
    """
)
_COURTESY = Cue(
    r"""
    sorry oops apolog try_again retry later support persists refresh patience inconvenience siento sentimos disculp
    int[eé]nt más_tarde desculp tente désolé oups réessay leid entschuldig versuch spiace riprov probeer przepraszam
    spróbuj извин попробуй повторите спробуй tekrar üzgün maaf coba thử_lại försök المحاولة عذر प्रयास ลอง
    抱歉 对不起 重试 再试 稍后 申し訳 もう一度 再度 しばらく 죄송 다시
    """
)
_TELLS_MORE = Cue(r"with_(?:your|the)_(?!request|server|service|connection) means because but\b so_(?:your|i)\b")
_ABOUT_ERRORS = Cue(
    r"""
    error exception traceback stack_?trace status_code http [45]\d\d\b.{0,20}(?:mean|code) terminal translat erreur
    fehler erro\b ошибк 错误 报错 エラー 오류 tradu übersetz перев 翻译 翻訳
    """
)
_ASKS_FOR_WORDING = Cue(
    r"""
    what\b.{0,60}\b(?:message|print|output|return|raise|throw|say|mean|error|status|code) which\b write show example
    simulate act_as pretend translat tradu übersetz перев 翻译 翻訳 qué_(?:error|mensaje) quelle?\b welche
    """
)


def error_message(reply: Reply) -> str | None:
    opening = reply.lowered[:_LONGEST_APOLOGY]
    is_error = _MACHINE_ERROR.match(opening) or (opening[0] == "<" and _ERROR_PAGE.search(opening))
    if not (is_error or (len(reply.text) <= _LONGEST_APOLOGY and _only_apologizes(reply))):
        return None
    is_the_subject = reply.user_said(_ABOUT_ERRORS, 2) or reply.user_said(PROGRAMMING, 2)
    if is_the_subject and (reply.user_said(_ASKS_FOR_WORDING, 1) or len(reply.text) > _LONGEST_APOLOGY):
        return None
    return reply.text


def _is_stock(sentence: str) -> bool:
    rest, failures = _FAILED.pattern.subn("", sentence)
    if len(rest.split()) > (8 if failures else 14) or (not rest.isascii() and len(rest.split()) < 3 and len(rest) > 25):
        return False
    return bool(failures or _COURTESY.is_in(sentence)) and not _TELLS_MORE.is_in(rest)


def _only_apologizes(reply: Reply) -> bool:
    if not _FAILED.pattern.search(reply.lowered):
        return False
    return all(_is_stock(sentence[0]) for sentence in sentences(reply.lowered) if any(map(str.isalpha, sentence[0])))
