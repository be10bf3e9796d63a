"""Keeps a slip of the keyboard from becoming a class."""

from collections.abc import Iterable

from echosphere.errors import SimilarLabelError


def check_new_labels(known: Iterable[str], labels: list[str]) -> None:
    """Refuse a new class that differs from another only in case or spacing."""
    held = set(known)
    new = [label for label in dict.fromkeys(labels) if label not in held]
    spellings = {_folded(label): label for label in sorted(held)} if new else {}
    for label in new:
        if (other := spellings.setdefault(_folded(label), label)) != label:
            whose = "the known" if other in held else "the new class"
            raise SimilarLabelError(
                f"the new class {label!r} differs from {whose} {other!r} only in case or spacing; "
                "use that name, or insist",
                labels.index(label),
                other,
            )


def _folded(label: str) -> str:
    return "".join(label.casefold().split())
