import contextlib
import json

import httpx
import pytest

from tests.observe.setting import ADMIN_KEY, KEYS, PROMPT, USER_KEY, body, chat, config, news
from tests.rig.upstream import Reply, Stream

DATA = ["access", "feed", "overview", "requests/1/bodies"]


@pytest.fixture(scope="module")
def local(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture(scope="module")
def app(serve_module, local):
    return serve_module(config(local, keys=KEYS), api_key=ADMIN_KEY)


def capture(app, on):
    app.http.put("/ui/api/capture", params={"on": on}).raise_for_status()


def bodies(app, reply):
    kept = app.http.get(f"/ui/api/requests/{reply.headers['x-request-id']}/bodies")
    return {each["pane"]: each for each in kept.json()["bodies"]} if kept.status_code == 200 else None


def test_bodies_are_kept_only_while_capture_is_on(app, local):
    capture(app, False)
    before = chat(app, "chat")
    capture(app, True)
    during = chat(app, "chat", stream=True)
    panes = bodies(app, during)
    assert bodies(app, before) is None
    assert panes["asked"]["text"] == during.request.content.decode()
    assert (panes["sent"]["url"], panes["sent"]["text"]) == (f"{local.url}/api/chat", local.last.body.decode())
    assert [json.loads(line)["done"] for line in panes["received"]["text"].splitlines()] == [False, False, True]
    assert panes["answered"]["text"] == during.text
    capture(app, False)
    assert bodies(app, during) is None


def test_the_live_list_has_no_word_of_the_conversation(app, local):
    local.add_model("quoting")
    local.on("/api/generate", Reply({"error": f"cannot parse: {PROMPT}"}, 400))
    refused = app.http.post("/v1/completions", json={"model": "local-quoting", "prompt": PROMPT})
    assert PROMPT in refused.text
    chat(app, "echo")
    feed = json.dumps(news(app))
    assert refused.headers["x-request-id"] in feed and PROMPT not in feed


def test_credentials_are_removed_wherever_they_are(serve, fake_ollama):
    fake_ollama.on("/api/chat", Stream([b'{"error": "bad key provider-sec', 0.05, b'ret-key"}\n']))
    app = serve(config(fake_ollama, keys=KEYS), api_key=ADMIN_KEY)
    capture(app, True)
    tool = {"type": "mcp", "authorization": 'tool-\\"secret'}
    reply = app.clients(USER_KEY).http.post(
        "/v1/chat/completions?key=query-secret",
        json=body("chat", f"my key is {USER_KEY}", stream=True, tools=[tool]),
        headers={"cookie": "cookie-secret", "x-custom": "header-secret"},
    )
    panes = bodies(app, reply)
    assert "secret" not in json.dumps(panes) and USER_KEY not in json.dumps(panes)
    assert json.loads(panes["asked"]["text"])["tools"] == [{"type": "mcp", "authorization": "[redacted]"}]
    assert json.loads(panes["received"]["text"]) == {"error": "bad key [redacted]"}


def test_memory_is_bounded_and_the_oldest_bodies_go_first(app):
    capture(app, True)
    replies = [chat(app, "echo", "long " * 300_000, max_tokens=1) for _ in range(33)]
    newest = bodies(app, replies[-1])["asked"]
    assert (len(newest["text"]), newest["cut"], newest["size"]) == (2**20, True, len(replies[-1].request.content))
    assert bodies(app, replies[0]) is None and bodies(app, replies[5]) is not None
    for _ in range(520):
        chat(app, "echo")
    assert bodies(app, replies[-1]) is None
    assert len(news(app)["news"][0]["finished"]) == 500


def test_all_data_needs_an_admin_key_and_the_files_need_none(app):
    user = app.clients(USER_KEY).http
    with httpx.Client(base_url=app.url) as nobody:
        for client, status in (nobody, 401), (user, 403):
            assert [client.get(f"/ui/api/{path}").status_code for path in DATA] == [status] * len(DATA)
            assert client.put("/ui/api/capture", params={"on": True}).status_code == status
        assert [nobody.get(path).status_code for path in ("/ui", "/ui/dashboard.js")] == [200, 200]
        assert [nobody.get(path).status_code for path in ("/docs", "/openapi.json")] == [401, 401]
        assert nobody.get("/ui/..%2Fapi.py").status_code == 404
        assert nobody.get("/ui").headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_a_page_that_may_use_the_models_may_not_watch(serve):
    app = serve(config(server={"allowed_origins": ["*"]}))
    foreign = {"origin": "https://elsewhere.example"}
    assert chat(app, "echo", headers=foreign).status_code == 200
    assert app.http.put("/ui/api/capture", params={"on": True}, headers=foreign).status_code == 403
    assert app.http.put("/ui/api/capture", params={"on": True}, headers={"origin": app.url}).status_code == 200


def test_an_open_dashboard_does_not_hold_up_a_stop(serve):
    app = serve(config())
    with app.http.stream("GET", "/ui/api/feed") as feed:
        lines = feed.iter_lines()
        next(lines)
        app.process.terminate()
        events = 0
        with contextlib.suppress(httpx.RemoteProtocolError):
            for line in lines:
                events += line.startswith("data: ")
    # Left to itself, a feed has 30.
    assert events < 15


def test_the_dashboard_can_be_turned_off(serve):
    app = serve(config(server={"dashboard": False}))
    assert app.http.put("/ui/api/capture", params={"on": True}).json()["error"]["code"] == "dashboard_off"
