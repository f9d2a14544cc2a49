import json
import logging
import re

import httpx

from tests.observe.setting import KEYS, PROMPT, USER_KEY, body, chat, config, stalled
from tests.rig.upstream import Reply
from tests.rig.waiting import eventually
from tolka import create_app


def line_of(app, reply):
    [line] = eventually(lambda: [line for line in app.log.splitlines() if reply.headers["x-request-id"] in line])
    return line


def test_a_request_is_one_readable_line(serve):
    app = serve(config(keys=KEYS), api_key=USER_KEY)
    line = line_of(app, chat(app, "spare", stream=True, mystery=1))
    assert re.fullmatch(
        r"[\d-]+ [\d:]+ 200 POST /v1/chat/completions ok \S+s model=spare target=mock/echo tokens=\d+\+5"
        r" first_token=\S+s failed=busy/echo:overloaded notes=mystery:dropped key=ci id=\w+",
        line,
    )
    assert " 401 POST /v1/chat/completions invalid_api_key " in line_of(app, chat(app.clients("wrong-key"), "echo"))
    with stalled(app) as reply:
        pass
    assert " 499 POST /v1/chat/completions cancelled " in line_of(app, reply)
    assert USER_KEY not in app.log and "wrong-key" not in app.log


def test_a_wrong_base_url_shows_in_the_log(serve):
    app = serve(config())
    assert " 404 POST /chat/completions unknown_url " in line_of(app, app.http.post("/chat/completions"))


def test_every_line_is_json_and_none_quotes_the_prompt(serve, fake_ollama):
    fake_ollama.on("/api/chat", Reply({"error": f"cannot parse: {PROMPT}"}, 500))
    app = serve(config(fake_ollama, server={"log_format": "json"}))
    reply = chat(app, "chat")
    assert PROMPT in reply.text
    line = json.loads(line_of(app, reply))
    assert (line["status"], line["outcome"], line["target"]) == (502, "bad_upstream", "local/fake")
    assert line["failed"] == [{"target": "local/fake", "host": fake_ollama.url, "error": "bad_upstream", "status": 500}]
    assert all(json.loads(each)["time"].endswith("Z") for each in app.log.splitlines())
    assert PROMPT not in app.log


def test_what_a_caller_names_stays_one_short_line(serve):
    app = serve(config())
    forged = "x\n200 POST forged \x1b[2J\u2028" + "y" * 100_000
    for reply in chat(app, forged), chat(app, "echo", **{forged: 1}), app.http.get("/v1/models/a%0Ab%1B"):
        line = line_of(app, reply)
        assert line.isprintable() and len(line) < 600 and re.match(r"[\d-]+ [\d:]+ \d{3} ", line)


def test_the_last_lines_are_written_at_shutdown_unless_the_log_is_off(serve):
    for access_log in True, False:
        app = serve(config(server={"access_log": access_log}))
        reply = chat(app, "echo")
        app.stop()
        assert (reply.headers["x-request-id"] in app.log) == access_log


async def test_a_host_application_gets_one_log_record_for_each_request(caplog):
    app = create_app(config())
    with caplog.at_level(logging.INFO, "tolka.access"):
        async with (
            app.router.lifespan_context(app),
            httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client,
        ):
            ids = [(await client.post("/v1/chat/completions", json=body("echo"))).headers["x-request-id"] for _ in "ab"]
    assert [message.rpartition("id=")[2] for message in caplog.messages] == ids
