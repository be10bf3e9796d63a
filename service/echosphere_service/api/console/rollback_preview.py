"""What a rollback would change."""

from typing import Any

from pydantic import BaseModel, Field

from echosphere import Recognizer


class RollbackPreview(BaseModel):
    version: int = Field(description="The latest.")
    to: int
    removed: int = Field(description="Samples that would go.")
    restored: int = Field(description="Samples that would return.")
    classes: dict[str, list[int]] = Field(description="Samples now and then, where they differ.")
    changed: dict[str, list[Any]] = Field(description="Settings and calibration, now and then.")


def preview(now: Recognizer, then: Recognizer) -> RollbackPreview:
    effect, both = now.plan_restore(then).summary, (now.describe(), then.describe())
    samples = [{str(entry["label"]): entry["samples"] for entry in it["classes"]} for it in both]
    settings = [it["settings"] | {"calibration": it["calibration"]} for it in both]
    return RollbackPreview(
        version=now.version,
        to=then.version,
        removed=effect["removed"],
        restored=effect["restored"],
        classes=_differences(samples, absent=0),
        changed=_differences(settings, absent=None),
    )


def _differences(sides: list[dict[str, Any]], absent: int | None) -> dict[str, list[Any]]:
    pairs = {name: [side.get(name, absent) for side in sides] for name in sides[0] | sides[1]}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
