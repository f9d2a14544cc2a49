"""What `tolka serve` prints: the base URL, the models, and a request to try."""

import json
import shlex
import sys

from tolka.engine.callers import ANYONE
from tolka.engine.catalog import Catalog
from tolka.engine.engine import Engine
from tolka.engine.job import Job

MAX_NAMES = 12


async def greet(engine: Engine, scheme: str, host: str, port: int) -> None:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"{scheme}://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"
    _say(f"Tolka is serving.\n  OpenAI base URL  {url}/v1\n  Dashboard        {url}/ui")
    models = await Catalog(engine.router, Job("", ANYONE, "")).models()
    # Real models before mocks.
    models.sort(key=lambda model: engine.config.providers[model.provider].type == "mock")
    more = f" and {len(models) - MAX_NAMES} more" if len(models) > MAX_NAMES else ""
    _say(f"  Models           {', '.join(model.name for model in models[:MAX_NAMES]) or 'none yet'}{more}")
    if example := next((model.name for model in models if model.profile and model.profile.chat), None):
        body = json.dumps({"model": example, "messages": [{"role": "user", "content": "Say hello."}]})
        key = ' -H "Authorization: Bearer $TOLKA_KEY"' if engine.keyring.closed else ""
        _say(f"\nTry it:\n  curl {url}/v1/chat/completions{key} -d {shlex.quote(body)}\n")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
