"""`tolka keys` and `tolka usage` beside a running gateway, and what the SQLite file goes through."""

import csv
import io
import itertools
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from tests.keys.common import HELLO, MOCK, Gated, bearer, chat, create_key, key, secret, status_with, total, usage
from tests.rig.waiting import eventually


def _stored_usage(app):
    return json.loads(app.run("usage", "--format", "json", "--since", "2000-01-01").stdout)


def test_the_first_key_closes_the_gateway_and_revoking_it_does_not_open_it(serve):
    app = serve(MOCK)
    made = create_key(app, "first", "--models", "mock", "--requests-per-minute", 1000, "--expires", "30d")
    eventually(lambda: status_with(app, "anything") == 401)
    assert [status_with(app, made, model) for model in ("mock", "other")] == [200, 404]
    assert "--replace" in app.run("keys", "create", "first").stderr
    assert app.run("keys", "revoke", "first").returncode == 0
    eventually(lambda: status_with(app, made) == 401)
    [listed] = json.loads(app.run("keys", "list", "--format", "json").stdout)
    assert (listed["status"], listed["models"], listed["limits"]) == (
        "revoked",
        ["mock"],
        {"requests_per_minute": 1000},
    )
    app.restart()
    assert [status_with(app, made), status_with(app, "anything")] == [401, 401]
    again = create_key(app, "first", "--replace")
    eventually(lambda: status_with(app, again) == 200)
    assert status_with(app, made) == 401


def test_a_file_that_cannot_be_read_opens_nothing(serve):
    app = serve(MOCK)
    (app.folder / "tolka.db").write_bytes(b"not a database" * 100)
    eventually(lambda: status_with(app, "anything") == 503)
    assert "file is not a database" in app.log
    assert app.http.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (["keys", "create", "a b"], "letters, digits"),
        (["keys", "create", "a", "--expires", "soon"], "a span such as"),
        (["keys", "create", "a", "--expires", "2020-01-01"], "has passed"),
        (["keys", "create", "a", "--max-concurrency", "0"], "max-concurrency"),
        (["keys", "create", "a", "--monthly-cost", "5"], "needs a `prices` section"),
        (["keys", "revoke", "a"], "has that name"),
        (["usage", "--since", "2020-02-01", "--until", "2020-01-01"], "later than the last day"),
        (["serve", "--workers", "2"], "state: redis://"),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(tolka, tmp_path, args, problem):
    done = tolka(*args)
    assert done.returncode
    assert problem in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.rglob("tolka.db"))


def test_usage_as_table_json_and_csv(serve):
    app = serve(MOCK | {"models": {"*": "mock/*"}, "keys": [key("admin", admin=True), key("user")]})
    formulas = ["=1+1", "@SUM(A1)", "a;-2+3", " +1"]
    counted = [chat(app, "user", model).json()["usage"] for model in ["echo", "echo", *formulas]]
    chat(app, "admin", "echo")
    rows = usage(app, "user")
    assert total(rows, "requests") == 6
    assert total(rows, "output_tokens") == total(counted, "completion_tokens")
    assert total(rows, "input_tokens") == total(counted, "prompt_tokens")
    report = ["usage", "--key", "user", "--since", "2000-01-01"]
    assert json.loads(app.run(*report, "--format", "json").stdout) == rows
    assert app.run(*report).stdout.splitlines()[-1].split()[:2] == ["total", "6"]
    sheet = csv.DictReader(io.StringIO(app.run(*report, "--format", "csv").stdout))
    assert {row["model"] for row in sheet} == {"echo", "'=1+1", "'@SUM(A1)", "a;'-2+3", "' +1"}
    assert app.http.get("/admin/usage?until=2020-01-01", headers=bearer("admin")).json() == []


def test_a_clean_stop_loses_nothing_not_even_a_stream_that_it_cuts(serve, upstream):
    gated = Gated(upstream)
    gated.open.clear()
    providers, models = MOCK["providers"] | {"slow": gated.provider}, {"mock": "mock/echo", "slow": "slow/m"}
    app = serve({"providers": providers, "models": models, "keys": [key("user")], "server": {"drain_seconds": 0.1}})
    body = {"model": "slow", "messages": HELLO, "stream": True}
    with app.http.stream("POST", "/v1/chat/completions", json=body, headers=bearer("user")):
        assert [chat(app, "user").status_code for _ in range(5)] == [200] * 5
        app.stop()
    rows = _stored_usage(app)
    assert (total(rows, "requests"), total(rows, "estimated_requests")) == (6, 1)


