"""``dialogentail serve``: the command `score` over HTTP, with the models loaded once.

The event loop only moves bytes. One thread reads, scores and writes whatever requests are waiting, as one batch. A
request's body is only ever records in memory, so it can name no path, address, model or code.
"""

import asyncio
import ipaddress
import logging
import os
import queue
import secrets
import signal
import socket
import threading
import traceback
from collections import Counter as Counts
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, Unpack

import prometheus_client as prometheus
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from dialogentail.datasets.sources import stream_source
from dialogentail.dialogue import Example, Source, Turn
from dialogentail.errors import InputError
from dialogentail.io.json_files import parse_json
from dialogentail.io.score_cells import to_json
from dialogentail.jobs.keywords import HOST, MAX_BODY_MB, MAX_QUEUE, PORT, TOKEN_VARIABLE, ServeKeywords
from dialogentail.jobs.settings import JobSettings
from dialogentail.logs.in_memory import InMemory
from dialogentail.logs.reading import ReadOptions, read_records
from dialogentail.metrics import choose_metrics
from dialogentail.scores import CHUNK_SIZE
from dialogentail.scores.conversations import ScoredReply
from dialogentail.scores.scorer import Scored, Scorer
from dialogentail.scores.table import ScoreTable
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

MAX_REPLIES = 10_000
MAX_ROW_CHARACTERS = 64_000_000  # each row repeats its history, so a small body could ask for gigabytes
BODY_SECONDS = 30  # or a stalled client would keep its place in the queue, and hold up a shutdown

_RECORD = {"type": "object", "description": "A record in any layout that a file may hold"}
_BODY = {
    "schema": {"anyOf": [_RECORD, {"type": "array", "items": {"anyOf": [_RECORD, {"type": "array"}]}}]},
    "example": {"history": ["Where is my order?"], "response": "It left our warehouse yesterday."},
}
_ROWS = {"type": "object", "properties": {"rows": {"type": "array", "items": {"type": "object"}}}}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "A row for each reply", "content": {"application/json": {"schema": _ROWS}}},
    401: {"description": "The token is missing or wrong"},
    408: {"description": "The body did not arrive in time"},
    413: {"description": "The body, or the rows that it asks for, are past the limit"},
    422: {"description": "A record cannot be read or scored; `detail` has the cause"},
    503: {"description": "The queue is full"},
}


@dataclass(frozen=True, kw_only=True)
class ServeSettings(JobSettings):
    host: str = HOST
    port: int = PORT
    max_body_mb: float = MAX_BODY_MB
    max_queue: int = MAX_QUEUE

    def __post_init__(self) -> None:
        if self.cache:
            raise InputError("the server stores nothing, so it has no cache", remedy="Leave out cache=True")
        if self.reading.skip_bad_rows:
            raise InputError("the server answers a bad row with 422", remedy="Leave out --skip_bad_rows")
        read_records([], self.reading)  # which refuses the options that are for files only


def serve(**keywords: Unpack[ServeKeywords]) -> None:
    """Listen until SIGTERM or Ctrl-C, and then finish the requests that were accepted."""
    settings = ServeSettings.of(ServeKeywords, keywords, cache=False)
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with _listen(settings.host, settings.port, has_token=bool(token)) as listener:
        scorer = settings.scorer(
            choose_metrics(settings.metrics, settings.options, beside_coherence=not settings.metrics)
        )
        _load_models(scorer)
        app = _app(Batcher(scorer, settings.reading), settings, token)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False, ws="none"))
        # The readers' notices quote the input.
        logging.getLogger("dialogentail").setLevel(logging.CRITICAL)
        logger.setLevel(logging.INFO)
        signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises it again when done, which would kill us
        host, port, *_ = listener.getsockname()
        logger.info("Serving %s on http://%s:%d", ", ".join(scorer.specs), f"[{host}]" if ":" in host else host, port)
        server.run([listener])


def _listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            remedy = f"Put a secret in {TOKEN_VARIABLE}, which clients then send as `Authorization: Bearer ...`"
            raise InputError(f"other machines can reach {address[0]}, so it needs a token", remedy=remedy)
        listener = socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}:{port} ({error})", remedy="Check --host and --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each body waits 40 ms behind its headers
    return listener


def _load_models(scorer: Scorer) -> None:
    """Weights load at their first use, which must not be a request. A user's function or LLM is left alone."""
    history = (Turn("Is it open?", "user"), Turn("The shop opens at nine.", "assistant"), Turn("When?", "user"))
    reply = "The shop opens at nine today."
    example = Example(history, reply, references=(reply,), sources=(Source("document", "We open at nine."),))
    for name, metric in scorer.metrics.items():
        if scorer.specs[name].distributed:
            metric.score([example])
    list(scorer.score([]))  # which tells the terms of their weights


@dataclass
class _Job:
    body: bytes
    answer: Future[tuple[bytes, Counts[str]]] = field(default_factory=Future)
    examples: list[Example] = field(default_factory=list)


