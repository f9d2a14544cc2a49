"""What is remembered of a request: small, bounded whatever the caller sent, and without a word of the conversation."""

import time

from msgspec import Struct

from tolka.engine.attempt import Attempt
from tolka.engine.job import Job
from tolka_codecs.model import GatewayError, Note

MAX_NAME = 200
MAX_SENTENCE = 500
# The status that nginx logs for a client that left.
CLIENT_LEFT = 499
# Any other error may be in a provider's words, or about what was sent, and so may quote the conversation.
_QUOTE_NOTHING = {
    *("invalid_api_key", "forbidden", "host_not_allowed", "origin_not_allowed", "model_not_found"),
    *("upstream_unreachable", "queue_full", "queue_timeout", "idle_timeout", "first_token_timeout"),
}
# Ollama reports some loading time for every request, since it includes finding the model that is already in memory.
_LOAD_NANOSECONDS = 5 * 10**8


class Failure(Struct, gc=False):
    kind: str
    code: str
    status: int
    upstream_status: int | None
    # Only where the words are the gateway's own.
    message: str | None


class AttemptRecord(Struct, gc=False):
    """Times are seconds since the request's arrival."""

    target: str
    provider_type: str
    host: str
    started: float
    sent: float | None
    first_token: float | None
    ended: float | None
    failure: Failure | None
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False
    # The time spent on bringing the model into memory, if it had to be, and on writing the output.
    loading: float = 0
    writing: float = 0


class Record(Struct, gc=False):
    id: str
    # Unix time.
    time: float
    method: str
    path: str
    dialect: str
    operation: str
    key: str
    model: str
    route: str
    target: str
    stream: bool
    # running, ok, cancelled, or the kind of the error.
    outcome: str
    # For a stream that failed after its headers had left, the status that the error would have had.
    status: int
    seconds: float
    first_token_seconds: float | None
    input_tokens: int
    output_tokens: int
    failure: Failure | None
    attempts: list[AttemptRecord]
    notes: list[Note] | tuple[()]
    captured: bool
    traceparent: str


def record_of(job: Job, running: bool = False) -> Record:
    ctx, http, error, usage = job.ctx, job.http, job.error, job.usage
    if error is not None:
        outcome, status = str(error.kind), error.status
    elif job.cancelled:
        outcome, status = "cancelled", CLIENT_LEFT
    else:
        outcome, status = "running" if running else "ok", 200
    return Record(
        ctx.id,
        ctx.created,
        http.method if http else "",
        http.path[:MAX_NAME] if http else "",
        job.dialect,
        job.operation,
        job.caller.name,
        ctx.model[:MAX_NAME],
        job.route,
        ctx.target[:MAX_NAME] if ctx.target else "",
        job.stream,
        outcome,
        status,
        ctx.seconds or time.monotonic() - job.started,
        ctx.first_token_seconds,
        usage.input or 0,
        usage.output or 0,
        _failure(error) if error else None,
        [_attempt(attempt, job.started) for attempt in job.attempts],
        [Note(note.path[:80], note.action, note.reason[:MAX_SENTENCE]) for note in ctx.notes] if ctx.notes else (),
        job.capture is not None,
        http.headers.get("traceparent", "")[:MAX_NAME] if http else "",
    )


def _attempt(attempt: Attempt, zero: float) -> AttemptRecord:
    provider, usage = attempt.host.provider, attempt.usage
    sent, first_token, ended = attempt.sent, attempt.first_token, attempt.ended
    record = AttemptRecord(
        attempt.target.label[:MAX_NAME],
        provider.settings.type,
        provider.url,
        attempt.started - zero,
        sent and sent - zero,
        first_token and first_token - zero,
        ended and ended - zero,
        _failure(attempt.error) if attempt.error else None,
    )
    if usage is not None:
        record.input_tokens, record.output_tokens = usage.input or 0, usage.output or 0
        record.cache_read_tokens, record.cache_write_tokens = usage.cache_read or 0, usage.cache_write or 0
        record.reasoning_tokens, record.estimated = usage.reasoning or 0, usage.estimated
        if sent and ended:
            record.writing = ended - (first_token if first_token and attempt.job.stream else sent)
        if timings := usage.timings:
            record.writing = timings.output / 1e9 if timings.output else record.writing
            record.loading = timings.load / 1e9 if timings.load and timings.load >= _LOAD_NANOSECONDS else 0
    return record


def _failure(error: GatewayError) -> Failure:
    own_words = error.code in _QUOTE_NOTHING and error.upstream_status is None
    message = error.message[:MAX_SENTENCE] if own_words else None
    return Failure(error.kind, error.code[:64], error.status, error.upstream_status, message)
