"""A fake Ollama, to see the exact request or to stage a fault. It is an `Upstream`, so `on(path, ...)` overrides all.

    fake_ollama.add_model("eyes", capabilities=["completion", "vision"], context_length=8192, stop=["<end>"])
    fake_ollama.chat(say("Hel"), 0.1, say("lo"), done())       # steps as in `ndjson`; also `generate(...)`
    fake_ollama.chat(say(thinking="Hm"), call("get_weather", city="Oslo"), {"error": "runner died"})
    fake_ollama.on("/api/chat", Reply({"error": "server busy"}, 503), fake_ollama.script(say("ok"), done()))
    fake_ollama.last.json["options"]

It starts with the model "fake" (completion, tools, thinking), which says "Hello there", and "fake-embed".
`version` and `loaded` (name to window, for /api/ps) can be set.
"""

import hashlib

from tests.rig.upstream import Reply, Upstream, ndjson

CREATED = "2025-01-01T00:00:00Z"
DETAILS = {"format": "gguf", "family": "llama", "parameter_size": "135M", "quantization_level": "Q8_0"}


def say(content="", **message):
    return {"message": {"role": "assistant", "content": content, **message}, "done": False}


def call(name, /, index=0, **arguments):
    return say(
        tool_calls=[{"id": f"call_{index:08}", "function": {"index": index, "name": name, "arguments": arguments}}]
    )


def done(reason="stop", **fields):
    return say() | {"done": True, "done_reason": reason, "prompt_eval_count": 7, "eval_count": 3, **fields}


def _tagged(name):
    return name if ":" in name else f"{name}:latest"


def _model(request):
    return request.json.get("model") or request.json["name"]  # the `ollama` command uses the older field


def _merged(lines):
    """The one object that Ollama sends for `stream: false`."""
    if "error" in lines[-1]:
        return lines[-1]
    message = {}
    for line in lines:
        for key, value in line["message"].items():
            message[key] = message[key] + value if key in message and key != "role" else value
    return lines[-1] | {"message": message}


def _as_sent(line, request):
    if "message" not in line:
        return line
    line = {"model": request.json["model"], "created_at": CREATED, **line}
    if request.path == "/api/generate":
        message = line.pop("message")
        line |= {"response": message["content"]} | {key: message[key] for key in message.keys() & {"thinking"}}
    return line


class FakeOllama(Upstream):
    def __init__(self, **options):
        super().__init__(**options)
        self.version = "0.24.0"
        self.models = {}
        self.loaded = {}
        self.add_model("fake")
        self.add_model("fake-embed", capabilities=["embedding"], context_length=512)
        self.on("/api/version", lambda _: {"version": self.version})
        self.on("/api/tags", lambda _: {"models": [self._entry(name) for name in self.models]})
        self.on("/api/ps", self._ps)
        self.on("/api/show", self._for_known_model(lambda request: self.models[_tagged(_model(request))]))
        self.on("/api/embed", self._for_known_model(self._embed))
        self.chat(say("Hello"), say(" there"), done())
        self.generate(say("Hello"), say(" there"), done())

    def add_model(self, name, capabilities=("completion", "tools", "thinking"), context_length=32768, **more):
        """`more` may hold `stop` (a list), `weights` (the model whose file it shares) and parameters like `num_ctx`."""
        digest = hashlib.sha256(_tagged(more.pop("weights", name)).encode()).hexdigest()
        parameters = [f'stop "{stop}"' for stop in more.pop("stop", ())] + [f"{k} {v}" for k, v in more.items()]
        self.models[_tagged(name)] = {
            "modelfile": f"FROM /models/blobs/sha256-{digest}\n",
            "parameters": "\n".join(parameters),
            "template": "{{ .Prompt }}",
            "details": DETAILS,
            "model_info": {"general.architecture": "llama", "llama.context_length": context_length},
            "capabilities": list(capabilities),
            "modified_at": CREATED,
        }

    def chat(self, *steps):
        self.on("/api/chat", self.script(*steps))

    def generate(self, *steps):
        self.on("/api/generate", self.script(*steps))

    def script(self, *steps):
        """A handler that plays `steps` in the shape that the request asks for: chat or generate, streamed or whole."""

        def play(request):
            played = steps
            if request.json.get("stream") is False and (lines := [step for step in steps if isinstance(step, dict)]):
                played = [*(step for step in steps if not isinstance(step, dict)), _merged(lines)]
            failed = next((step for step in played if isinstance(step, dict)), {}).get("error")
            sent = (_as_sent(step, request) if isinstance(step, dict) else step for step in played)
            return ndjson(*sent, status=500 if failed else 200)

        return self._for_known_model(play)

    def _for_known_model(self, handler):
        def checked(request):
            name = _model(request)
            return (
                handler(request) if _tagged(name) in self.models else Reply({"error": f"model '{name}' not found"}, 404)
            )

        return checked

    def _entry(self, name):
        name = _tagged(name)
        digest = hashlib.sha256(repr(self.models.get(name)).encode()).hexdigest()
        return {"name": name, "model": name, "modified_at": CREATED, "size": 1000, "digest": digest, "details": DETAILS}

    def _ps(self, _):
        running = {"expires_at": "2100-01-01T00:00:00Z", "size_vram": 0}
        return {"models": [self._entry(name) | running | {"context_length": n} for name, n in self.loaded.items()]}

    def _embed(self, request):
        texts = request.json["input"]
        count = 1 if isinstance(texts, str) else len(texts)
        return {
            "model": request.json["model"],
            "embeddings": [[0.5, -0.5, 0.5, -0.5]] * count,
            "prompt_eval_count": count,
        }
