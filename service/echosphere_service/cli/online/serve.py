"""`echosphere serve`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def serve(
    redis: Annotated[
        str | None,
        Option(metavar="URL", help="Keep everything in Redis or a Redis Cluster, not in SQLite."),
    ] = None,
    data_dir: Annotated[
        Path | None, Option(help="Folder of the SQLite file.", show_default="echosphere-data")
    ] = None,
    host: Annotated[
        str | None,
        Option(help="Any but loopback needs ECHOSPHERE_API_KEY.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[int | None, Option(help="0 picks a free port.", show_default="8000")] = None,
    load: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Serve a model file, unless NAME has learned since."),
    ] = None,
    allowed_host: Annotated[
        list[str] | None, Option(help="Another name by which clients reach this server.")
    ] = None,
) -> None:
    """Run the service. Limits and keys are set by ECHOSPHERE_* variables."""
    files = {name: Path(file) for name, _, file in (pair.partition("=") for pair in load or ())}
    for name, file in files.items():
        if not file.is_file():
            problem = f"there is no file {file}" if file.name else f"write {name!r} as NAME=FILE"
            raise typer.BadParameter(problem, param_hint="--load")

    from echosphere_service.config import Config

    given = {"redis": redis, "data_dir": data_dir, "host": host, "port": port}
    config = Config.checked(load=files or None, allowed_hosts=allowed_host or None, **given)

    from echosphere_service import logs, server

    logs.log_as_json(config.log_level)
    server.serve(config)
