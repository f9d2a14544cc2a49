import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from scripts.provision.programs import program
from scripts.provision.service import Port, Service
from tests.observe.setting import KEYS, USER_KEY, chat, config, news, stalled
from tests.rig.environment import clean_env
from tests.rig.fake_ollama import done, say
from tests.rig.waiting import eventually


def samples(app):
    text = app.http.get("/metrics", headers={"connection": "close"}).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(app, name, **labels):
    found = samples(app)
    return sum(each.value for each in found if each.name == f"tolka_{name}" and labels.items() <= each.labels.items())


def test_requests_are_counted(serve, fake_ollama):
    app = serve(config(fake_ollama))
    fake_ollama.chat(say("Hi"), done(load_duration=2 * 10**9))
    chat(app, "chat", stream=True, logit_bias={"1": 1})
    fake_ollama.chat(say("Hi"), done(load_duration=5 * 10**7))
    for model in "chat", "spare", "busy", "nothing", 'any-"quoted\\':
        chat(app, model)

    assert total(app, "requests_total") == total(app, "request_duration_seconds_count") == 6
    assert total(app, "requests_total", route="chat", target="local/fake", dialect="openai", outcome="ok") == 2
    assert total(app, "requests_total", route="busy", outcome="overloaded") == 1
    assert total(app, "requests_total", route="", target="", outcome="not_found") == 1
    assert [total(app, "tokens_total", route="chat", type=kind) for kind in ("input", "output")] == [14, 6]
    assert total(app, "time_to_first_token_seconds_bucket", le="+Inf") == 1
    assert total(app, "queue_seconds_count", provider="local") == 2
    assert total(app, "fallbacks_total") == total(app, "fallbacks_total", target="busy/echo", reason="overloaded") == 1
    assert total(app, "notes_total", field="logit_bias", action="dropped") == 1
    assert total(app, "model_loads_total", target="local/fake") == 1


def test_a_real_prometheus_scrapes_with_a_key(serve, tmp_path):
    app = serve(config(keys=KEYS), api_key=USER_KEY)
    for model in "spare", "busy", 'any-"quoted\\':
        chat(app, model, stream=True, mystery=1)
    job = {
        "job_name": "tolka",
        "scrape_interval": "1s",
        "authorization": {"credentials": USER_KEY},
        "static_configs": [{"targets": [f"127.0.0.1:{app.port}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    port = Port()
    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{port.number}"]
    prometheus = Service(command, clean_env(tmp_path), tmp_path, port)
    prometheus.health_path = "/-/ready"

    def query(expression):
        found = httpx.get(f"{port.url}/api/v1/query", params={"query": expression}, timeout=60).json()["data"]["result"]
        return {each["metric"].get("target"): float(each["value"][1]) for each in found}

    with prometheus:
        counted = eventually(lambda: query("tolka_requests_total"), 60)
        assert counted == {"mock/echo": 1, "busy/echo": 1, 'mock/"quoted\\': 1}
        assert 0 < query("histogram_quantile(0.5, tolka_time_to_first_token_seconds_bucket)")["mock/echo"] < 60


def test_a_second_try_on_the_same_target_is_a_retry(serve):
    app = serve(config(retries={"per_host": 1}))
    chat(app, "busy")
    assert (total(app, "retries_total", target="busy/echo"), total(app, "fallbacks_total")) == (1, 0)


def test_gauges_follow_queues_and_health(serve, fake_ollama):
    app = serve(config(fake_ollama))

    def wait_in_line():
        with stalled(app):
            pass

    with ThreadPoolExecutor() as pool, stalled(app):
        pool.submit(wait_in_line)
        eventually(lambda: total(app, "host_queued_requests", provider="stuck") == 1)
        assert (total(app, "host_active_requests"), total(app, "requests_in_flight")) == (1, 2)
    eventually(lambda: total(app, "requests_total", outcome="cancelled") == 2)
    assert total(app, "requests_in_flight") == 0
    assert total(app, "host_up", provider="local") == 1
    fake_ollama.stop()
    chat(app, "chat")
    assert total(app, "host_up", provider="local") == 0


def test_no_caller_can_multiply_the_series(serve, fake_ollama):
    app = serve(config(fake_ollama))

    def series_after(numbers):
        for number in numbers:
            chat(app, f"any-{number}", **{f"field{number}": 1})
            chat(app, f"local-{number}")
            chat(app, f"unknown-{number}")
        return {(each.name, *each.labels.values()) for each in samples(app)}

    assert series_after(range(60)) == series_after(range(60, 90))
    assert total(app, "requests_total", target="mock/7") == 1
    assert total(app, "requests_total", target="mock/*") == 40
    assert total(app, "requests_total", target="local/*") == total(app, "notes_total", field="other") == 90


@pytest.mark.parametrize(("sections", "status"), [({"keys": KEYS}, 200), ({"server": {"metrics": False}}, 404)])
def test_metrics_need_a_key_and_can_be_turned_off(serve, sections, status):
    app = serve(config(**sections), api_key=USER_KEY)
    assert app.http.get("/metrics").status_code == status
    assert httpx.get(f"{app.url}/metrics").status_code == (401 if "keys" in sections else 404)


def test_workers_add_up_and_a_dead_one_still_counts(serve, valkey):
    app = serve(config(state=valkey().url), args=["--workers", "2"])
    eventually(lambda: total(app, "workers") == 2, 60)
    app.http.put("/ui/api/capture", params={"on": True})
    ids = []

    def both_have_served():
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda _: chat(app, "echo", headers={"connection": "close"}), range(8))
            ids.extend(reply.headers["x-request-id"] for reply in replies)
        return [bool(worker["count"]) for worker in news(app)["news"]] == [True, True]

    eventually(both_have_served, 60)
    assert total(app, "requests_total") == len(ids)
    assert total(app, "host_up", provider="mock") == 1
    assert all(app.http.get(f"/ui/api/requests/{each}/bodies").status_code == 200 for each in ids)

    app.http.close()
    del app.http
    worker = next(each for each in psutil.Process(app.pid).children() if each.net_connections("tcp"))
    worker.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert total(app, "requests_total") == len(ids)