def test_a_kill_under_load_leaves_the_file_whole_and_loses_at_most_a_second(serve):
    app = serve(MOCK)
    made = create_key(app, "busy", "--monthly-tokens", 10**9)
    eventually(lambda: status_with(app, "anything") == 401)
    client, answered = app.clients(made).http, []

    def load():
        with suppress(httpx.TransportError):
            while client.post("/v1/chat/completions", json={"model": "mock", "messages": HELLO}).is_success:
                answered.append(time.monotonic())

    with ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            pool.submit(load)
        eventually(lambda: answered and answered[-1] - answered[0] > 2)
        app.kill()
    with closing(sqlite3.connect(app.folder / "tolka.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    due = sum(moment < max(answered) - 1 for moment in answered)
    assert 0 < due <= total(_stored_usage(app), "requests") <= len(answered) + 4
    app.start()
    assert [status_with(app, made), status_with(app, "anything")] == [200, 401]


def test_a_newer_schema_is_refused_and_left_as_it_is(tolka, tmp_path, free_port):
    assert tolka("keys", "create", "a").returncode == 0
    [path] = tmp_path.rglob("tolka.db")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    for command in (["serve", "--port", free_port().number], ["keys", "create", "b"], ["usage"]):
        done = tolka(*command)
        assert (done.returncode, done.stderr.count("version 99")) == (1, 1)
    assert path.read_bytes() == before


def test_no_key_is_in_any_log_error_metric_file_or_upstream_request(serve, upstream):
    providers = {"up": Gated(upstream).provider}
    keys = [key("admin", admin=True), key("limited", requests_per_minute=1)]
    app = serve({"providers": providers, "models": {"m": "up/m"}, "keys": keys})
    secrets = [create_key(app, "stored"), secret("admin"), secret("limited"), secret("wrong")]
    eventually(lambda: status_with(app, secrets[0], "m") == 200)
    bodies = {
        "/v1/chat/completions": {"model": "m", "messages": HELLO},
        "/v1/responses": {"model": "m", "input": "Hello."},
        "/v1/messages": {"model": "none", "messages": HELLO, "max_tokens": 5},
        "/v1beta/models/m:generateContent": {"contents": [{"parts": [{"text": "Hello."}]}]},
        "/unknown": {},
    }
    seen, statuses = [], set()
    for each, (path, body) in itertools.product(secrets, bodies.items()):
        headers = {"authorization": f"Bearer {each}", "x-api-key": each, "x-goog-api-key": each}
        reply = app.http.post(path, json=body, headers=headers, params={"key": each})
        seen += [reply.text, str(reply.headers.raw)]
        statuses.add(reply.status_code)
    assert statuses == {200, 401, 404, 429}
    seen += [app.http.get(path, headers=bearer("admin")).text for path in ("/metrics", "/admin/usage")]
    seen += [repr(vars(request)) for request in upstream.received("*")]
    for command in (["keys", "list"], ["keys", "revoke", secrets[0]], ["check"]):
        done = app.run(*command)
        seen += [done.stdout, done.stderr]
    app.kill()
    files = [file for file in app.folder.rglob("*") if file.is_file() and file != app.config_path]
    assert {app.log_path, app.folder / "tolka.db"} <= set(files)
    everything = "\n".join([*seen, *(file.read_text("latin-1") for file in files)])
    assert not [each for each in secrets if each in everything]


def test_revocations_go_on_after_a_damaged_entry_is_mended(serve):
    app = serve({"providers": {"mock": {"type": "mock"}}, "models": {"mock": "mock/echo"}})
    app.allow_traceback = True
    client = app.clients(app.run("keys", "create", "alice").stdout.strip()).http
    with closing(sqlite3.connect(app.folder / "tolka.db", isolation_level=None)) as database:
        database.execute("INSERT INTO keys VALUES ('damaged', ?, '{')", (2**62,))
        eventually(lambda: client.get("/v1/models").status_code == 503)
        database.execute("DELETE FROM keys WHERE name = 'damaged'")
    eventually(lambda: client.get("/v1/models").is_success)
    app.run("keys", "revoke", "alice")
    assert client.get("/v1/models").status_code == 401
