"""Tolka works when it is installed as users install it: outside the checkout, with only what it declares."""

import re
import subprocess
import sys

import pytest

from scripts.provision.cache import ROOT, Unavailable


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    # pip resolves the declared dependencies, at the tested versions, so that a new release cannot fail this test.
    pins = re.findall(r"^\w.*?(?= \\$)", (ROOT / "requirements/dev.txt").read_text(), re.MULTILINE)
    (folder / "pins.txt").write_text("\n".join(pins))
    return folder


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        raise Unavailable("this copy of the source is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_serves_a_real_request(source, venv, tmp_path, serve, ollama):
    pip = venv / "bin/pip"
    run(pip, "uninstall", "--yes", "tolka", cwd=venv)
    run(pip, "install", "--no-compile", "--constraint", "pins.txt", source(tmp_path), cwd=venv)
    where = run(
        venv / "bin/python", "-c", "import tolka, tolka_codecs as c; print(*tolka.__path__, *c.__path__)", cwd=venv
    )
    assert where.count(str(venv)) == 2

    app = serve(env={"OLLAMA_BASE_URL": ollama.url}, exe=venv / "bin/tolka")
    stream = app.openai.chat.completions.create(
        model="puppet", messages=[{"role": "user", "content": "hi"}], stream=True
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "Hello from the puppet!!"


def test_the_starter_configuration_serves_ollama_and_mock(serve, ollama):
    app = serve((ROOT / "config.yaml").read_text(), env={"OLLAMA_BASE_URL": ollama.url})
    for model, expected in {"puppet": "Hello from the puppet!!", "mock": "marco"}.items():
        reply = app.openai.chat.completions.create(model=model, messages=[{"role": "user", "content": "marco"}])
        assert expected in reply.choices[0].message.content
