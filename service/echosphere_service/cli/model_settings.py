"""A model's settings as options."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from echosphere.errors import InputError
from echosphere_service.cli.terminal import say

if TYPE_CHECKING:
    from echosphere.recognition.settings import Settings

FrameDegrees = Annotated[float | None, typer.Option(help="The width of an aspect frame.")]
FalseRejectRate = Annotated[
    float | None, typer.Option(help="The share of known echoes that may be rejected, such as 0.05.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other setting. May be repeated."),
]
Insist = Annotated[
    bool,
    typer.Option(
        "--insist", help="Make a new class even if it differs from another only in case or spacing."
    ),
]


def say_if_unsupported(facts: dict[str, Any]) -> None:
    """Warn if a described model cannot hold the false-reject rate that is set."""
    asked, held = facts["settings"]["false_reject_rate"], facts["supported_false_reject_rate"]
    if held is not None and held != asked:
        say(
            f"The calibration has too few echoes for a false-reject rate of {asked:g}, so the rate "
            f"is {held:.2g}. Calibrate on a longer recording to lower it."
        )


def changes_from(assignments: list[str]) -> dict[str, Any]:
    """Only the settings that are named, with their proper types."""
    return settings_from(assignments).model_dump(exclude_unset=True)


def settings_from(assignments: list[str] | None, **named: float | None) -> "Settings":
    from echosphere.recognition.settings import Settings

    given: dict[str, object] = {name: value for name, value in named.items() if value is not None}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        name = name.replace("-", "_")
        if not equals or name not in Settings.model_fields:
            names = ", ".join(Settings.model_fields)
            raise InputError(f"{assignment}: write NAME=VALUE, with one of {names}")
        given[name] = value
    return Settings.checked(given)
