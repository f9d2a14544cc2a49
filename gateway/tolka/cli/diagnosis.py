"""What `tolka doctor` finds out about a configuration's hosts and routes."""

import asyncio
import shlex
from typing import Literal, NamedTuple

from tolka.config import Config, ConfigError
from tolka.engine.embeddings import require_one_model
from tolka.engine.engine import Engine
from tolka.engine.host import Host, plain_name
from tolka.engine.router import Route, Target
from tolka.providers.base import Call, Chats, Embeds, Reranks
from tolka.providers.ollama import OllamaProvider
from tolka.providers.ollama.discovery import MIN_VERSION, too_old
from tolka.state import State, visit
from tolka_codecs.adapt.plan import plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, EmbeddingRequest, Event, GatewayError, Message, Profile, RerankRequest, Text

TIMEOUT_SECONDS = 10
# A coding agent's instructions and tools can fill a third of this before the first question.
AGENT_WINDOW = 32768


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    subject: str
    words: str
    remedy: str = ""


def diagnose(config: Config, ask: bool) -> dict[str, list[Finding]]:
    try:
        state = visit(config, _state)
    except ConfigError as error:
        state = Finding("problem", "state", str(error))
    return asyncio.run(_hosts_and_routes(config, ask)) | {"State": [state]}


async def _state(state: State) -> Finding:
    await state.keys.revision()
    return Finding("ok", "state", state.label)


async def _hosts_and_routes(config: Config, ask: bool) -> dict[str, list[Finding]]:
    engine = Engine(config)
    try:
        doctor = _Doctor(engine, ask)
        hosts = await asyncio.gather(*map(doctor.host, engine.fleet.hosts))
        routes = [finding for route in engine.router.routes.values() for finding in await doctor.route(route)]
        return {"Providers": hosts, "Routes": routes}
    finally:
        await engine.stop()


class _Doctor:
    def __init__(self, engine: Engine, ask: bool) -> None:
        self._router = engine.router
        self._ask = ask
        # The models of each host that works.
        self._listed: dict[Host, list[str]] = {}

    async def host(self, host: Host) -> Finding:
        provider, kind = host.provider, host.provider.settings.type
        try:
            if isinstance(provider, OllamaProvider):
                kind = f"Ollama {(version := await host.in_time(provider.version(), TIMEOUT_SECONDS))}"
                if too_old(version):
                    remedy = f"Upgrade to {'.'.join(map(str, MIN_VERSION))} or later."
                    return Finding("problem", host.label, f"{kind} cuts long prompts in silence.", remedy)
            listed = self._listed[host] = [
                model.name for model in await host.in_time(provider.models(), TIMEOUT_SECONDS)
            ]
        except GatewayError as error:
            # A key may be allowed to run models but not to list them, which only asking can show.
            untried = self._ask and error.code == "upstream_auth_failed"
            if not (untried or error.kind in ("not_found", "rate_limited")) or isinstance(provider, OllamaProvider):
                return Finding("problem", host.label, error.message, _remedy(error, host))
            self._listed[host] = []
            return Finding("warning", host.label, f"answers, but gave no list: {error.message}", _remedy(error, host))
        if listed or isinstance(provider, OllamaProvider):
            return Finding("ok", host.label, f"{kind}, {len(listed)} model{'' if len(listed) == 1 else 's'}")
        if self._ask:
            return Finding("ok", host.label, f"{kind}, which lists no models; its routes are tried below")
        return Finding("warning", host.label, "lists no models, so its routes are not proven.", "Try them with --ask.")

    async def route(self, route: Route) -> list[Finding]:
        findings: list[Finding] = []
        profiles: dict[Target, Profile] = {}
        for target in route.targets:
            subject = f"{route.name} -> {target.label}"
            if not (hosts := [host for host in target.pool.hosts if host in self._listed]):
                findings.append(Finding("problem", subject, "its provider does not work (see above)."))
            elif "*" in target.model:
                findings += await self._pattern(subject, route, target, hosts)
            else:
                findings += await self._target(subject, target, hosts, profiles)
        return findings + _mixed_embeddings(route, profiles)

    async def _pattern(self, subject: str, route: Route, target: Target, hosts: list[Host]) -> list[Finding]:
        listed = [name for host in hosts for name in self._listed[host]]
        names = list(dict.fromkeys(self._router.names_for(target, route, listed)))
        local = isinstance(hosts[0].provider, OllamaProvider)
        if not names:
            remedy = f"Get one with: {_pull(hosts[0], 'MODEL')}" if local else ""
            return [Finding("warning", subject, "matches no model that the provider lists.", remedy)]
        findings = [Finding("ok", subject, f"matches {len(names)} of the provider's models")]
        # A cloud lists hundreds, most of which nobody here will ask for.
        for name in names if local else ():
            one = self._router.resolve(name).targets[route.targets.index(target)]
            having = [host for host in hosts if self._lists(host, one.model)]
            findings += await self._target(f"{name} -> {one.label}", one, having, {})
        return findings

    async def _target(
        self, subject: str, target: Target, hosts: list[Host], profiles: dict[Target, Profile]
    ) -> list[Finding]:
        findings, missing = [], 0
        for host in hosts:
            where = f"{subject} on {host.provider.url}" if len(target.pool.hosts) > 1 else subject
            try:
                profile = profiles[target] = await host.in_time(target.profile_on(host), TIMEOUT_SECONDS)
                if self._ask:
                    await host.in_time(_try(target, host, profile), host.provider.settings.first_token_seconds)
                findings.append(self._judge(where, target, host, profile))
            except GatewayError as error:
                if error.kind == "not_found" and isinstance(host.provider, OllamaProvider):
                    missing += 1
                    remedy = f"Run: {_pull(host, target.model)}"
                    findings.append(Finding("warning", where, "Ollama does not have this model.", remedy))
                else:
                    findings.append(Finding("problem", where, error.message, _remedy(error, host)))
        # Requests go to the hosts that have the model, so one is enough.
        return [each._replace(level="problem") for each in findings] if missing == len(hosts) else findings

    def _judge(self, subject: str, target: Target, host: Host, profile: Profile) -> Finding:
        window = profile.context_window
        if self._listed[host] and not self._ask and host.provider.url and not self._lists(host, target.model):
            remedy = "Check its spelling. An alias may work all the same: --ask tries it."
            return Finding("warning", subject, "the provider does not list this model.", remedy)
        if profile.chat and window and window < AGENT_WINDOW:
            capped = window == getattr(host.provider.settings, "max_context", None)
            remedy = f"Raise providers.{target.pool.name}.max_context" if capped else "For them, route to another model"
            words = f"its window of {window:,} tokens is too small for coding agents."
            return Finding("warning", subject, words, f"{remedy}: they need {AGENT_WINDOW:,} or more.")
        facts = [*profile.capabilities, window and f"a window of {window:,} tokens", self._ask and "answered"]
        return Finding("ok", subject, ", ".join(fact for fact in facts if isinstance(fact, str)))

    def _lists(self, host: Host, model: str) -> bool:
        return plain_name(model) in map(plain_name, self._listed[host])


