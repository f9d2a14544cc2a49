"""Short ways to ask a gateway, and to see where the request went."""

import json

from tests.rig.waiting import eventually


def chat(app, model="fake", opening="hi", turns=0, **fields):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": opening}]
    messages += [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "More."}] * turns
    return app.http.post("/v1/chat/completions", json={"model": model, "messages": messages, **fields})


def last_event(response):
    return json.loads([line for line in response.text.split("\n") if line.startswith("data: {")][-1][6:])


def openings(fake):
    """The opening of each conversation that reached this host, in order."""
    bodies = (request.json for request in fake.received("/api/chat"))
    return [body["messages"][1]["content"] for body in bodies if body.get("messages")]


def ready(app):
    """Waits until every host has been probed, and returns the gateway."""
    eventually(lambda: app.http.get("/ready").status_code == 200)
    return app


def fleet(*hosts, **settings):
    urls = [host if isinstance(host, dict) else host.url for host in hosts]
    return {"providers": {"local": {"type": "ollama", "base_url": urls, **settings}}, "models": {"*": "local/*"}}


def with_spare(config, model="fake"):
    """Adds the route "either", which falls back from the model to a mock."""
    config["providers"]["spare"] = {"type": "mock"}
    config["models"]["either"] = [f"local/{model}", "spare/echo"]
    return config
