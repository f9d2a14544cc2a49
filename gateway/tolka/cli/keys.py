"""`tolka keys`."""

import secrets
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tolka.cli.options import ConfigFile, plain_errors
from tolka.cli.tables import Format, FormatOption, show

if TYPE_CHECKING:
    from tolka.config import Config
    from tolka.state import State
    from tolka.state.keys import Key

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="The key's name, as usage and logs show it.")]
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@keys.command()
def create(
    name: Name,
    config: ConfigFile = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--models", "--model", help="Names or patterns that it may use, with commas. Default: all."),
    ] = None,
    admin: Annotated[bool, typer.Option("--admin", help="May see everyone's usage and unload models.")] = False,
    expires: Annotated[str | None, typer.Option(help="A span such as 12h or 30d, or a date or time (UTC).")] = None,
    requests_per_minute: Annotated[int | None, typer.Option(help="The most requests in any minute.")] = None,
    tokens_per_minute: Annotated[int | None, typer.Option(help="The most tokens, in and out, in any minute.")] = None,
    max_concurrency: Annotated[int | None, typer.Option(help="The most requests in flight.")] = None,
    monthly_tokens: Annotated[int | None, typer.Option(help="A budget of tokens for each month (UTC).")] = None,
    monthly_cost: Annotated[float | None, typer.Option(help="Likewise in the currency of `prices`.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take over an existing name, with its usage and stored responses.")
    ] = False,
) -> None:
    """Make a key and print it. Only its hash is stored, so it cannot be shown again."""
    from tolka.config import ConfigError, load
    from tolka.state import visit

    secret = f"tk-{secrets.token_urlsafe(32)}"
    with plain_errors():
        settings = load(config)
        _refuse_configured(settings, name)
        key = _new_key(
            settings,
            name=name,
            key=secret,
            admin=admin,
            expires=expires and _moment(expires),
            requests_per_minute=requests_per_minute,
            tokens_per_minute=tokens_per_minute,
            max_concurrency=max_concurrency,
            monthly_tokens=monthly_tokens,
            monthly_cost=monthly_cost,
            **({"models": ",".join(models).split(",")} if models else {}),
        )
        if not (label := visit(settings, lambda state: _save(state, key, replace=replace))):
            raise ConfigError(f"The name `{name}` is taken. Choose another, or pass --replace to give it a new key.")
    typer.echo(secret)
    typer.echo(f"This is the key `{name}`. Copy it now: only its hash is kept, in {label}.", err=True)


@keys.command("list")
def list_keys(config: ConfigFile = None, format: FormatOption = Format.table) -> None:
    """Show each key's name, state, models and limits."""
    from tolka.config import load
    from tolka.state import visit
    from tolka.state.keys import Key

    with plain_errors():
        settings = load(config)
        stored = sorted(visit(settings, lambda state: state.keys.all()), key=lambda key: key.name)
    configured = {each.name: _describe(Key.of(each), "configuration") for each in settings.keys}
    rows = [_describe(key, "state") | ({"status": "overridden"} if key.name in configured else {}) for key in stored]
    columns = ["name", "source", "status", "admin", "models", "limits", "created", "expires"]
    show(columns, [*configured.values(), *rows], format, "There are no keys.")


@keys.command()
def revoke(name: Name, config: ConfigFile = None) -> None:
    """Stop a key from working, in every running gateway within a second."""
    from msgspec.structs import replace

    from tolka.config import ConfigError, load
    from tolka.state import visit

    with plain_errors():
        settings = load(config)

        async def mark(state: "State") -> None:
            key = next((key for key in await state.keys.all() if key.name == name), None)
            if key is None:
                _refuse_configured(settings, name)
                # The name is not repeated, in case it is the secret.
                raise ConfigError(f"No key in {state.label} has that name. `tolka keys list` shows the names.")
            await _save(state, replace(key, revoked=key.revoked or time.time()), replace=True)

        visit(settings, mark)
        _refuse_configured(settings, name)
    typer.echo(f"The key `{name}` is revoked.")


async def _save(state: "State", key: "Key", *, replace: bool) -> str | None:
    """Where it went, unless its name is taken. Running gateways have had time to see it when this returns."""
    import asyncio

    from tolka.state.keys import POLL_SECONDS

    if not await state.keys.save(key, replace=replace):
        return None
    await asyncio.sleep(2 * POLL_SECONDS)
    return state.label


def _refuse_configured(settings: "Config", name: str) -> None:
    from tolka.config import ConfigError

    if any(key.name == name for key in settings.keys):
        raise ConfigError(f"The key `{name}` is written in {settings.path}. Change or remove it there.")


def _new_key(settings: "Config", **fields: Any) -> "Key":
    from pydantic import ValidationError

    from tolka.config.keys import KeySettings
    from tolka.config.section import Mistake
    from tolka.state.keys import Key

    try:
        given = KeySettings.model_validate(fields)
        settings.check_key(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise typer.BadParameter(problem, param_hint=str(first["loc"][0]).replace("_", "-")) from None
    except Mistake as mistake:
        raise typer.BadParameter(str(mistake)) from None
    key = Key.of(given, created=time.time())
    if key.status == "expired":
        raise typer.BadParameter("that time has passed.", param_hint="--expires")
    return key


def _moment(text: str) -> datetime:
    try:
        if text[-1] in _UNITS:
            return datetime.now(UTC) + timedelta(**{_UNITS[text[-1]]: float(text[:-1])})
        return datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        problem = "expected a span such as 90m, 12h, 30d or 2w, or a date such as 2030-12-31."
        raise typer.BadParameter(problem, param_hint="--expires") from None


def _describe(key: "Key", source: str) -> dict[str, Any]:
    import msgspec

    def instant(moment: float | None) -> str | None:
        return None if moment is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))

    return {
        "name": key.name,
        "source": source,
        "status": key.status,
        "admin": key.admin,
        "models": ["*"] if key.models is None else key.models,
        "limits": msgspec.to_builtins(key.limits) or {},
        "created": instant(key.created),
        "expires": instant(key.expires),
    }