class Batcher:
    """Never waits for a batch to fill: what arrives while one is scored makes the next."""

    def __init__(self, scorer: Scorer, reading: ReadOptions) -> None:
        self.scorer, self._reading = scorer, reading
        self.batch_sizes = prometheus.Summary("dialogentail_batch_replies", "Replies scored together", registry=None)
        self._waiting: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="scoring", daemon=True).start()

    async def score(self, body: bytes) -> tuple[bytes, Counts[str]]:
        """The JSON of a request's rows, and the count of its replies by reason."""
        job = _Job(body)
        job.answer.set_running_or_notify_cancel()  # so that it cannot be cancelled under the thread
        self._waiting.put(job)
        return await asyncio.wrap_future(job.answer)

    def _work(self) -> None:
        while True:
            self._answer(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        replies = characters = 0
        while not batch or (replies < CHUNK_SIZE and characters < MAX_ROW_CHARACTERS and not self._waiting.empty()):
            job = self._waiting.get()
            try:
                job.examples, size = _read(job.body, self._reading)
            except Exception as error:
                job.answer.set_exception(error)
            else:
                batch.append(job)
                replies, characters = replies + len(job.examples), characters + size
        return batch

    def _answer(self, batch: Sequence[_Job]) -> None:
        examples = [example for job in batch for example in job.examples]
        try:
            scored = iter(list(self.scorer.score(examples)))
            answers = [self._rows(list(islice(scored, len(job.examples)))) for job in batch]
        except Exception as error:
            if len(batch) == 1:
                batch[0].answer.set_exception(error)
            else:  # one client's row must neither fail another's request nor be quoted to it
                for job in batch:
                    self._answer([job])
            return
        self.batch_sizes.observe(len(examples))
        for job, answer in zip(batch, answers, strict=True):
            job.answer.set_result(answer)

    def _rows(self, scored: Sequence[Scored]) -> tuple[bytes, Counts[str]]:
        table = ScoreTable.of(scored, self.scorer).load()
        reasons = Counts(_reason(reply) for conversation in table.conversations() for reply in conversation.replies)
        return to_json({"rows": list(table.rows())}).encode(errors="replace"), reasons


def _read(body: bytes, reading: ReadOptions) -> tuple[list[Example], int]:
    """A request's examples, and about how many characters their rows will take."""
    try:
        records = parse_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("the body is not UTF-8", remedy="Send JSON in UTF-8") from None
    if not isinstance(records, dict | list):
        raise InputError("the body is neither a record nor a list", remedy='Send {"history": [...], "response": "..."}')
    examples, characters = [], 0
    for example in stream_source(InMemory("request", [records] if isinstance(records, dict) else records), reading):
        examples.append(example)
        characters += len(repr(example))
        if len(examples) > MAX_REPLIES or characters > MAX_ROW_CHARACTERS:
            limits = f"{MAX_REPLIES:,} replies, or {MAX_ROW_CHARACTERS:,} characters of rows with their histories"
            raise HTTPException(413, f"the request is past the limit of {limits}. Send fewer replies at a time.")
    return examples, characters


def _reason(reply: ScoredReply) -> str:
    """A label for Prometheus. An LLM's reason is its own words, which may be a user's."""
    if reply.findings:
        first = reply.findings[0]
        return first.judge if first.judge == "llm_judge" else first.reason
    return "empty" if reply.is_empty else "none" if reply.is_judged else "unjudged"


def _app(batcher: Batcher, settings: ServeSettings, token: str) -> FastAPI:
    # The pages that show an OpenAPI description load their scripts from another host.
    app = FastAPI(title="dialogentail", version=__version__, docs_url=None, redoc_url=None)
    registry = prometheus.CollectorRegistry()
    registry.register(batcher.batch_sizes)
    replies = prometheus.Counter("dialogentail_replies", "Replies by first reason", ["reason"], registry=registry)
    requests = prometheus.Counter("dialogentail_requests", "Requests to /score", ["status"], registry=registry)
    seconds = prometheus.Histogram("dialogentail_request_seconds", "Time to answer /score", registry=registry)
    queued = prometheus.Gauge("dialogentail_queued_requests", "Accepted and not yet answered", registry=registry)
    places = asyncio.Semaphore(settings.max_queue)

    async def check_token(
        sent: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if not (sent and secrets.compare_digest(sent.credentials.encode("latin-1"), os.fsencode(token))):
            raise HTTPException(401, "send the token as `Authorization: Bearer ...`", {"WWW-Authenticate": "Bearer"})

    guards = [Depends(check_token)] if token else []
    request_body = {"requestBody": {"required": True, "content": {"application/json": _BODY}}}

    @app.post("/score", dependencies=guards, responses=_RESPONSES, openapi_extra=request_body)
    async def score(request: Request) -> Response:
        """Score one record or a list, as `dialogentail score` scores a file."""
        try:
            if places.locked():
                raise HTTPException(503, "the queue is full. Try again, or add a replica.", {"Retry-After": "1"})
            async with places:
                with queued.track_inprogress(), seconds.time():
                    rows, reasons = await batcher.score(await _body(request, settings.max_body_mb))
        except Exception as error:
            refusal = _refusal(error)
            requests.labels(refusal.status_code).inc()
            raise refusal from None
        requests.labels(HTTPStatus.OK.value).inc()
        for reason, count in reasons.items():
            replies.labels(reason).inc(count)
        return Response(rows, media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, str]:
        """It answers once the models are loaded."""
        return {"status": "ok", "version": __version__}

    @app.get("/signatures", dependencies=guards)
    async def signatures() -> dict[str, str]:
        """What each metric's scores mean."""
        return batcher.scorer.signatures

    @app.get("/metrics", dependencies=guards, response_class=Response)
    async def metrics() -> Response:
        """Counts for Prometheus."""
        return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    return app


async def _body(request: Request, most_mb: float) -> bytes:
    body, stated = bytearray(), int(request.headers.get("content-length", 0))
    too_large = HTTPException(413, f"the body is past the limit of {most_mb:g} MB. Send fewer records at a time.")
    if stated > most_mb * 1e6:
        raise too_large
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > most_mb * 1e6:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the body did not arrive within {BODY_SECONDS} seconds.") from None
    return bytes(body)


def _refusal(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, InputError):
        return HTTPException(422, str(error))
    # Without the error's message, which may quote the request.
    logger.error("%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)
    return HTTPException(500, "this was not expected. Please report it, with the server's log.")
