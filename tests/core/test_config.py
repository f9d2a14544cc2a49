"""The configuration file, as people write it."""

import pytest
import trustme

from tolka.config import ConfigError, load

GOOD = """\
providers:
  local:
    type: ollama
    base_url: http://127.0.0.1:1
models:
  gpt-4o: local/qwen3:8b  # naïve
  "*": local/*
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load(tmp_path / "config.yaml")

    return read


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("base_url", "baseurl", 4, "Did you mean `base_url`?"),
        ("models:", "modles:", 5, "Did you mean `models`?"),
        ("type: ollama", "type: olama", 3, "Did you mean `ollama`?"),
        ("    type: ollama\n", "", 2, "needs a `type`"),
        ('"*": local/*', "gpt-4o: local/x", 7, "Remove or rename"),
        ('"*": local/*', "*: local/*", 7, "in quotes"),
        ('"*": local/*', "a: locl/x", 7, "Did you mean `local`?"),
        ('"*": local/*', "a: qwen3", 7, "PROVIDER/MODEL"),
        ('"*": local/*', "a: local/*", 7, "this name has none"),
        ('"*": local/*', "a:\n    targets: [local/x]\n    think: maybe", 9, "boolean"),
        ('"*": local/*', "a:\n    targets: [local/x]\n    profile: {vison: true}", 9, "Did you mean `vision`?"),
        ('"*": local/*', "4.1: local/x", 7, "in quotes"),
        ("http://127.0.0.1:1", "${TOLKA_TEST_UNSET}", 4, "TOLKA_TEST_UNSET is not set"),
        ("http://127.0.0.1:1", "${TOLKA_TEST_UNSET:x}", 4, "${NAME:-default}"),
        ("http://127.0.0.1:1", "ftp://host", 4, "expected an address"),
        ("http://127.0.0.1:1", "http://host:port", 4, "ort"),
        ("    base_url", "\tbase_url", 4, "tabs"),
        ("models:", "server:\n  port: high\nmodels:", 6, "integer"),
        ("models:", "server:\n  port: true\nmodels:", 6, "not a switch"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_remedy(read, old, new, line, words):
    with pytest.raises(ConfigError) as refusal:
        read(GOOD.replace(old, new))
    assert f"config.yaml:{line}:" in str(refusal.value)
    assert words in str(refusal.value)


@pytest.mark.parametrize("mistake", ["api_key: SECRET\n    api_key: SECRET", "api_key: [SECRET]", "api_key: SECRET: x"])
def test_a_refusal_never_quotes_a_key(read, mistake):
    with pytest.raises(ConfigError) as refusal:
        read(GOOD.replace("type: ollama", f"type: ollama\n    {mistake}"))
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(read, encoding):
    assert read(GOOD.replace("\n", "\r\n"), encoding).model_dump() == read(GOOD).model_dump()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("gpu", "http://gpu:11434"),
        ("10.0.0.2:8080", "http://10.0.0.2:8080"),
        ("http://gpu:11434/", "http://gpu:11434"),
        ("http://gpu:11434/api", "http://gpu:11434"),
        ("https://example.com/ollama/v1/", "https://example.com/ollama"),
        ("http://api", "http://api"),
    ],
)
def test_an_ollama_address_is_taken_as_typed(read, typed, meant):
    assert read(GOOD.replace("http://127.0.0.1:1", typed)).providers["local"].endpoints[0].url == meant


def test_variables_are_values_and_never_structure(read, monkeypatch):
    monkeypatch.setenv("PORT", "4100")
    monkeypatch.setenv("MODEL", "a: #b")
    config = read(GOOD.replace("qwen3:8b", "${MODEL}") + "server:\n  port: ${PORT}\n  host: ${TOLKA_TEST_UNSET:-::1}\n")
    assert (config.server.port, config.server.host, config.models["gpt-4o"].targets[0].model) == (4100, "::1", "a: #b")


def test_check_prints_the_routes_or_the_mistake(tolka, tmp_path):
    (tmp_path / "good.yaml").write_text(GOOD, encoding="utf-8")
    good = tolka("check", env={"TOLKA_CONFIG": "good.yaml"})
    assert (good.returncode, "gpt-4o  -> local/qwen3:8b" in good.stdout) == (0, True)
    missing = tolka("check", "--config", "absent.yaml")
    assert (missing.returncode, "absent.yaml: No such file" in missing.stderr) == (1, True)


def test_serving_beyond_loopback_without_keys_is_refused(tolka):
    refused = tolka("serve", "--host", "0.0.0.0")
    assert (refused.returncode, "--allow-anonymous" in refused.stderr) == (1, True)


def test_a_port_in_use_is_named(tolka, upstream):
    refused = tolka("serve", "--port", upstream.port)
    assert (refused.returncode, f"127.0.0.1:{upstream.port}" in refused.stderr) == (1, True)


def test_a_ca_file_is_found_beside_the_configuration_and_checked(read, tmp_path):
    text = GOOD.replace("models:", "    ca_file: ca.pem\nmodels:")
    with pytest.raises(ConfigError, match=r"config.yaml:5: .*cannot open"):
        read(text)
    (tmp_path / "ca.pem").write_text("not a certificate")
    with pytest.raises(ConfigError, match=r"config.yaml:5: .*holds no certificate"):
        read(text)
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    assert read(text).providers["local"].ca_file == tmp_path / "ca.pem"
