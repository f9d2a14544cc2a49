"""The whole configuration, and the rules that span its sections."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, model_validator

from tolka.config.providers import ProviderSettings, settings_by_type
from tolka.config.routes import RetrySettings, RouteSettings
from tolka.config.section import Mistake, Section, unknown
from tolka.config.server import ServerSettings
from tolka.config.state import StateSettings


class Config(Section):
    server: ServerSettings = Field(default_factory=ServerSettings)
    providers: Annotated[dict[str, Annotated[ProviderSettings, BeforeValidator(settings_by_type)]], Field(min_length=1)]
    models: Annotated[dict[str, RouteSettings], Field(min_length=1)]
    retries: RetrySettings = Field(default_factory=RetrySettings)
    state: StateSettings = Field(default_factory=StateSettings)

    _file: tuple[Path | None, bytes] = PrivateAttr((None, b""))

    @property
    def path(self) -> Path | None:
        """The file that this was read from."""
        return self._file[0]

    @property
    def text(self) -> bytes:
        """What that file held."""
        return self._file[1]

    @model_validator(mode="after")
    def _sections_agree(self, info: ValidationInfo) -> Self:
        self._file = (info.context or {}).get("file", self._file)
        for name in self.providers:
            if "/" in name:
                raise Mistake("a provider's name cannot hold a slash.", "providers", name)
        for name, route in self.models.items():
            self._check_route(name, route)
        return self

    def options_for(self, route: RouteSettings, provider: str) -> dict[str, Any]:
        first = self.providers[route.targets[0].provider]
        return route.options if self.providers[provider].type == first.type else {}

    def _check_route(self, name: str, route: RouteSettings) -> None:
        if name.count("*") > 1:
            raise Mistake("a pattern can hold one `*`.", "models", name)
        for index, target in enumerate(route.targets):
            at = "models", name, "targets", index
            if target.provider not in self.providers:
                raise Mistake(unknown("provider", target.provider, list(self.providers)), *at)
            if "*" in target.model and "*" not in name:
                raise Mistake("a target's `*` stands for what the name's `*` matched, and this name has none.", *at)
        try:
            self.providers[route.targets[0].provider].check_options(route.options)
        except Mistake as mistake:
            raise Mistake(str(mistake), "models", name, "options", *mistake.path) from None
