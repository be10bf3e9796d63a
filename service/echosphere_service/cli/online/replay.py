"""`echosphere replay`"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic, sleep
from typing import TYPE_CHECKING, Annotated

import typer

from echosphere.files.options import ReadOptions
from echosphere_client.errors import BadInput
from echosphere_service.cli.offline.predict import (
    KEEP_GOING_HINT,
    DecisionsOut,
    KeepGoing,
    Top,
    say_decided,
)
from echosphere_service.cli.online.connection import Url, connect
from echosphere_service.cli.reading import EchoFile, Trained, reads_files, require_labels
from echosphere_service.cli.terminal import progress_bar

if TYPE_CHECKING:
    from echosphere.files.batch import Batch
    from echosphere.files.reader import EchoReader
    from echosphere_client import Client, RedisStream
    from echosphere_service.cli.decision_file import Sheet
    from echosphere_service.cli.online.exchange import Exchange

_ECHOES_PER_SEND = 2_048
_SENDS_IN_FLIGHT = 4
_PACED_SENDS_PER_SECOND = 20


@reads_files
def replay(
    file: EchoFile,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name in the service.")],
    url: Url = None,
    redis: Annotated[
        str | None, typer.Option(metavar="URL", help="Write straight to the service's Redis.")
    ] = None,
    out: DecisionsOut = None,
    rate: Annotated[
        float | None, typer.Option(min=0.1, help="Echoes a second. By default, as fast as it can.")
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Send the labels too, so that the model learns.")
    ] = False,
    top: Top = 0,
    keep_going: KeepGoing = False,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for a decision.")] = 60,
    *,
    reading: ReadOptions,
) -> None:
    """Send a file through a running service's stream, and collect the decisions."""
    from echosphere.output import check_output
    from echosphere_service.cli.decision_file import decision_file
    from echosphere_service.cli.online.exchange import Exchange

    check_output(out, file)
    with ExitStack() as stack:
        stack.enter_context(stream := _connect(url, redis))
        facts = {} if redis else stream.describe(model)  # type: ignore[union-attr]
        classes = [each["label"] for each in facts["classes"]] if facts else None
        exchange = stack.enter_context(Exchange(stream, model, timeout))
        written = stack.enter_context(decision_file(out, keep_going, classes, learn))
        show = stack.enter_context(progress_bar("Replaying"))
        # The stream cannot record a taper in a new model, and Redis cannot say what a model has.
        trained = replace(Trained.described(facts), is_new=False) if facts else Trained()
        reader = trained.reader(file, reading)
        if redis and not reading.taper:
            next(iter(reader))
            if reader.reading and reader.reading.taper:
                raise BadInput(f"{file}: add the model's --taper, which Redis cannot tell")
        for sheet in _round_trips(reader, exchange, rate, learn, top):
            if sheet.faults and not keep_going:
                row, cause = min(sheet.faults.items())
                raise BadInput(f"{file}: row {sheet.first_row + row}: {cause}. {KEEP_GOING_HINT}")
            written.write(sheet)
            show(reader.progress, f"{written.rows:,} echoes")
    say_decided(reader, written, out)
    trained.say_differences(reader)


def _connect(url: str | None, redis: str | None) -> "Client | RedisStream":
    if url and redis:
        raise BadInput("give --url or --redis, not both")
    if redis:
        from echosphere_client.redis_stream import RedisStream

        return RedisStream(redis)
    return connect(url)


def _round_trips(
    reader: "EchoReader", exchange: "Exchange", rate: float | None, learn: bool, top: int
) -> Iterator["Sheet"]:
    from echosphere_service.cli.decision_file import Sheet

    size = min(_ECHOES_PER_SEND, (rate or float("inf")) / _PACED_SENDS_PER_SECOND)
    sent, start = 0, monotonic()
    for echoes in _in_parts(reader, max(1, int(size))):
        if learn:
            require_labels(reader.path, echoes)
        if rate:
            sleep(max(0, start + sent / rate - monotonic()))
        exchange.send(Sheet(echoes, sent, top), learn=learn, top=top)
        sent += len(echoes)
        yield from exchange.finished(leave=_SENDS_IN_FLIGHT)
    yield from exchange.finished()


def _in_parts(reader: "EchoReader", size: int) -> Iterator["Batch"]:
    return (batch[at : at + size] for batch in reader for at in range(0, len(batch), size))
