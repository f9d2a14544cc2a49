"""Bedrock's two services: the runtime, which runs models, and the control plane, which lists them."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

import msgspec
from msgspec.structs import replace

from tolka.config.providers import Endpoint, ProviderSettings
from tolka.providers.base import Call, Counts, Services
from tolka.providers.bedrock.settings import BedrockSettings
from tolka.providers.bedrock.signing import Signer
from tolka.providers.http import HttpProvider
from tolka.providers.paging import all_pages
from tolka.providers.together import together
from tolka_codecs.dialects.bedrock import BedrockCodec
from tolka_codecs.dialects.bedrock.backend import decode_count, encode_count
from tolka_codecs.dialects.bedrock.embeddings import Embed
from tolka_codecs.dialects.bedrock.families import BASE_MODEL, profile_of
from tolka_codecs.model import ChatRequest, EmbeddingRequest, Embeddings, GatewayError, ModelInfo, Profile, Usage
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present

MAX_PAGE = 1000


class _Model(msgspec.Struct, rename="camel"):
    model_id: str
    inference_types_supported: list[str] = []


class _InferenceProfile(msgspec.Struct, rename="camel"):
    inference_profile_id: str


class _Listing(msgspec.Struct, rename="camel"):
    model_summaries: list[_Model] = []
    inference_profile_summaries: list[_InferenceProfile] = []
    next_token: str | None = None


class _Service(HttpProvider):
    Settings: ClassVar[type[ProviderSettings]] = BedrockSettings
    codec = BedrockCodec
    remedy = "Check its region and base_url."
    signer: Signer | None = None

    async def sign(self, http: HttpRequest) -> Mapping[str, str]:
        headers = await super().sign(http)
        return headers if self.signer is None else await self.signer.sign(self.url, http, headers)

    def explain(self, error: Exception) -> GatewayError:
        if self.signer is not None and isinstance(error, GatewayError):
            self.secrets |= self.signer.secrets
            if error.code == "upstream_auth_failed":
                self.signer.forget()
        return super().explain(error)

    async def models(self) -> list[ModelInfo]:
        """The ids that can be called. Credentials that may only run models have no list."""
        try:
            listed = (await self._list("/foundation-models")).model_summaries
            names = [model.model_id for model in listed if "ON_DEMAND" in model.inference_types_supported]
            models = [ModelInfo(name, self.name) for name in names] + await all_pages(self.name, self._profiles)
        except GatewayError as error:
            if error.kind != "not_found":
                raise
            return []
        return [model for model in models if profile_of(model.name).capabilities]

    async def _profiles(self, token: str | None) -> tuple[list[ModelInfo], str | None]:
        # A signature takes the query as it is, and AWS reads a space only as %20.
        query = urlencode(present({"maxResults": MAX_PAGE, "nextToken": token}), quote_via=quote)
        page = await self._list(f"/inference-profiles?{query}")
        names = [each.inference_profile_id for each in page.inference_profile_summaries]
        return [ModelInfo(name, self.name) for name in names], page.next_token

    async def _list(self, path: str) -> _Listing:
        return await self.fetch(HttpRequest(path, method="GET"), msgspec.json.Decoder(_Listing).decode)


class BedrockProvider(_Service, Counts):
    def __init__(self, name: str, settings: BedrockSettings, endpoint: Endpoint, services: Services) -> None:
        super().__init__(name, settings, endpoint, services)
        # Behind any other address, the one host is asked for both.
        control = re.sub(
            r"^https://bedrock-runtime(?=(-fips)?\.[\w-]+\.amazonaws\.com$)", "https://bedrock", endpoint.url
        )
        self._control = _Service(name, settings, Endpoint(url=control), services)
        if not settings.api_key:
            self.signer = self._control.signer = Signer(name, settings, settings.region_of(endpoint))

    async def profile(self, model: str) -> Profile:
        return profile_of(model)

    def with_options(self, model: str, profile: Profile, options: Mapping[str, Any]) -> Profile:
        return profile_of(options[BASE_MODEL]) if BASE_MODEL in options else profile

    async def models(self) -> list[ModelInfo]:
        try:
            return await self._control.models()
        except GatewayError as error:
            if error.kind != "unreachable" or self._control.url == self.url:
                raise
        # A private network may reach only the runtime, whose answer then shows that it is up.
        return await super().models()

    async def count(self, request: ChatRequest, call: Call) -> Usage | None:
        try:
            return await self.fetch(encode_count(request, call.ctx), decode_count, call)
        except GatewayError as error:
            # Most models count nothing, and counting is a permission of its own.
            if error.kind == "not_found" or re.search(r"n.t support counting", error.message):
                return None
            raise

    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        if "titan_embeddings" not in call.ctx.profile.traits:
            return await self._invoke(request, call)
        each = await together(self._invoke(replace(request, texts=[text]), call) for text in request.texts)
        return Embeddings([vector for one in each for vector in one.vectors], sum((one.usage for one in each), Usage()))

    async def _invoke(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        backend, ctx = Embed(), call.ctx
        http = backend.encode_request(request, ctx)
        reply, headers = await self.fetch_with_headers(http, lambda body: backend.decode_reply(body, ctx), call)
        # Cohere's replies have no count of their own here.
        tokens = headers.get("x-amzn-bedrock-input-token-count", "")
        return replace(reply, usage=Usage(int(tokens))) if tokens.isdecimal() else reply
