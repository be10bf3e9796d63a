"""`echosphere models readers` and `echosphere models dead-letters`."""

import json
from typing import Annotated, Any

from typer import BadParameter, Option

from echosphere_service.cli.online.connection import AsJson, Name, Url, connect
from echosphere_service.cli.terminal import console, say, table


def readers(
    name: Name,
    url: Url = None,
    add: Annotated[
        str | None, Option(metavar="READER", help="Keep decisions for this reader from now on.")
    ] = None,
    remove: Annotated[
        str | None, Option(metavar="READER", help="Stop keeping decisions for this reader.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the named readers of a model's decisions, and how far behind each is."""
    with connect(url) as client:
        if remove is not None:
            client.remove_reader(name, remove)
        if add is not None:
            client.acknowledge(name, add)
        found = client.readers(name)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    rows = [(reader["name"], reader["cursor"], f"{reader['lag_bytes']:,}") for reader in found]
    console().print(table(("reader", "cursor", "bytes behind"), rows, words=2))


def dead_letters(
    name: Name,
    url: Url = None,
    replay: Annotated[bool, Option("--replay", help="Put them back on the stream.")] = False,
    discard: Annotated[bool, Option("--discard", help="Drop them for good.")] = False,
    cursor: Annotated[list[str] | None, Option(help="Replay or discard only this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List, send again or drop what the stream could not serve."""
    if replay and discard:
        raise BadParameter("give --replay or --discard, not both")
    with connect(url) as client:
        if replay:
            say(f"Replayed {client.replay_dead_letters(name, cursor or None):,} dead letters")
            return
        if discard:
            say(f"Discarded {client.discard_dead_letters(name, cursor or None):,} dead letters")
            return
        letters = client.dead_letters(name)
    if as_json:
        print(json.dumps(letters, indent=2))
        return
    rows = [(letter["cursor"], _some(letter["ids"]), letter["reason"]) for letter in letters]
    console().print(table(("cursor", "echoes", "reason"), rows, words=3))


def _some(ids: list[Any]) -> str:
    return ", ".join(map(str, ids[:3])) + (f" and {len(ids) - 3:,} more" if ids[3:] else "")
