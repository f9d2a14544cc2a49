"""From the name that a caller asks for to the targets that may serve it."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from tolka.config import Config
from tolka.config.routes import RouteSettings
from tolka.engine.host import Host, plain_name
from tolka.engine.pool import Pool
from tolka_codecs.model import GatewayError, Profile, invalid

MAX_NAME_LENGTH = 512


@dataclass(frozen=True, eq=False)
class Target:
    pool: Pool
    model: str
    # PROVIDER/MODEL.
    label: str
    weight: float | None
    options: Mapping[str, Any]
    # The configuration's corrections to the model's profile.
    overrides: Mapping[str, Any]

    async def profile_on(self, host: Host) -> Profile:
        profile = await host.provider.profile(self.model)
        if self.options:
            profile = host.provider.with_options(self.model, profile, self.options)
        return replace(profile, **self.overrides) if self.overrides else profile


@dataclass(frozen=True)
class Route:
    # The name or pattern in the configuration.
    name: str
    settings: RouteSettings
    targets: list[Target]

    @property
    def has_choice(self) -> bool:
        return len(self.targets) > 1 or len(self.targets[0].pool.hosts) > 1

    def in_order(self, conversation: int | None) -> list[Target]:
        """Weighted targets first, in a draw that comes out the same for each turn of a conversation."""
        if len(self.targets) == 1 or not any(target.weight for target in self.targets):
            return self.targets
        draw = random.Random(conversation)
        return sorted(self.targets, key=lambda target: draw.expovariate(target.weight) if target.weight else 1e300)


def matched(pattern: str, name: str) -> str | None:
    """What the pattern's `*` stands for in this name."""
    before, _, after = pattern.partition("*")
    if len(name) > len(before) + len(after) and name.startswith(before) and name.endswith(after):
        return name[len(before) : len(name) - len(after)]
    return None


class Router:
    def __init__(self, config: Config, pools: Mapping[str, Pool]) -> None:
        self._config = config
        self._pools = pools
        self.routes = {name: self._route(name, "*") for name in config.models}
        self._exact = {plain_name(name): route for name, route in self.routes.items() if "*" not in name}
        self._patterns = sorted((name for name in self.routes if "*" in name), key=len, reverse=True)
        self._by_pattern = lru_cache(maxsize=4096)(self._match)

    def resolve(self, name: str) -> Route:
        """An exact name beats a pattern, and a longer pattern beats a shorter one."""
        return self._exact.get(plain_name(name)) or self._by_pattern(name)

    def names_for(self, target: Target, route: Route, listed: list[str]) -> Iterator[str]:
        """The names by which a pattern reaches the models that one of its targets lists."""
        for model in listed:
            if (part := matched(target.model, model) or matched(target.model, plain_name(model))) is not None:
                name = route.name.replace("*", part)
                if _is_a_name(name) and self.resolve(name).name == route.name:
                    yield name

    def _match(self, name: str) -> Route:
        if not _is_a_name(name):
            raise invalid("model", f"expected the name of a model, of at most {MAX_NAME_LENGTH} printable characters.")
        for pattern in self._patterns:
            if (part := matched(pattern, name)) is not None:
                return self._route(pattern, part)
        raise no_such_model(name)

    def _route(self, name: str, part: str) -> Route:
        settings, targets = self._config.models[name], []
        for target in settings.targets:
            model = target.model.replace("*", part)
            options = self._config.options_for(settings, target.provider)
            overrides = self._config.providers[target.provider].profile | settings.profile
            pool = self._pools[target.provider]
            targets.append(Target(pool, model, f"{pool.name}/{model}", target.weight, options, overrides))
        return Route(name, settings, targets)


def _is_a_name(name: str) -> bool:
    # Some providers take the model in the URL's path, where `..` would lead elsewhere.
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and not {".", ".."} & set(name.split("/"))


def no_such_model(name: str) -> GatewayError:
    return GatewayError("not_found", f"The model `{name}` does not exist here. GET /v1/models lists those that do.")
