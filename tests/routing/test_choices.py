"""Several choices that fall back."""

from tests.rig.upstream import STALL, Reply
from tests.routing.asking import chat, fleet


def test_a_time_out_after_failed_choices_still_falls_back(serve, fake_ollama, upstream):
    fake_ollama.on("/api/chat", Reply({"error": "runner died"}, 500))
    upstream.on("/chat/completions", STALL)
    config = fleet(fake_ollama)
    slow = {"type": "openai", "flavor": "openai", "base_url": upstream.url, "first_token_seconds": 0.2}
    config["providers"] |= {"slow": slow, "spare": {"type": "mock"}}
    config["models"]["any"] = ["local/fake", "slow/gpt-4o", "spare/echo"]
    assert chat(serve(config), "any", n=2, stream=True).headers["x-tolka-target"] == "spare/echo"
