"""Signature Version 4 and the credential chain, both botocore's."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tolka.providers.bedrock.settings import BedrockSettings
from tolka.providers.cache import Lookups
from tolka_codecs.model import GatewayError
from tolka_codecs.protocols import HttpRequest

if TYPE_CHECKING:
    from botocore.credentials import Credentials, ReadOnlyCredentials

# botocore renews credentials a quarter of an hour before they expire, so a copy of this age is still good.
COPY_SECONDS = 60
# Hashing this much takes about a millisecond.
_LARGE_BODY = 2**19


class Signer:
    """Finding credentials imports botocore, reads files and may call AWS or run a program, so it is a thread's job."""

    def __init__(self, provider: str, settings: BedrockSettings, region: str) -> None:
        self._provider = provider
        self._settings = settings
        self._region = region
        self._source: Credentials | None = None
        self._copies = Lookups(lambda _: asyncio.to_thread(self._copy), COPY_SECONDS)

    @property
    def secrets(self) -> set[str]:
        copy = self._copies.known("")
        return {copy.secret_key or "", copy.token or ""} if copy else set()

    def forget(self) -> None:
        """Tools that log in to AWS write new credentials to the same file."""
        self._source = None
        self._copies.forget("")

    async def sign(self, url: str, http: HttpRequest, headers: Mapping[str, str]) -> Mapping[str, str]:
        credentials = await self._copies.get("")
        if len(http.body) > _LARGE_BODY:
            return {**headers, **await asyncio.to_thread(self._signature, credentials, url, http)}
        return {**headers, **self._signature(credentials, url, http)}

    def _signature(self, credentials: "ReadOnlyCredentials", url: str, http: HttpRequest) -> dict[str, str]:
        """It covers only the headers that it must, since a proxy may change others."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(http.method, url + http.path, data=http.body)
        SigV4Auth(credentials, "bedrock", self._region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}

    def _copy(self) -> "ReadOnlyCredentials":
        try:
            source = self._source = self._source or self._find()
            if source is not None:
                return source.get_frozen_credentials()
            problem = "none were found"
        except Exception as error:
            # Each link of the chain fails in its own way: a missing program raises OSError, bad output ValueError.
            problem = str(error)[:300]
        message = (
            f"Provider `{self._provider}` has no AWS credentials ({problem}). "
            "Give it an `api_key` or an `aws_profile`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
        raise GatewayError("bad_upstream", message, code="upstream_auth_failed")

    def _find(self) -> "Credentials | None":
        from botocore.session import Session

        settings = self._settings
        session = Session(profile=settings.aws_profile)
        session.set_config_variable("region", self._region)
        if settings.access_key_id and settings.secret_access_key:
            key, secret = settings.access_key_id.get_secret_value(), settings.secret_access_key.get_secret_value()
            token = settings.session_token.get_secret_value() if settings.session_token else None
            session.set_credentials(key, secret, token)
        return session.get_credentials()
