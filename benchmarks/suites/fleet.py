"""Later turns of interleaved conversations on two real Ollama hosts, each with one prompt cache."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

import aiohttp

from benchmarks.harness import programs, servers
from benchmarks.harness.options import Options
from benchmarks.harness.process import scratch
from benchmarks.harness.report import Ratio, Table
from benchmarks.traffic.calls import WrongReply
from benchmarks.traffic.conversations import Json, prose
from scripts.provision.programs import program
from tests.rig.models import family_folder
from tests.rig.servers import Ollama

_MODEL = "smol"
_PINNED, _TOLKA, _LITELLM = "pinned by hand, no gateway", "Tolka", "LiteLLM"
_PROMPT_WORDS, _LATER_TURNS, _REPLY_TOKENS = 300, 4, 8


def prepare(options: Options) -> None:
    program("ollama")
    family_folder(_MODEL)
    if "litellm" in options.peers:
        programs.program("litellm")


async def _turn(session: aiohttp.ClientSession, url: str, messages: list[Json]) -> float:
    """Adds the reply to the conversation, and gives the seconds that it took."""
    request = {"model": _MODEL, "messages": messages, "max_tokens": _REPLY_TOKENS, "temperature": 0}
    began = time.perf_counter()
    async with session.post(f"{url}/v1/chat/completions", json=request) as response:
        if response.status != 200 or not (text := (await response.json())["choices"][0]["message"]["content"]):
            raise WrongReply(f"{url} answered {response.status}: {await response.text()}")
    messages.append({"role": "assistant", "content": text})
    return time.perf_counter() - began


async def _converse(session: aiohttp.ClientSession, urls: Sequence[str], seed: int) -> float:
    """One new conversation through each URL. They take turns in a shuffled order, which round robin cannot follow."""
    rng = random.Random(seed)
    system = {"role": "system", "content": "You answer questions about the user's notes."}
    talks = [(url, [system]) for url in urls]
    later = []
    for turn in range(1 + _LATER_TURNS):
        for url, messages in rng.sample(talks, len(talks)):
            messages.append({"role": "user", "content": f"{prose(rng, 5 if turn else _PROMPT_WORDS)}. What is this?"})
            seconds = await _turn(session, url, messages)
            later += [seconds] if turn else []
    return statistics.mean(later)


async def run(options: Options) -> list[Table]:
    with ExitStack() as stack:
        hosts = [stack.enter_context(Ollama(scratch(), [_MODEL])).url for _ in range(2)]
        config = {"providers": {"fleet": {"type": "ollama", "base_url": hosts}}, "models": {_MODEL: f"fleet/{_MODEL}"}}
        ways = {_PINNED: hosts, _TOLKA: [stack.enter_context(servers.tolka(config)).url] * 2}
        if "litellm" in options.peers:
            litellm = servers.litellm([(_MODEL, f"ollama_chat/{_MODEL}", host) for host in hosts])
            ways[_LITELLM] = [stack.enter_context(litellm).url] * 2

        samples = defaultdict(list)
        async with aiohttp.ClientSession(headers={"authorization": f"Bearer {servers.KEY}"}) as session:
            for host in hosts:  # loads the model
                await _turn(session, host, [{"role": "user", "content": "Say hello."}])
            for seed, name in enumerate(options.alternate(list(ways))):
                samples[name].append(await _converse(session, ways[name], seed))

    table = Table(f"Mean time of a later turn: two conversations of {_PROMPT_WORDS} words on SmolLM2-135M")
    for name, seconds in samples.items():
        table.rows[name] = {"seconds": statistics.median(seconds)}
        for other in (_PINNED, _LITELLM):
            if other in samples and name not in (other, _PINNED):
                table.rows[name][f"against {other}"] = Ratio.of(seconds, samples[other])
    return [table]
