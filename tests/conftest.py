"""The fixtures. Each module of `tests/rig` says how to use what they give.

serve(config, env=, args=)       a real `tolka serve` with the official clients               rig/gateway.py
tolka(*args, env=, stdin=)       runs any other command in `tmp_path`; a CompletedProcess
ollama                           the session's real Ollama: the puppets, smol and minilm      rig/servers.py, models.py
start_ollama(models=, env=)      another real Ollama, to kill or to count its loads
llama_server(model, *args)       a real llama.cpp server
valkey(*args)                    a real Valkey
upstream, start_upstream(tls=)   a scriptable fake server                                     rig/upstream.py
fake_ollama, start_fake_ollama() a fake Ollama                                                rig/fake_ollama.py
free_port()                      a `Port` (`number`, `url`) on which nothing listens
ollama_cli, chromium             paths of programs

What a factory starts is stopped when the test ends. `serve_module` and the other `..._module` factories keep it for the
whole file. A test that needs what this machine cannot get is skipped with the reason, or fails if CI is set.
"""

import contextlib
import os

import pytest
from hypothesis import HealthCheck, settings

from scripts.provision.cache import Unavailable
from scripts.provision.programs import program
from scripts.provision.service import Port
from tests.rig.environment import find_chromium
from tests.rig.fake_ollama import FakeOllama
from tests.rig.gateway import Served, run_tolka
from tests.rig.servers import LlamaServer, Ollama, Valkey
from tests.rig.upstream import Upstream

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY")]))


@pytest.fixture(scope="session", autouse=True)
def scratch_data_folder(tmp_path_factory):
    """A gateway inside the test process must not find the developer's own keys or configuration."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "LOCALAPPDATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("data")))
        patch.delenv("TOLKA_CONFIG", raising=False)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    try:
        return (yield)
    except Unavailable as reason:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(reason))


pytest_runtest_call = pytest_runtest_setup


def factories(kind, in_folder=True):
    """A fixture that starts any number of `kind` for one test, and another that keeps them for a module."""

    def factory(tmp_path_factory):
        def start(*args, **options):
            folder = [tmp_path_factory.mktemp(kind.__name__.lower())] if in_folder else []
            return running.enter_context(kind(*folder, *args, **options))

        with contextlib.ExitStack() as running:
            yield start

    return pytest.fixture(factory), pytest.fixture(factory, scope="module")


serve, serve_module = factories(Served)
start_ollama, start_ollama_module = factories(Ollama)
llama_server, llama_server_module = factories(LlamaServer)
valkey, valkey_module = factories(Valkey)
start_upstream, start_upstream_module = factories(Upstream, in_folder=False)
start_fake_ollama, start_fake_ollama_module = factories(FakeOllama, in_folder=False)


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    with Ollama(tmp_path_factory.mktemp("ollama"), ("puppet", "smol", "minilm")) as server:
        yield server


@pytest.fixture
def upstream(start_upstream):
    return start_upstream()


@pytest.fixture
def fake_ollama(start_fake_ollama):
    return start_fake_ollama()


@pytest.fixture
def tolka(tmp_path, free_port):
    def run(*args, env=None, stdin=""):
        return run_tolka(tmp_path, *args, env={"OLLAMA_BASE_URL": free_port().url, **(env or {})}, stdin=stdin)

    return run


@pytest.fixture(scope="session")
def free_port():
    with contextlib.ExitStack() as reserved:
        yield lambda: reserved.enter_context(contextlib.closing(Port()))


@pytest.fixture(scope="session")
def ollama_cli():
    return program("ollama")


@pytest.fixture(scope="session")
def chromium():
    return find_chromium()
