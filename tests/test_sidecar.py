"""docker-compose.yml without an engine: Compose reads it, and its commands run as plain processes."""

import json
import shutil
import subprocess

import pytest

from scripts.provision.cache import ROOT
from scripts.provision.programs import program
from tests.rig.environment import clean_env
from tests.rig.waiting import eventually

GATEWAYS = ["tolka", "replica-1", "replica-2"]
HELLO = [{"role": "user", "content": "hi"}]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")  # away from the developer's own .env
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [program("docker-compose"), "--profile", "replicas", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder, env=clean_env(folder)))["services"]


def run_outside_docker(serve, service, **addresses):
    """With its own command and variables, but for the addresses that only a container has."""
    assert service["command"][0] == "serve"
    assert addresses.keys() <= service["environment"].keys()
    config = service["environment"]["TOLKA_CONFIG"].replace("/etc/tolka", str(ROOT / "docker"))
    env = service["environment"] | addresses | {"TOLKA_CONFIG": config}
    return serve(env=env, args=[*service["command"][1:], "--host", "127.0.0.1"])


def test_only_the_gateways_are_published_and_only_on_loopback(services):
    published = {name: [port["host_ip"] for port in s["ports"]] for name, s in services.items() if "ports" in s}
    assert published == {name: ["127.0.0.1"] for name in GATEWAYS}


def test_the_gateway_answers_another_container_by_its_service_name(services, serve, ollama, tmp_path):
    app = run_outside_docker(serve, services["tolka"], OLLAMA_BASE_URL=ollama.url, TOLKA_STATE=tmp_path / "tolka.db")
    reply = app.openai.chat.completions.create(model="puppet", messages=HELLO, extra_headers={"host": "tolka:4000"})
    assert reply.choices[0].message.content == "Hello from the puppet!!"


@pytest.mark.parametrize(("model", "pulls"), [("fake", 0), ("absent", 1)])
def test_the_starter_model_is_pulled_only_when_it_is_missing(services, fake_ollama, ollama_cli, tmp_path, model, pulls):
    fake_ollama.on("/", "Ollama is running")
    fake_ollama.on("/api/pull", {"status": "success"})
    env = clean_env(tmp_path, {"OLLAMA_HOST": fake_ollama.url, "MODEL": model})
    env["PATH"] = f"{ollama_cli.parent}:{env['PATH']}"
    subprocess.run([word.replace("$$", "$") for word in services["starter"]["entrypoint"]], env=env, check=True)
    assert len(fake_ollama.received("/api/pull")) == pulls


def test_the_replicas_share_a_key_and_its_limit(services, serve, fake_ollama, valkey):
    assert services["replica-1"]["environment"]["TOLKA_STATE"] == "redis://valkey:6379"
    addresses = {"OLLAMA_BASE_URL": fake_ollama.url, "TOLKA_STATE": valkey(*services["valkey"]["command"][1:]).url}
    first = run_outside_docker(serve, services["replica-1"], **addresses)
    key = first.run("keys", "create", "app", "--requests-per-minute", 1).stdout.strip()
    second = run_outside_docker(serve, services["replica-2"], **addresses)

    def status(app, key):
        return app.clients(key).http.post("/v1/chat/completions", json={"model": "fake", "messages": HELLO}).status_code

    eventually(lambda: first.http.get("/v1/models").status_code == 401)
    assert [status(second, "wrong"), status(second, key), status(first, key)] == [401, 200, 429]
