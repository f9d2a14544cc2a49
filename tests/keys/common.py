"""What the tests of keys share."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.rig.upstream import Stream, sse

MOCK = {"providers": {"mock": {"type": "mock"}}, "models": {"mock": "mock/echo", "other": "mock/echo"}}
HELLO = [{"role": "user", "content": "Hello there."}]
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}


def secret(name):
    return f"secret-of-{name}-0123456789"


def key(name, **settings):
    return {"name": name, "key": secret(name), **settings}


def bearer(name):
    return {"authorization": f"Bearer {secret(name)}"}


def chat(app, name, model="mock", **fields):
    return app.http.post(
        "/v1/chat/completions", json={"model": model, "messages": HELLO, **fields}, headers=bearer(name)
    )


def status_with(app, api_key, model="mock"):
    return app.clients(api_key).http.post("/v1/chat/completions", json={"model": model, "messages": HELLO}).status_code


def create_key(app, *args):
    done = app.run("keys", "create", *args)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def usage(app, name=None):
    rows = app.http.get("/admin/usage", params={"since": "2000-01-01"}, headers=bearer("admin")).json()
    return [row for row in rows if name in (None, row["key"])]


def total(rows, counter):
    return sum(row[counter] for row in rows)


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


class Gated:
    """Makes `upstream` an OpenAI server that reports `USAGE`, and does not finish a reply while `open` is clear."""

    def __init__(self, upstream, usage=USAGE):
        self.usage = usage
        self.upstream = upstream
        self.open = threading.Event()
        self.open.set()
        self.provider = {"type": "openai", "base_url": f"{upstream.url}/v1"}
        upstream.on("/v1/chat/completions", self._reply)

    @property
    def arrived(self):
        return len(self.upstream.received("/v1/chat/completions"))

    def _reply(self, request):
        if not request.json.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
            return Stream([self.open, json.dumps({"choices": [choice], "usage": self.usage}).encode()])
        first = {"choices": [{"index": 0, "delta": {"content": "A first piece of thirty bytes."}}]}
        last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": self.usage}
        return sse(first, self.open, last, b"data: [DONE]\n\n")
