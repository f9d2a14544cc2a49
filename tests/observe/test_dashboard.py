"""The dashboard in a real Chromium."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.provision.service import Service
from tests.observe.setting import ADMIN_KEY, KEYS, USER_KEY, chat, config, stalled
from tests.rig.environment import clean_env
from tests.rig.fake_ollama import done, say

ATTACK = "<script>window.pwned = 1</script><img src=x onerror='window.pwned = 1'>"
PANES = ["What the client sent", "What we sent on", "What came back", "What the client got"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """An uncaught error, a breach of the content security policy or a request to another host fails the test."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def local(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture(scope="module")
def app(serve_module, local):
    return serve_module(config(local))


def inspect(page, app, reply):
    page.goto(f"{app.url}/ui#requests/{reply.headers['x-request-id']}")
    return [page.get_by_role("region", name=title) for title in PANES]


def test_the_list_is_live_and_works_by_filter_and_keyboard(page, serve):
    app = serve(config())
    page.goto(f"{app.url}/ui/#requests")
    expect(page.get_by_text("No requests yet")).to_be_visible()
    rows = page.locator(".request")
    with stalled(app):
        expect(rows).to_contain_text(["live"])
    expect(rows).to_contain_text(["left"])
    chat(app, "spare")
    chat(app, "busy")
    expect(rows).to_contain_text(["503", "2 tries", "stuck"])

    page.get_by_label("Show").select_option("Failed")
    expect(rows).to_contain_text(["overloaded"])
    expect(rows).to_have_count(1)
    page.get_by_label("Filter").fill("spare")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Show").select_option("All")
    expect(rows).to_have_count(1)
    page.get_by_label("Filter").fill("")

    rows.first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline li")).to_contain_text(["overloaded · HTTP 503", "mock/echo"])
    expect(page.get_by_text("bodies were not captured")).to_be_visible()


def test_the_inspector_shows_four_panes_and_its_curl_runs(page, app, local, tmp_path):
    local.chat(say("Hello"), done())
    page.goto(f"{app.url}/ui#requests")
    with page.expect_response("**/capture?*"):
        page.get_by_label("Capture bodies").check()
    prompt = "it's $(touch owned) `touch owned` \\ 100%s"
    panes = inspect(page, app, chat(app, "chat", prompt, max_tokens=9, seed=2**53 + 1, mystery=1))
    expect(page.locator(".notes")).to_contain_text("mystery was left out: the target has no such field.")
    for pane, text in zip(panes, [f'"seed": {2**53 + 1}', '"num_predict": 9', "eval_count", "choices"], strict=True):
        expect(pane).to_contain_text(text)
    expect(panes[0].locator("mark")).to_have_text('"mystery"')

    sent = local.last.body
    for pane in panes[:2]:
        local.requests.clear()
        pane.get_by_role("button", name="Copy as curl").click()
        expect(pane.get_by_role("button")).to_have_text("Copied")
        command = page.evaluate("navigator.clipboard.readText()")
        subprocess.run(["sh", "-c", command], cwd=tmp_path, env=clean_env(tmp_path), check=True, capture_output=True)
        assert local.last.body == sent
    assert not (tmp_path / "owned").exists()

    page.get_by_label("Capture bodies").uncheck()
    expect(panes[0]).to_have_count(0)


def test_markup_from_callers_and_models_stays_text(page, app, local):
    local.chat(say(ATTACK), done())
    app.http.put("/ui/api/capture", params={"on": True})
    chat(app, f"any-{ATTACK}")
    for pane in inspect(page, app, chat(app, "chat", ATTACK, **{"<img src=x>": 1})):
        expect(pane).to_contain_text(ATTACK)
    expect(page.locator(".notes")).to_contain_text("<img src=x>")
    expect(page.locator(".list")).to_contain_text(f"any-{ATTACK}")
    assert page.locator("main img, main script").count() == 0

    page.get_by_role("link", name="Playground").click()
    page.get_by_label("Model").fill("chat")
    page.get_by_label("Message").fill(ATTACK)
    page.keyboard.press("Enter")
    expect(page.locator(".message")).to_contain_text([ATTACK, ATTACK])
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("window.pwned") is None


