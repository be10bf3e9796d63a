"""How a command reaches a running service, and shows what an update did."""

import os
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from echosphere_service.cli.terminal import say, say_facts

if TYPE_CHECKING:
    from echosphere_client import Client

Name = Annotated[str, Argument(metavar="NAME", help="The model's name in the service.")]
Url = Annotated[
    str | None, Option(help="The service, by default on port 8000. Its key is ECHOSPHERE_API_KEY.")
]
AsJson = Annotated[bool, Option("--json", help="Print the whole answer as JSON.")]


def connect(url: str | None) -> "Client":
    from echosphere_client.rest.clients import DEFAULT_URL, Client

    return Client(url or DEFAULT_URL, api_key=os.environ.get("ECHOSPHERE_API_KEY"))


def say_updated(name: str, answer: dict[str, Any]) -> None:
    say(f"{name} is now at version {answer.pop('version')}")
    say_facts({fact: in_words(value) for fact, value in answer.items()})


def in_words(fact: object) -> str:
    """A member of an update's effect: a count, a list of classes, or the settings changed."""
    if isinstance(fact, dict):
        fact = [f"{name} {old} -> {new}" for name, (old, new) in fact.items()]
    return (", ".join(map(str, fact)) or "none") if isinstance(fact, list) else str(fact)
