"""The configuration and the calls that these tests share."""

import json

ADMIN_KEY = "sk-admin-0123456789abcdefghijklmnopqrstuvwxyz"
USER_KEY = "sk-user-0123456789abcdefghijklmnopqrstuvwxyz"
KEYS = [{"name": "ops", "key": ADMIN_KEY, "admin": True}, {"name": "ci", "key": USER_KEY}]
PROMPT = "the launch code is swordfish"


def config(ollama=None, **sections):
    providers = {
        "mock": {"type": "mock"},
        "busy": {"type": "mock", "fail": {"status": 503}},
        "stuck": {"type": "mock", "fail": {"stall_after": 1}, "max_concurrency": 1},
    }
    models = {
        "echo": "mock/echo",
        "spare": ["busy/echo", "mock/echo"],
        "busy": "busy/echo",
        "stuck": "stuck/echo",
        "any-*": "mock/*",
    }
    if ollama is not None:
        providers["local"] = {"type": "ollama", "base_url": ollama.url, "api_key": "provider-secret-key"}
        models |= {"chat": "local/fake", "local-*": "local/*"}
    return {"providers": providers, "models": models, "retries": {"per_host": 0}, **sections}


def body(model, prompt=PROMPT, **fields):
    return {"model": model, "messages": [{"role": "user", "content": prompt}], **fields}


def chat(client, model, prompt=PROMPT, headers=None, **fields):
    return client.http.post("/v1/chat/completions", json=body(model, prompt, **fields), headers=headers)


def stalled(client):
    """A stream that stays open inside `with`."""
    return client.http.stream("POST", "/v1/chat/completions", json=body("stuck", stream=True))


def news(client):
    """The first event of the dashboard's feed."""
    with client.http.stream("GET", "/ui/api/feed") as feed:
        return json.loads(next(line for line in feed.iter_lines() if line.startswith("data: "))[6:])
