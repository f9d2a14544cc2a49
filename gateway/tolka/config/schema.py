"""The whole configuration, and the rules that span its sections."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, SecretStr, ValidationInfo, model_validator

from tolka.config.keys import KeySettings, Price
from tolka.config.media import MediaSettings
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
    media: MediaSettings = Field(default_factory=MediaSettings)
    keys: list[KeySettings] = Field(default_factory=list)
    # By PROVIDER/MODEL, or a pattern.
    prices: dict[str, Price] = Field(default_factory=dict)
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
        self._check_keys()
        for target in self.prices:
            self._check_price(target)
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

    def check_key(self, key: KeySettings, *at: str | int) -> None:
        if key.monthly_cost is not None and not self.prices:
            raise Mistake("a budget in money needs a `prices` section in the configuration.", *at, "monthly_cost")

    def _check_keys(self) -> None:
        names: set[str] = set()
        secrets: dict[SecretStr, str] = {}
        for index, key in enumerate(self.keys):
            if key.name in names:
                raise Mistake(f"two keys are named `{key.name}`. Rename one.", "keys", index, "name")
            names.add(key.name)
            if (owner := secrets.setdefault(key.key, key.name)) != key.name:
                raise Mistake(f"`{owner}` has the same key. Give each name its own.", "keys", index, "key")
            self.check_key(key, "keys", index)

    def _check_price(self, target: str) -> None:
        provider, _, model = target.partition("/")
        if not model or model.count("*") > 1:
            raise Mistake("a price is for PROVIDER/MODEL, where the model may hold one `*`.", "prices", target)
        if provider not in self.providers:
            raise Mistake(unknown("provider", provider, list(self.providers)), "prices", target)
