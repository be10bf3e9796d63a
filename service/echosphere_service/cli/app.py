"""The `echosphere` command."""

import io
import signal
import sys
from typing import Annotated

import typer

from echosphere.errors import InputError
from echosphere_client.errors import ServiceError, Unauthorized
from echosphere_service.cli.offline.evaluate import evaluate
from echosphere_service.cli.offline.inspect import inspect
from echosphere_service.cli.offline.predict import predict
from echosphere_service.cli.offline.simulate import simulate
from echosphere_service.cli.offline.train import train
from echosphere_service.cli.online import models
from echosphere_service.cli.online.compare import compare
from echosphere_service.cli.online.demo import demo
from echosphere_service.cli.online.explain import explain
from echosphere_service.cli.online.replay import replay
from echosphere_service.cli.online.serve import serve
from echosphere_service.cli.online.streams import dead_letters, readers
from echosphere_service.cli.terminal import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, simulate, inspect, evaluate, train, predict, explain, compare, serve, replay):
    app.command()(command)
models.app.command()(readers)
models.app.command()(dead_letters)
app.add_typer(models.app, name="models")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"echosphere {version('echosphere')}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Name radar range profiles, reject unknown targets, and learn new ones while running."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # An exception, unlike the default action, lets a command remove its unfinished files.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="echosphere")
    except Unauthorized:
        _fail("the service needs a valid API key: put it in ECHOSPHERE_API_KEY")
    except (InputError, ServiceError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(f"out of memory. {error}")
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(1)
