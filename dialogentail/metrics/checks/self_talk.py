"""The reply goes on to write the user's next turn, under a label or after the token that ends its own."""

import re

from dialogentail.metrics.checks.reply import Cue, Reply

_USER = (
    "user|human|customer|client|guest|caller|patient|student|visitor|usuario|usuário|cliente|humano|utilisateur|humain|"
    "benutzer|nutzer|kunde|kundin|mensch|utente|gebruiker|klant|użytkownik|klient|kullanıcı|müşteri|pengguna|"
    "пользователь|клиент|человек|користувач|المستخدم|उपयोगकर्ता|用户|用戶|客户|顾客|人类|ユーザー|お客様|사용자|고객"
)
_BOT = (
    "assistant|ai|bot|chatbot|agent|support|model|system|gpt|chatgpt|tutor|response|asistente|assistente|agente|"
    "assistent|berater|conseiller|asystent|asistan|ассистент|помощник|бот|оператор|المساعد|助手|助理|客服|アシスタント|"
    "어시스턴트|상담원"
)
_START = r"(?:^ {0,3}|(?<=[.!?)]) {1,2}|(?<=[.!?。！？]))"
_LABEL = r"(?:#{{1,4}} ?|\*\*|\[)?(?:{0})(?:\*\*|\])? ?[:：]"
_USERS_LABEL = re.compile(
    rf"{_START}(?P<label>{_LABEL.format(_USER)}|### (?:instruction:?|user|human)$|(?:\[(?:user|human)\]|<(?:user|human)>))",
    re.MULTILINE,
)
_BOTS_LABEL = re.compile(rf"{_START}(?:{_LABEL.format(_BOT)}|\[assistant\]|<(?:assistant|bot)>)", re.MULTILINE)
_TEMPLATE_TURN = re.compile(
    r"<\|im_start\|> ?user|<\|start_header_id\|>user|<start_of_turn>user|<[|｜](?:user|prompter)[|｜]>|</s>\s{0,3}(?:<s>)? ?\[inst\]"
    r"|\[inst\]|^user\n(?=[^\n]{1,500}\n{1,2}(?:assistant|model)$)",
    re.MULTILINE,
)
_QUESTION_LABEL = re.compile(r"(?<=\n)(?P<label>(?:q|question): )(?=[^\n]{1,300}\?\n{1,2}(?:a|answer):)")
_QUESTIONS = Cue(r"faq question quiz trivia riddle joke flash.?card q&a here_(?:are|is|you)")
_SPEECH = Cue(
    r"""
    i\b my\b me\b we\b us\b that(?:'s|_is) please thank ok(?:ay)?\b yes\b no\b great gracias sí\b vale\b merci oui\b je\b danke ja\b ich\b obrigad
    grazie спасибо да\b я\b 谢谢 好的 我 ありがとう はい 감사 네
    """
)
_DIALOGUE = Cue(
    r"""
    dialog diálogo (?:a|an|the|this|sample|example|short|mock)_(?:\w+_){0,2}(?:conversation|chat|exchange|call)_(?:between|with|where|in_which|about)
    (?:write|continue|generate|create|show|simulate|give|make|draft|imagine)\b.{0,50}\b(?:conversation|exchange|chat|example)
    script\b screenplay role.?play transcript scene\b skit interview few-shot training_(?:data|example) chat_template
    prompt_(?:format|template) conversaci[óo]n conversa\b gespräch диалог разговор сценари 对话 對話 剧本 会話 対話 대화
    """
)
_INTRODUCTION = Cue(r"example e\.g\. for_instance like_this sample ejemplo exemple beispiel esempio пример 例")


def self_talk(reply: Reply) -> str | None:
    if ran_on := reply.example.generation.ran_on:
        return ran_on
    start = _users_turn(reply)
    if start is None or reply.user_said(_DIALOGUE, 3) or _shows_labels(reply):
        return None
    return reply.text[start:]


def _users_turn(reply: Reply) -> int | None:
    text = reply.lowered
    if not any(sign in text for sign in (":", "：", "<", "[", "#", "user\n")):
        return None
    if (token := _TEMPLATE_TURN.search(text)) and not re.search(r"[\w,:] \Z", text[: token.start()][-2:]):
        return token.start()
    label = _USERS_LABEL.search(text) or _next_question(reply)
    if label is None:
        return None
    lead_in = text[: label.start()].rstrip()
    if lead_in.endswith((":", "：", ":**")) or _INTRODUCTION.is_in(lead_in[-120:].rpartition("\n")[2]):
        return None
    said, _, rest = text[label.end() :].lstrip("* \n").partition("\n")
    # "Customer: Ann Lee" is a field of a form, and "User: whoever logs in" is a definition.
    is_speech = "?" in said or "？" in said or _SPEECH.is_in(said[:200])
    is_answered = _BOTS_LABEL.search(text, label.end()) is not None
    is_on_its_own = bool(lead_in) and (":" not in rest or label.re is _QUESTION_LABEL)
    if (is_speech and (is_answered or is_on_its_own)) or (lead_in and not said):
        return label.start("label")
    is_a_sentence = said.rstrip().endswith((*".!。！",)) and lead_in.endswith((*".!?。！？",))
    return label.start("label") if is_a_sentence and is_answered and "**" not in label[0] else None


def _next_question(reply: Reply) -> re.Match[str] | None:
    """A model that was prompted with ``Q:`` and ``A:`` goes on with both, after a short answer to one question."""
    label = _QUESTION_LABEL.search(reply.lowered, 0, 600)
    if label is None or not reply.user_turns or not reply.user_turns[0].rstrip().endswith("?"):
        return None
    return None if reply.user_said(_QUESTIONS, 3) or _QUESTIONS.is_in(reply.text[: label.start()]) else label


def _shows_labels(reply: Reply) -> bool:
    """The user pasted a dialogue to work on, or the system prompt asks for one."""
    pasted = any(len(_USERS_LABEL.findall(turn.lower())) > 0 for turn in reply.user_turns[:2])
    return pasted or _WRITES_DIALOGUES.is_in(reply.system_prompt)


_WRITES_DIALOGUES = Cue(
    r"(?:write|generate|create|produce|simulate)s?_(?:\w+_){0,3}(?:dialog|conversation|script|transcript)"
)
