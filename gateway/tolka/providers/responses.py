"""OpenAI, and every server that is compatible with it, through the Responses API."""

from typing import Any

from msgspec.structs import replace

from tolka.providers.base import Call, Counts
from tolka.providers.openai import OpenAIProvider
from tolka_codecs.dialects.openai_chat.flavors import FLAVORS, Flavor
from tolka_codecs.dialects.openai_responses import OpenAIResponsesCodec
from tolka_codecs.dialects.openai_responses.backend import decode_count, encode_count
from tolka_codecs.model import ChatRequest, GatewayError, Profile, Usage
from tolka_codecs.model.profile import ALL_SAMPLING

# What this API has or lacks, whatever the same server's chat can do.
_OF_THE_API = ("completion", "insert", "audio", "stop", "choices", "cache_marks", "call_id_pattern", "sampling")
_OPEN_SERVER: dict[str, Any] = {"media_in_results": False, "deferred_tools": False, "logprobs": False}
_DIFFERENCES: dict[str, tuple[dict[str, Any], set[str]]] = {
    "llama.cpp": (_OPEN_SERVER | {"sampling": ALL_SAMPLING}, {"functions_only", "chat_fields"}),
    "lmstudio": (_OPEN_SERVER, {"functions_only"}),
}
_NO_SUCH_PATH = (404, 405, 501)


class ResponsesProvider(OpenAIProvider, Counts):
    codec = OpenAIResponsesCodec

    def profile_of(self, flavor: Flavor, model: str) -> Profile:
        name = next(name for name, known in FLAVORS.items() if known is flavor)
        changes, traits = _DIFFERENCES.get(name, ({}, set()))
        base, profile = self.backend.profile, super().profile_of(flavor, model)
        if "no_reasoning_history" not in profile.traits:
            traits = traits | {"open_reasoning"}
        return replace(
            profile,
            **{field: getattr(base, field) for field in _OF_THE_API} | changes,
            issuer=base.issuer if name == "openai" else f"{self.dialect}:{self.name}",
            traits=profile.traits | traits,
        )

    async def count(self, request: ChatRequest, call: Call) -> Usage | None:
        try:
            return await self.fetch(encode_count(request, call.ctx), decode_count, call)
        except GatewayError as error:
            if error.upstream_status in _NO_SUCH_PATH:
                return None
            raise