def test_the_playground_holds_a_conversation_and_shows_failures(page, app, local):
    def send(model, text):
        page.get_by_label("Model").fill(model)
        page.get_by_label("Message").fill(text)
        page.get_by_role("button", name="Send").click()
        return page.locator(".message").last

    local.chat(say(thinking="Hm"), say("Oslo"), done())
    page.goto(f"{app.url}/ui#playground")
    expect(page.get_by_label("Model")).to_have_value("echo")
    expect(send("chat", "Capital?")).to_contain_text(re.compile("Hm.*Oslo.*local/fake"))
    expect(send("busy", "Lost")).to_contain_text("told to fail")
    expect(send("chat", "Sure?")).to_contain_text("Oslo")
    assert [message["content"] for message in local.last.json["messages"]] == ["Capital?", "Oslo", "Sure?"]

    expect(send("stuck", "Wait here")).to_contain_text("Wait")
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("link", name="Inspect").last.click()
    expect(page.get_by_label("Inspector").locator("header").first).to_contain_text("leftstuck")


def test_a_late_list_of_models_does_not_get_into_a_name_being_typed(page, app):
    held = []
    page.route("**/v1/models", lambda route: held.append(route))
    with page.expect_request("**/v1/models"):
        page.goto(f"{app.url}/ui#playground")
    page.get_by_label("Model").focus()
    held[0].continue_()
    expect(page.locator("#models option").first).to_be_attached()
    page.keyboard.type("chat")
    expect(page.get_by_label("Model")).to_have_value("chat")


def test_the_overview_shows_hosts_and_charts_and_every_view_fits_a_phone(page, app, local):
    local.loaded = {"fake": 8192}
    reply = chat(app, "chat", stream=True)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{app.url}/ui")
    expect(page.locator(".host", has_text=local.url)).to_contain_text(re.compile("healthy.*8,192-token window"))
    expect(page.get_by_role("row", name="spare")).to_contain_text("busy/echo→mock/echo")
    expect(page.get_by_role("img", name="Time to first token").locator("rect").first).to_be_visible()
    for view in "overview", "requests", f"requests/{reply.headers['x-request-id']}", "playground", "usage":
        page.goto(f"{app.url}/ui#{view}")
        expect(page.locator(f"nav [href='ui#{view.split('/')[0]}']")).to_have_attribute("aria-current", "page")
        assert page.locator("html, main").evaluate_all("all => all.map(node => node.scrollWidth)") == [360, 360]


def test_the_pages_work_where_another_application_mounts_the_gateway(page, free_port, tmp_path):
    (tmp_path / "host.py").write_text(
        f"import fastapi, tolka\napp = fastapi.FastAPI()\napp.mount('/llm', tolka.create_app({config()!r}))"
    )
    port = free_port()
    host = Service(
        [sys.executable, "-m", "uvicorn", "host:app", "--port", port.number], clean_env(tmp_path), tmp_path, port
    )
    host.health_path = "/llm/health"
    with host:
        page.goto(f"{host.url}/llm/ui/#playground")
        expect(page.get_by_label("Model")).to_have_value("echo")
        page.get_by_label("Message").fill("Hello")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Inspect").click()
        expect(page.locator(".facts")).to_contain_text("POST /llm/v1/chat/completions")
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/v1/embeddings")).to_be_visible()


def test_signing_in_takes_an_admin_key_and_the_reference_any_key(page, serve):
    def sign_in(key):
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")

    app = serve(config(keys=KEYS), api_key=USER_KEY)
    chat(app, "echo")
    page.goto(f"{app.url}/docs")
    sign_in("sk-wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    sign_in(USER_KEY)
    page.get_by_text("/v1/chat/completions").click()
    expect(page.get_by_text("max_completion_tokens")).to_be_visible()

    page.get_by_role("link", name="Usage").click()
    expect(page.get_by_role("alert")).to_contain_text("an admin key")
    sign_in(ADMIN_KEY)
    expect(page.get_by_role("row", name="ci").get_by_role("cell")).to_contain_text(["ci", "echo", "1"])
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
