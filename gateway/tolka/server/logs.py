"""The log, as text or JSON: one line for each request, and one for each thing that the gateway has to say."""

import json
import logging
import re
import time
from functools import lru_cache
from typing import Any

import msgspec

from tolka.config.server import ServerSettings
from tolka.server.records import Record

_access = logging.getLogger("tolka.access")
_PLAIN = re.compile(r"[\w./:@+*\[\]$-]+", re.ASCII)
_encoder = msgspec.json.Encoder()


def configure(settings: ServerSettings) -> None:
    """For a process that is the gateway's own. Inside another application, that one decides where logs go."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("tolka").setLevel(logging.INFO)
    _access.handlers, _access.propagate = [logging.StreamHandler()], False


def printable(text: str) -> str:
    """A provider's words must not pass for another line, or drive the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


class AccessLog:
    def __init__(self, settings: ServerSettings) -> None:
        self._line = _json_line if settings.log_format == "json" else _text_line

    def write(self, records: list[Record]) -> None:
        if not _access.isEnabledFor(logging.INFO):
            return
        lines = map(self._line, records)
        # One write for all, unless the lines go to the handlers of an application that expects them one by one.
        for message in lines if _access.propagate else ["\n".join(lines)]:
            _access.info(message)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{_clock(int(record.created))} {record.levelname} {printable(record.message.strip())}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _instant(record.created), "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def _text_line(record: Record) -> str:
    failure = record.failure
    line = (
        f"{_clock(int(record.time + record.seconds))} {record.status} {record.method} {_word(record.path)}"
        f" {_word(failure.code) if failure else record.outcome} {_duration(record.seconds)}"
    )
    if record.model:
        line += f" model={_word(record.model)}"
    if record.target:
        line += f" target={_word(record.target)} tokens={record.input_tokens}+{record.output_tokens}"
    if record.first_token_seconds is not None:
        line += f" first_token={_duration(record.first_token_seconds)}"
    if failure or len(record.attempts) > 1:
        line += "".join(f" failed={_word(each['target'])}:{_word(each['error'])}" for each in _failures(record))
    if record.notes:
        line += " notes=" + ",".join([f"{_word(note.path)}:{note.action}" for note in record.notes])
    if record.key:
        line += f" key={_word(record.key)}"
    return f"{line} id={record.id}"


def _json_line(record: Record) -> str:
    line: dict[str, Any] = {
        "time": _instant(record.time + record.seconds),
        "level": "info",
        "message": "request",
        "id": record.id,
        "method": record.method,
        "path": record.path,
        "dialect": record.dialect,
        "key": record.key,
        "model": record.model,
        "route": record.route,
        "target": record.target,
        "status": record.status,
        "outcome": record.outcome,
        "seconds": round(record.seconds, 4),
        "input_tokens": record.input_tokens,
        "output_tokens": record.output_tokens,
    }
    if record.first_token_seconds is not None:
        line["first_token_seconds"] = round(record.first_token_seconds, 4)
    if record.failure:
        line["error"] = record.failure.code
    if record.failure or len(record.attempts) > 1:
        line["failed"] = _failures(record)
    if record.notes:
        line["notes"] = [{"path": note.path, "action": note.action} for note in record.notes]
    return _encoder.encode(line).decode()


def _failures(record: Record) -> list[dict[str, Any]]:
    return [
        {"target": each.target, "host": each.host, "error": each.failure.code, "status": each.failure.upstream_status}
        for each in record.attempts
        if each.failure
    ]


@lru_cache(maxsize=1024)
def _word(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text)


def _duration(seconds: float) -> str:
    return f"{int(seconds * 1000)}ms" if seconds < 10 else f"{seconds:.1f}s"


@lru_cache(maxsize=4)
def _clock(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))


@lru_cache(maxsize=4)
def _utc(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def _instant(moment: float) -> str:
    return f"{_utc(int(moment))}.{int(moment % 1 * 1000):03}Z"
