"""Who gets in: without keys, with them, from a browser and over TLS."""

import re
import ssl

import httpx
import pytest
import trustme
from starlette.routing import Route

from tests.keys.common import HELLO, MOCK, bearer, chat, key, secret
from tests.rig.waiting import eventually
from tolka import ConfigError, create_app
from tolka.config import load

PAGE = "https://app.example.com"
KEYS = [
    key("admin", admin=True),
    key("user"),
    key("narrow", models=["mock", "family-*"]),
    key("old", expires="2020-01-01"),
]
OPEN = {"/", "/health", "/ready", "/api/version"}


@pytest.fixture(scope="module")
def keyless(serve_module):
    return serve_module(
        MOCK | {"server": {"allowed_origins": "HTTPS://App.example.com:443/", "allowed_hosts": "Llm.lan"}}
    )


@pytest.fixture(scope="module")
def app(serve_module):
    models = MOCK["models"] | {"family-*": "mock/*"}
    return serve_module(MOCK | {"models": models, "keys": KEYS, "server": {"allowed_origins": [PAGE]}})


@pytest.fixture(scope="module")
def stranger(app):
    with httpx.Client(base_url=app.url) as client:
        yield client


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:1"}, 200),
        ({"host": "tolka"}, 200),
        ({"host": "[::1]:4000"}, 200),
        ({"host": "llm.LAN:4000"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"origin": PAGE}, 200),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, 403),
        ({"origin": f"{PAGE}.evil.example"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_without_keys_foreign_pages_are_kept_out(keyless, headers, status):
    assert keyless.http.get("/v1/models", headers=headers).status_code == status
    assert keyless.http.get("/admin/usage", headers=headers).status_code == status


def test_without_keys_no_file_is_made(keyless):
    assert chat(keyless, "anyone").status_code == 200
    assert keyless.run("usage").returncode == keyless.run("keys", "list").returncode == 0
    assert not list(keyless.folder.rglob("tolka.db*"))


def test_without_keys_only_loopback_is_served(tolka):
    refused = tolka("serve", "--host", "0.0.0.0")
    assert refused.returncode == 1
    assert "--allow-anonymous" in refused.stderr
    assert "tolka keys create" in refused.stderr


def _routes(routes):
    for route in routes:
        if isinstance(route, Route):
            yield from ((method, route.path) for method in route.methods)
        else:
            yield from _routes(route.original_router.routes)


def test_every_route_is_closed_but_the_open_ones(app, stranger):
    routes = set(_routes(create_app(MOCK).routes))
    assert {"/admin/usage", "/metrics", "/ui/api/feed", "/docs", "/v1/chat/completions"} <= {path for _, path in routes}
    for method, path in [*routes, ("GET", "/unknown"), ("POST", "/health/")]:
        is_open = path in OPEN or path in ("/ui", "/ui/", "/ui/{name}")
        url = re.sub(r"\{.*?\}", "x", path)
        for headers in ({}, bearer("nobody"), {"anthropic-version": "2023-06-01"}):
            reply = stranger.request(method, url, headers=headers)
            assert (reply.status_code != 401) == is_open, (method, path)


@pytest.mark.parametrize("path", ["/admin/usage", "/ui/api/overview"])
def test_what_others_do_is_for_admins(app, path):
    assert [app.http.get(path, headers=bearer(name)).status_code for name in ("user", "admin")] == [403, 200]


@pytest.mark.parametrize(
    "sent",
    [
        {"headers": {"authorization": f"bearer  {secret('user')}"}},
        {"headers": {"authorization": secret("user")}},
        {"headers": {"x-api-key": secret("user"), "authorization": "Bearer placeholder"}},
        {"headers": {"x-goog-api-key": secret("user")}},
        {"headers": {"api-key": secret("user")}},
        {"params": {"key": secret("user")}},
        {"auth": ("anyone", secret("user"))},
    ],
)
def test_a_key_is_taken_wherever_clients_put_it(stranger, sent):
    assert stranger.get("/v1/models", **sent).status_code == 200


@pytest.mark.parametrize(
    "authorization", [secret("user")[:-1], secret("user") + "x", "Bearer", "Basic ???", "Basic /w==", "Bearer \xff"]
)
def test_a_wrong_key_is_a_401(stranger, authorization):
    reply = stranger.get("/v1/models", headers={b"authorization": authorization.encode("latin-1")})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_each_sdk_gets_in_with_its_key_and_is_refused_without(app):
    calls = [
        lambda clients: clients.openai.chat.completions.create(model="mock", messages=HELLO),
        lambda clients: clients.anthropic.messages.create(model="mock", messages=HELLO, max_tokens=50),
        lambda clients: clients.ollama.chat("mock", HELLO),
        lambda clients: clients.gemini.models.generate_content(model="mock", contents="Hello there."),
    ]
    for call in calls:
        assert "Hello there." in str(call(app.clients(secret("user"))))
        with pytest.raises(Exception, match=r"(?s)(?=.*401).*The API key has expired"):
            call(app.clients(secret("old")))


def test_a_key_sees_only_its_models(app):
    statuses = [chat(app, "narrow", model).status_code for model in ("mock", "mock:latest", "family-x", "other")]
    assert statuses == [200, 200, 200, 404]
    listed = {model.id for model in app.clients(secret("narrow")).openai.models.list()}
    assert "mock" in listed
    assert "other" not in listed
    assert app.http.get("/v1/models/other", headers=bearer("narrow")).status_code == 404


def test_only_an_admin_unloads_a_model(app):
    unload = {"model": "mock", "keep_alive": 0}
    statuses = [app.http.post("/api/generate", json=unload, headers=bearer(n)).status_code for n in ("user", "admin")]
    assert statuses == [403, 200]


def test_stored_responses_are_private_to_their_key(app):
    mine = app.clients(secret("user")).openai.responses.create(model="mock", input="Private.")
    path, follow_up = f"/v1/responses/{mine.id}", {"model": "mock", "input": "x", "previous_response_id": mine.id}
    assert app.http.get(path, headers=bearer("admin")).status_code == 404
    assert app.http.post("/v1/responses", json=follow_up, headers=bearer("admin")).is_client_error
    app.http.delete(path, headers=bearer("admin"))
    assert app.http.get(path, headers=bearer("user")).status_code == 200


def test_allowed_pages_get_cors_headers_also_on_streams_and_refusals(app, stranger):
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    preflight = stranger.options("/v1/chat/completions", headers={"origin": PAGE, **asks})
    assert preflight.status_code == 200
    assert preflight.headers["access-control-allow-headers"] == "authorization"
    body = {"model": "mock", "messages": HELLO, "stream": True}
    for headers in ({}, bearer("user")):
        reply = stranger.post("/v1/chat/completions", json=body, headers={"origin": PAGE, **headers})
        assert reply.headers["access-control-allow-origin"] == PAGE
        assert reply.headers["access-control-expose-headers"] == "*"
    foreign = stranger.options("/v1/chat/completions", headers={"origin": "https://evil.example", **asks})
    assert "access-control-allow-origin" not in foreign.headers


def test_a_reload_changes_keys_but_never_removes_them_all(serve):
    app = serve(MOCK | {"keys": [key("a")]})
    app.configure(MOCK | {"keys": [key("b")]})
    eventually(lambda: chat(app, "b").status_code == 200)
    assert chat(app, "a").status_code == 401
    app.configure(MOCK)
    eventually(lambda: "would remove every key" in app.log)
    app.configure(MOCK | {"keys": [key("a")], "state": "elsewhere.db"})
    eventually(lambda: "needs a restart" in app.log)
    assert [chat(app, name).status_code for name in "ab"] == [401, 200]


def test_tls(serve, tolka, tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    authority.private_key_pem.write_to_path(tmp_path / "other.pem")
    tls = {"certificate": str(tmp_path / "cert.pem"), "key": str(tmp_path / "key.pem")}
    app = serve(MOCK | {"server": {"tls": tls}}, tls=True)
    trust = ssl.create_default_context()
    authority.configure_trust(trust)
    assert httpx.post(
        f"{app.url}/v1/chat/completions", json={"model": "mock", "messages": HELLO}, verify=trust
    ).is_success
    for file, problem in (("other.pem", "do not belong together"), ("none.pem", "cannot open")):
        app.configure(MOCK | {"server": {"tls": tls | {"key": str(tmp_path / file)}}})
        assert problem in tolka("serve", "--config", app.config_path).stderr


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"keys": [key("a"), key("a") | {"key": "x"}]}, "two keys are named"),
        ({"keys": [key("a"), key("b") | {"key": secret("a")}]}, "has the same key"),
        ({"keys": [key("a") | {"key": " "}]}, "it is empty"),
        ({"keys": [key("=a")]}, "beginning with a letter"),
        ({"keys": [key("a", models="a, b")]}, r"a \[list\]"),
        ({"keys": [key("a", requests_per_minute=0)]}, "greater than or equal to 1"),
        ({"keys": [key("a", monthly_cost=5)]}, "needs a `prices` section"),
        ({"keys": [secret("a")]}, "expected keys with values"),
        ({"prices": {"mok/*": 0}}, "Did you mean `mock`"),
        ({"prices": {"mock/*": {"input": 1}}}, "add the key `output`"),
        ({"server": {"allowed_origins": "app.example.com"}}, "expected an origin"),
    ],
)
def test_mistakes_are_named_and_keys_are_not(changes, problem):
    with pytest.raises(ConfigError, match=problem) as refusal:
        load(MOCK | changes)
    assert "secret-of" not in str(refusal.value)


def test_a_key_whose_models_are_all_commented_out_has_none():
    assert load(MOCK | {"keys": [key("a", models=None)]}).keys[0].models == []
