"""Signing in to AWS, with dummy credentials and a server on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clouds.converse import AWS_ENV, CLAUDE, answer, refusal, signature_holds
from tests.rig.gateway import write_config
from tests.rig.waiting import eventually

KEYS = {"AWS_ACCESS_KEY_ID": "AKIDDUMMY", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_SESSION_TOKEN": "dummy-token"}


def config(upstream, **settings):
    provider = {"type": "bedrock", "base_url": upstream.url, "region": "us-east-1", **settings}
    return {"providers": {"aws": provider}, "models": {"*": "aws/*"}}


def ask(app, text="Hi"):
    return app.http.post(
        "/v1/chat/completions", json={"model": CLAUDE, "messages": [{"role": "user", "content": text}]}
    )


@pytest.fixture(autouse=True)
def says_hello(upstream):
    upstream.on("/model/*", answer({"text": "Hello"}))


def test_every_request_has_a_signature_that_holds_for_what_arrived(serve, upstream):
    upstream.on("/foundation-models", {"modelSummaries": []})
    upstream.on("/inference-profiles", lambda request: {} if "nextToken" in request.query else {"nextToken": "a+/="})
    app = serve(config(upstream), env=AWS_ENV | KEYS)
    assert [ask(app, text).status_code for text in ("Hé", "x" * 2**20)] == [200, 200]
    app.http.get("/v1/models")
    assert any("nextToken" in request.query for request in upstream.requests)
    assert all(signature_holds(request, "dummy-secret") for request in upstream.requests)
    assert not signature_holds(upstream.last, "another-secret")
    assert upstream.last.headers["x-amz-security-token"] == "dummy-token"


def test_keys_in_the_configuration_win_and_stay_out_of_errors(serve, upstream):
    keys = {"access_key_id": "AKIDOWN", "secret_access_key": "own-secret", "session_token": "own-token"}
    upstream.on("/model/*", refusal(403, "InvalidSignatureException", "Bad own-token.\n\nThe Canonical String: own-to"))
    reply = ask(serve(config(upstream, **keys), env=AWS_ENV | KEYS))
    assert signature_holds(upstream.last, "own-secret")
    assert (reply.status_code, reply.json()["error"]["code"]) == (502, "upstream_auth_failed")
    assert "own-to" not in reply.text


def test_a_slow_credential_program_holds_up_nothing_else(serve, upstream, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    printed = json.dumps({"Version": 1, "AccessKeyId": "AKIDRUN", "SecretAccessKey": "run-secret"})
    (tmp_path / "login").write_text(f"touch {started}; until [ -e {go} ]; do sleep 0.02; done; echo '{printed}'")
    (tmp_path / "aws").write_text(f"[profile work]\ncredential_process = sh {tmp_path / 'login'}\n")
    app = serve(config(upstream, aws_profile="work"), env=AWS_ENV | {"AWS_CONFIG_FILE": tmp_path / "aws"})
    with ThreadPoolExecutor() as pool:
        try:
            reply = pool.submit(ask, app.clients("other"))
            eventually(started.exists)
            assert (app.http.get("/health").status_code, reply.done()) == (200, False)
        finally:
            go.touch()
        assert reply.result().status_code == 200
    assert signature_holds(upstream.last, "run-secret")


def test_refused_credentials_are_looked_up_again(serve, upstream, tmp_path):
    def log_in(secret):
        (tmp_path / "keys").write_text(f"[default]\naws_access_key_id = AKID\naws_secret_access_key = {secret}\n")

    log_in("old")
    app = serve(config(upstream), env=AWS_ENV | {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "keys"})
    assert ask(app).status_code == 200
    log_in("new")
    expired = refusal(403, "ExpiredTokenException", "The security token included in the request is expired")
    upstream.on(
        "/model/*", lambda request: answer({"text": "Hi"})(request) if signature_holds(request, "new") else expired
    )
    eventually(lambda: ask(app).status_code == 200)


def test_a_profile_that_does_not_exist_is_named(serve, upstream):
    message = ask(serve(config(upstream, aws_profile="nobody"), env=AWS_ENV | KEYS)).json()["error"]["message"]
    assert ("no AWS credentials" in message, "nobody" in message, upstream.requests) == (True, True, [])


def test_only_an_api_key_works_without_botocore(serve, tolka, upstream, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['botocore'] = None")
    env = AWS_ENV | KEYS | {"PYTHONPATH": tmp_path}
    checked = tolka("check", "--config", write_config(tmp_path / "c.yaml", config(upstream)), env=env)
    assert (checked.returncode != 0, "`bedrock` extra" in checked.stdout + checked.stderr) == (True, True)
    assert ask(serve(config(upstream, api_key="dummy"), env=env)).status_code == 200


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"region": None}, "signed for a region"),
        ({"region": "Virginia"}, "not the name of an AWS region"),
        ({"access_key_id": "AKID"}, "give both"),
        ({"api_key": "dummy", "aws_profile": "work"}, "only one of"),
    ],
)
def test_settings_that_cannot_sign_in_stop_start_up(tolka, upstream, tmp_path, settings, words):
    path = write_config(tmp_path / "c.yaml", config(upstream, **settings))
    checked = tolka("check", "--config", path, env=AWS_ENV | KEYS)
    assert (checked.returncode != 0, words in checked.stdout + checked.stderr) == (True, True)
