"""Edits to the configuration while the gateway serves."""

import threading

import pytest

from tests.rig.fake_ollama import done, say
from tests.rig.gateway import write_config
from tests.rig.waiting import eventually
from tests.routing.asking import chat, fleet, openings, ready


def named(name):
    return f"providers: {{mock: {{type: mock}}}}\nmodels: {{{name}: mock/echo}}\n"


def in_place(path, text):
    path.write_text(text)


def by_symlink(path, text):
    (path.parent / "new.yaml").write_text(text)
    (path.parent / "link").symlink_to("new.yaml")
    (path.parent / "link").replace(path)


@pytest.mark.parametrize("edit", [in_place, write_config, by_symlink])
def test_an_edit_takes_effect_however_it_is_saved(serve, edit):
    app = serve(named("old"))
    edit(app.config_path, named("new"))
    eventually(lambda: chat(app, "new").is_success)
    assert chat(app, "old").status_code == 404


def test_a_bad_edit_is_logged_and_the_old_configuration_serves(serve):
    app = serve(named("old"))
    app.configure(named("new").replace("type", "typ"))
    eventually(lambda: "config.yaml:1" in app.log)
    assert chat(app, "old").is_success
    app.config_path.unlink()
    app.configure(named("new"))
    eventually(lambda: chat(app, "new").is_success)


def test_streams_and_affinity_survive(serve, start_fake_ollama, threads):
    hosts, go_on = (start_fake_ollama(), start_fake_ollama()), threading.Event()
    app = ready(serve(fleet(*hosts)))
    hosts[0].chat(say("One"), go_on, say(" two"), done())
    running = threads.submit(chat, app, opening="a", stream=True)
    eventually(lambda: openings(hosts[0]))
    chat(app, opening="b")
    app.configure(fleet(*hosts, idle_seconds=100))
    eventually(lambda: "Reloaded" in app.log)
    assert chat(app, opening="b", turns=1).is_success
    assert len(openings(hosts[0])) == 1
    go_on.set()
    assert "[DONE]" in running.result().text
    chat(app, opening="a", turns=1)
    assert [openings(host) for host in hosts] == [["a", "a"], ["b", "b"]]
