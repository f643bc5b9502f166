"""A chat model behind an OpenAI-compatible endpoint: many requests at once, and no secret in anything that leaves."""

import base64
import hashlib
import importlib.util
import math
import os
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from urllib.parse import SplitResult, unquote, urlsplit

from dialogentail.errors import InputError

if TYPE_CHECKING:
    from openai import OpenAI

KEY_VARIABLE = "DIALOGENTAIL_LLM_KEY"
OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"
CONCURRENCY = 8
TIMEOUT_SECONDS = 120.0
RETRIES = 5

_OPENAI = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/|\Z)")  # with its regional hosts
_CONNECT_SECONDS = 10.0
_SHORTEST_SECRET = 6  # a stand-in key such as "x" would blot out ordinary words
_REMEDIES = {
    401: "Set {variable} to a key for this endpoint",
    403: "Set {variable} to a key that may use this model",
    404: "Check --llm_model, and --llm_url, which usually ends in /v1",
    429: "Wait, lower --llm_concurrency, or check the account's quota",
}
_UNFINISHED = {"length": "was cut off at the token limit", "content_filter": "was stopped by a content filter"}
_SMALLEST_CONTEXT = 256  # tokens; a lower count is a stand-in, as some proxies send
_MOST_CHARACTERS_A_TOKEN = 6

Messages = list[Any]


@dataclass(frozen=True)
class Refused:
    """A working endpoint gave no whole answer to one question, as when that is too long for the model."""

    why: str


class _Completion(NamedTuple):
    text: str
    finish_reason: str
    prompt_tokens: int  # 0 if the server does not say

    @classmethod
    def of(cls, body: Any) -> Self:
        choice = body.choices[0]
        content = choice.message.content or ""
        if not isinstance(content, str):  # a list of parts, in which reasoning has a type of its own
            content = "".join(part["text"] for part in content if part.get("type", "text") == "text")
        return cls(content, str(choice.finish_reason), int(getattr(body.usage, "prompt_tokens", None) or 0))


class _RequestError(Exception):
    """`may_be_the_question` unless the fault would meet any request."""

    def __init__(self, why: str, remedy: str, *, may_be_the_question: bool = False) -> None:
        self.why, self.remedy, self.may_be_the_question = why, remedy, may_be_the_question