def _embeds(target: Target, profile: Profile) -> bool:
    """Most providers do not say what a model is for, and then only its name can."""
    return profile.embeddings and (not profile.chat or "embed" in target.model.lower())


def _mixed_embeddings(route: Route, profiles: dict[Target, Profile]) -> list[Finding]:
    if not any(_embeds(target, profile) for target, profile in profiles.items()):
        return []
    try:
        require_one_model(route)
    except GatewayError as error:
        return [Finding("problem", route.name, "mixes embedding models, whose vectors do not compare.", error.message)]
    if len(widths := sorted({each.embedding_width for each in profiles.values() if each.embedding_width})) > 1:
        words = f"its targets' vectors are {' and '.join(map(str, widths))} wide, so they are different models."
        return [Finding("problem", route.name, words, "Give each embedding model a route of its own.")]
    return []


async def _try(target: Target, host: Host, profile: Profile) -> None:
    async def ignore(_: list[Event]) -> None:
        pass

    provider = host.provider
    call = Call(Context("doctor", provider.dialect, target.model, profile, target.options))
    ranks = profile.rerank and ("rerank" in target.model.lower() or not (profile.chat or profile.embeddings))
    if isinstance(provider, Reranks) and ranks:
        await provider.rerank(RerankRequest(target.model, "Hello", ["Hello"]), call)
    elif isinstance(provider, Embeds) and _embeds(target, profile):
        await provider.embed(EmbeddingRequest(target.model, ["Hello"]), call)
    elif isinstance(provider, Chats):
        request = ChatRequest(target.model, [Message("user", [Text("Say OK.")])], max_output_tokens=16)
        await provider.chat(plan(request, call.ctx).request, call, ignore)


def _pull(host: Host, model: str) -> str:
    usual = host.provider.url in ("http://127.0.0.1:11434", "http://localhost:11434")
    return f"{'' if usual else f'OLLAMA_HOST={shlex.quote(host.provider.url)} '}ollama pull {shlex.quote(model)}"


def _remedy(error: GatewayError, host: Host) -> str:
    at = f"providers.{host.provider.name}"
    if error.code == "upstream_auth_failed":
        return f"Check the credentials of {at}, such as its api_key."
    return f"Check {at}.base_url, and the model's name." if error.kind in ("not_found", "timeout") else ""
