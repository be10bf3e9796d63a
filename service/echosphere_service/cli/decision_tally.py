"""What `predict` and `replay` say of their decisions when the file is done."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from echosphere.arrays import Array
from echosphere.recognition.aspects import HintCheck

_MOST_CLASSES_SHOWN = 8


class _Outcome(NamedTuple):
    truth: str
    nearest: str
    rejected: bool


class Tally:
    """Echoes of known and of unknown classes are counted apart, as only the first can be named.

    Without the model's `classes`, those count as known that were nearest to any echo.
    """

    def __init__(self, classes: Iterable[object] | None, learning: bool = False) -> None:
        self._learning = learning and classes is not None
        self._classes = None if classes is None else set(map(str, classes))
        self._named: Counter[object] = Counter()
        self._nearest: set[object] = set()
        self._outcomes: Counter[_Outcome] = Counter()
        self._rejected = 0
        self.hints = HintCheck()

    def add(self, nearest: Array, rejected: Array, truth: Array | None) -> None:
        self._named.update(nearest[~rejected].tolist())
        self._rejected += int(rejected.sum())
        if truth is not None:
            rows = Counter(zip(truth.tolist(), nearest.tolist(), rejected.tolist(), strict=True))
            for (own, best, out), count in rows.items():
                self._nearest.add(best)
                if own != "":
                    self._outcomes[_Outcome(str(own), str(best), out)] += count

    def facts(self) -> dict[str, str]:
        named = [f"{name} {count:,}" for name, count in self._named.most_common()]
        share = self._rejected / max(1, self._rejected + self._named.total())
        facts = {"named": _some(named) or "none", "rejected": f"{self._rejected:,} ({share:.1%})"}
        classes = set(map(str, self._nearest)) if self._classes is None else self._classes
        known = Counter({key: n for key, n in self._outcomes.items() if key.truth in classes})
        if known:
            right = sum(n for key, n in known.items() if key.truth == key.nearest) / known.total()
            facts["accuracy"] = f"{right:.1%} of known echoes are nearest to their own label"
            facts["known"] = f"{known.total():,} echoes: {_shares(known, 'named rightly')}"
        if unknown := self._outcomes - known:
            names = _some(sorted({key.truth for key in unknown}))
            shares = _shares(unknown, "named once learned", always=False)
            facts["unknown"] = f"{unknown.total():,} echoes of {names}: {shares}"
            if self._learning:
                facts["created"] = names
        if mismatch := self.hints.mismatch():
            facts["hints"] = mismatch
        return facts


def _shares(outcomes: Counter[_Outcome], right: str, always: bool = True) -> str:
    counts = dict.fromkeys((right, "rejected", "misnamed"), 0)
    for (truth, nearest, rejected), count in outcomes.items():
        counts["rejected" if rejected else right if truth == nearest else "misnamed"] += count
    if not always and not counts[right]:
        del counts[right]
    return ", ".join(f"{count / outcomes.total():.1%} {what}" for what, count in counts.items())


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_CLASSES_SHOWN]) + ", ..." * (len(names) > _MOST_CLASSES_SHOWN)
