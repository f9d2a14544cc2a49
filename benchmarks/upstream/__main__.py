"""The fake upstream's server: `python -m benchmarks.upstream PORT...`."""

import asyncio
import sys
from contextlib import suppress

import msgspec
import uvloop
from aiohttp import web

from benchmarks.traffic.cue import MARK, Cue
from benchmarks.upstream import chat, discovery, retrieval

_ANSWERS = discovery.ANSWERS | retrieval.ANSWERS
_PNG_START = b"iVBORw0KGgo"  # an image counts as a mark


class _Asked(msgspec.Struct):
    stream: bool | None = None


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def _error(status: int, message: str) -> web.Response:
    return _json(msgspec.json.encode({"error": message}), status)


async def _handle(request: web.BaseRequest) -> web.StreamResponse:
    action = request.path.replace(":", "/").rpartition("/")[2]
    body = await request.content.read()
    if action in _ANSWERS:
        return _json(msgspec.json.encode(_ANSWERS[action](msgspec.json.decode(body or b"{}"))))
    if action not in chat.RENDERERS:
        return _error(404, f"the fake upstream has no {request.path}")

    cue = Cue.find(body)
    if (marks := body.count(MARK.encode()) + (_PNG_START in body)) < cue.marks:
        return _error(400, f"only {marks} of the request's {cue.marks} marked parts arrived")
    if cue.script == "fail":
        return _error(500, "failing on cue")
    reply = chat.render(action, cue)
    asked = msgspec.json.decode(body, type=_Asked).stream
    if asked or "stream" in action or (asked is None and action == "chat"):
        return await _stream(request, reply, cue)
    return _json(reply.body)


async def _stream(request: web.BaseRequest, reply: chat.Rendered, cue: Cue) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": reply.stream_type})
    with suppress(ConnectionError):
        await response.prepare(request)
        assert request.transport
        if cue.script == "cut":
            request.transport.write(reply.burst[: len(reply.burst) // 2])
            request.transport.close()
        elif cue.gap_ms:
            for number, frame in enumerate(reply.tokens):
                await response.write(frame if number else reply.before + frame)
                await asyncio.sleep(cue.gap_ms / 1000)
            await response.write_eof(reply.after)
        else:
            request.transport.write(reply.burst)
    return response


async def _serve(ports: list[int]) -> None:
    runner = web.ServerRunner(web.Server(_handle, access_log=None, handler_cancellation=True))
    await runner.setup()
    for port in ports:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve([int(port) for port in sys.argv[1:]]))