class ChatEndpoint:
    """The official client retries a rate limit, a timeout or a server's error, and waits as long as it is told to."""

    def __init__(self, url: str, model: str, *, concurrency: int | None = None, timeout: float | None = None) -> None:
        if importlib.util.find_spec("openai") is None:
            raise InputError("llm_judge needs the openai package", remedy="Run pip install openai (the [llm] extra)")
        parts = _parse_url(url)
        self._host = parts.netloc.rpartition("@")[2].lower()
        self._url = f"{parts.scheme}://{self._host}{parts.path.rstrip('/')}"
        self._login = (unquote(parts.username or ""), unquote(parts.password or "")) if "@" in parts.netloc else None
        self._model, self._concurrency, self._timeout = model, concurrency or CONCURRENCY, timeout or TIMEOUT_SECONDS
        self._is_openai = bool(_OPENAI.match(self._url))
        self._key_variable = OPENAI_KEY_VARIABLE if self._is_openai else KEY_VARIABLE
        self._sampling: dict[str, Any] = {"temperature": 0}
        # Servers reuse model names, so the address counts. Its path may hold an account's token, so it is hashed.
        self.identity = f"{self._host}@{hashlib.sha256(ascii(self._url).encode()).hexdigest()[:8]}"

    def ask_all(self, questions: Mapping[int, Messages], *, probe: Messages) -> Iterator[tuple[int, str | Refused]]:
        """Each answer as it comes. If the endpoint is dead, those under way are given before the error.

        When a question fails and `probe`, a short and harmless one, does not, the fault is that question's alone.
        """
        if not questions:
            return
        stopped = threading.Event()
        failures: list[_RequestError] = []

        def ask(number: int) -> tuple[int, str | Refused | None]:
            try:
                return number, None if stopped.is_set() else self._ask_or_probe(client, questions[number], probe)
            except _RequestError as failure:
                stopped.set()
                failures.append(failure)
                return number, None

        # This pool's threads are daemons, unlike an executor's, so Ctrl-C does not wait for their retries.
        with self._client() as client, ThreadPool(min(self._concurrency, len(questions))) as pool:
            try:
                answers = pool.imap_unordered(ask, questions)
                yield from ((number, answer) for number, answer in answers if answer is not None)
            finally:
                stopped.set()
        if failures:
            remedy = f"{failures[0].remedy}. A run that uses the cache goes on where this one stopped"
            raise InputError(f"the endpoint at {self._host} {failures[0].why}", remedy=remedy)

    def without_secrets(self, text: str) -> str:
        """Servers quote the key that they were sent."""
        for secret in (self._key, *([self._basic_token(), *self._login] if self._login else [])):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        return text

    @property
    def _key(self) -> str:
        return os.environ.get(self._key_variable, "").strip()

    def _basic_token(self) -> str:
        return base64.b64encode(":".join(self._login or ()).encode()).decode()

    def _client(self) -> "OpenAI":
        import openai

        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self._key_variable} holds a character that no key has", remedy="Copy the key again")
        return openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",  # a local server needs no key, but the client wants one
            timeout=openai.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_SECONDS)),
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,  # keys and conversations go to the named host only
                event_hooks={"request": [] if self._is_openai else [self._replace_headers]},
            ),
        )

    def _replace_headers(self, request: Any) -> None:
        """The client fills them from the OPENAI_* variables, of which each of its releases knows more."""
        request.headers.clear()
        request.headers.update(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": "dialogentail",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.content)),
            }
        )
        if self._login or self._key:
            request.headers["Authorization"] = f"Basic {self._basic_token()}" if self._login else f"Bearer {self._key}"

    def _ask_or_probe(self, client: "OpenAI", question: Messages, probe: Messages) -> str | Refused:
        try:
            return self._ask(client, question)
        except _RequestError as failure:
            if not failure.may_be_the_question:
                raise
            self._complete(client.with_options(max_retries=1), probe, self._sampling)
            return Refused(f"the endpoint {failure.why}")

    def _ask(self, client: "OpenAI", question: Messages) -> str | Refused:
        answer = self._complete(client, question, self._sampling)
        if answer.finish_reason in _UNFINISHED:  # any verdict in it may be a draft
            return Refused(f"the model {_UNFINISHED[answer.finish_reason]}")
        if _may_be_cut(question, answer.prompt_tokens):
            first, *rest = question
            longer = [{**first, "content": first["content"] + " Read all that follows." * 8}, *rest]
            if self._complete(client, longer, self._sampling).prompt_tokens == answer.prompt_tokens:
                return Refused(
                    f"the server cut the prompt to {answer.prompt_tokens:,} tokens; give it a longer context"
                )
        return self.without_secrets(answer.text)

    def _complete(self, client: "OpenAI", question: Messages, sampling: dict[str, Any]) -> _Completion:
        import openai

        try:
            return _Completion.of(client.chat.completions.create(model=self._model, messages=question, **sampling))
        except openai.APIStatusError as error:
            status, said = error.status_code, self.without_secrets(" ".join(error.response.text.split()))
            if any(name in said.lower() for name in sampling):  # reasoning models take no temperature
                answer = self._complete(client, question, {})
                self._sampling = {}  # only now, since an error may merely quote the request
                return answer
            why = f"answered {status} {said[:300]!r}"
            remedy = _REMEDIES.get(status, "Check the server and --llm_url").format(variable=self._key_variable)
            raise _RequestError(why, remedy, may_be_the_question=status not in (401, 404, 429)) from None
        except openai.APITimeoutError:
            why, remedy = f"gave no answer in {self._timeout:g} s", "Raise --llm_timeout, or lower --llm_concurrency"
            raise _RequestError(why, remedy, may_be_the_question=True) from None
        except openai.APIConnectionError as error:
            why = self.without_secrets(f"cannot be reached ({error.__cause__ or error})")
            raise _RequestError(why, "Check that the server runs, and --llm_url") from None
        except (AttributeError, LookupError, TypeError, ValueError):  # the client hands on any body with status 200
            raise _RequestError("sent no chat completion", _REMEDIES[404], may_be_the_question=True) from None


def _may_be_cut(question: Messages, prompt_tokens: int) -> bool:
    """Ollama cuts a prompt to its context in silence, and counts what is left: too few tokens, or a round number.

    The tokenizer is unknown, so this is a suspicion. It is proved when a longer prompt gets the same count.
    """
    characters = sum(len(message["content"]) for message in question)
    is_round = abs(math.remainder(prompt_tokens, 1024)) <= 8
    return prompt_tokens >= _SMALLEST_CONTEXT and (is_round or characters > _MOST_CHARACTERS_A_TOKEN * prompt_tokens)


def _parse_url(url: str) -> SplitResult:
    """No error repeats the address, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
    except ValueError:
        is_valid = False
    if not is_valid or " " in url.strip() or not url.strip().isprintable():
        raise InputError("--llm_url is not an address", remedy="Write it like http://localhost:8000/v1")
    if parts.query or parts.fragment:
        remedy = f"End it before the ? or #, and put a key in {KEY_VARIABLE}"
        raise InputError("--llm_url cannot have a query, which the client would write to its logs", remedy=remedy)
    return parts
