"""The settings that all types of provider share. Each type adds its own in a subclass."""

import re
import ssl
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator

from tolka.config.section import Count, Mistake, OneOrMore, ProfileOverrides, Seconds, Section, Weight, unknown


def _fit_for_a_header(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not re.fullmatch(r"[ -~]*", value):
        raise ValueError("it holds a line break or a character that is not ASCII. Paste it again.")
    return SecretStr(value)


Secret = Annotated[SecretStr, AfterValidator(_fit_for_a_header)]


class Endpoint(Section):
    """One host of a provider."""

    url: str = Field(repr=False)
    weight: Weight = 1

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        url = url.strip().rstrip("/")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"[\s?#]", url):
            raise ValueError("expected an address such as http://127.0.0.1:8080, with no spaces and no query.")
        return url

    @property
    def public_url(self) -> str:
        """Without any user name and password."""
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


Hosts = Annotated[OneOrMore[Endpoint], Field(min_length=1)]


def default_host(url: str) -> Any:
    """For a provider with a well-known address: `base_url: Hosts = default_host(...)`."""
    return Field(default=url, validate_default=True)


class ProviderSettings(Section):
    type: str
    # For each host. Requests beyond it wait in a queue of `max_queue`, for at most `queue_seconds`.
    max_concurrency: Count | None = None
    max_queue: Annotated[int, Field(ge=0)] = 100
    queue_seconds: Seconds = 300
    # Loading a model and reading a long prompt on a CPU can take minutes.
    first_token_seconds: Seconds = 600
    idle_seconds: Seconds = 300
    profile: ProfileOverrides = Field(default_factory=dict)

    @property
    def endpoints(self) -> list[Endpoint] | list[None]:
        return [None]

    def check_options(self, options: dict[str, Any]) -> None:
        """Raise `Mistake` for a route's `options` that this provider could not use."""


class HttpSettings(ProviderSettings):
    base_url: Hosts
    api_key: Secret | None = None
    headers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Secret] = Field(default_factory=dict)
    # Certificates to trust beside the system's.
    ca_file: Path | None = None
    connect_seconds: Seconds = 5

    @field_validator("base_url")
    @classmethod
    def _each_host_once(cls, endpoints: list[Endpoint]) -> list[Endpoint]:
        if len({endpoint.public_url for endpoint in endpoints}) < len(endpoints):
            raise ValueError("a host is listed twice. Give it a `weight` instead.")
        return endpoints

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, given: Path, info: ValidationInfo) -> Path:
        """A relative path starts at the configuration file."""
        config_file = info.context["file"][0] if info.context else None
        path = (config_file.parent if config_file else Path.cwd()) / given.expanduser()
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except ssl.SSLError:
            raise ValueError(f"{path} holds no certificate. Give the authority's, in PEM.") from None
        except OSError as error:
            raise ValueError(f"cannot open {path}: {error.strerror}.") from None
        return path

    @property
    def endpoints(self) -> list[Endpoint]:
        return self.base_url


@cache
def provider_class(name: str) -> Any:
    """The class registered for a `type`. Its `Settings` reads the rest of the section."""
    registered = entry_points(group="tolka.providers")
    if name not in registered.names:
        raise Mistake(unknown("provider type", name, sorted(registered.names)), "type")
    try:
        return registered[name].load()
    except ImportError as error:
        raise Mistake(f"the provider type `{name}` cannot be loaded: {error}", "type") from None


def settings_by_type(section: Any, info: ValidationInfo) -> Any:
    if isinstance(section, ProviderSettings):
        return section
    if not isinstance(section, dict) or not isinstance(section.get("type"), str):
        raise Mistake("a provider needs a `type`, such as `type: ollama`.")
    return provider_class(section["type"]).Settings.model_validate(section, context=info.context)
