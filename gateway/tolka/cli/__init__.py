"""The `tolka` command. Each subcommand imports what it needs when it runs, so that all of them start quickly."""

import typer

from tolka.cli.check import check
from tolka.cli.doctor import doctor
from tolka.cli.keys import keys
from tolka.cli.serve import serve
from tolka.cli.translate import translate
from tolka.cli.usage import usage

app = typer.Typer(
    help="A gateway for language models: any client, any model, nothing lost in silence.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can show local variables, and those may hold keys.
    pretty_exceptions_enable=False,
)
app.command()(serve)
app.command()(check)
app.command()(doctor)
app.command()(translate)
app.add_typer(keys, name="keys")
app.command()(usage)
