"""An unload, which any host of a route may need."""

from tests.rig.upstream import Reply


def test_an_unload_reaches_every_host_that_is_up(serve, start_fake_ollama, free_port):
    fakes = [start_fake_ollama(), start_fake_ollama()]
    hosts = [free_port().url, *(fake.url for fake in fakes)]
    app = serve({"providers": {"local": {"type": "ollama", "base_url": hosts}}, "models": {"*": "local/*"}})
    assert app.ollama.generate("fake", keep_alive=0).done_reason == "unload"
    assert [fake.received("/api/generate")[-1].json["keep_alive"] for fake in fakes] == [0, 0]
    fakes[1].on("/api/generate", Reply({"error": "stuck"}, 500))
    assert app.http.post("/api/generate", json={"model": "fake", "keep_alive": 0}).status_code == 502
