"""Prints the CPU seconds of one chat through the library: `python -m benchmarks.harness.library CONFIG REQUEST`."""

import asyncio
import sys
import time
from pathlib import Path

import msgspec

from benchmarks.traffic.calls import WrongReply
from benchmarks.traffic.conversations import Json
from benchmarks.traffic.cue import Cue, reply_tokens
from tolka import Gateway


async def _chat(config: str, request: Json, cue: Cue) -> float:
    async with Gateway.from_file(config) as gateway:
        await gateway.complete_chat(request["model"], [{"role": "user", "content": str(Cue())}])  # imports, discovers
        began = time.process_time()
        reply = await gateway.complete_chat(request["model"], request["messages"], tools=request.get("tools"))
        seconds = time.process_time() - began
    said = (
        msgspec.json.encode(reply.tool_calls[0]["function"]["arguments"]).decode()
        if reply.tool_calls
        else reply.content
    )
    if said != "".join(reply_tokens(cue)):
        raise WrongReply(f"the library answered {said[:600]}")
    return seconds


if __name__ == "__main__":
    body = Path(sys.argv[2]).read_bytes()
    print(asyncio.run(_chat(sys.argv[1], msgspec.json.decode(body), Cue.find(body))))
