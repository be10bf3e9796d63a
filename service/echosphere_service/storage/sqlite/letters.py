"""Which dead letters SQLite keeps. Each call needs an open transaction."""

from collections.abc import Sequence

from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.streams import DEAD_LETTERS, Letter

_RECORD = f"FROM records WHERE model = ? AND journal = '{DEAD_LETTERS}' AND position = ?"


class Letters:
    def __init__(self, database: Database, keep: int) -> None:
        self._database, self._run, self._keep = database, database.run, keep

    def counts(self, model: int) -> tuple[int, int, int]:
        """The bytes of sound letters, how many others were trimmed, and where the last ended."""
        query = "SELECT sound_bytes, trimmed, trimmed_through FROM letter_counts WHERE model = ?"
        sound, trimmed, through = (self._run(query, model) or [(0, 0, 0)])[0]
        return sound, trimmed, through

    def full(self, model: int) -> bool:
        return self.counts(model)[0] >= self._keep

    def note(self, model: int, letters: Sequence[Letter], ends: Sequence[int]) -> int:
        """Account for new letters, and return how many old malformed ones that has trimmed."""
        sound, trimmed, through = self.counts(model)
        sound += sum(len(letter.data) for letter in letters if letter.sound)
        rows = [(model, end) for letter, end in zip(letters, ends, strict=True) if not letter.sound]
        self._database.run_many("INSERT INTO malformed_letters VALUES (?, ?)", rows)
        old = self._run(
            "DELETE FROM malformed_letters WHERE model = ? AND position < ? "
            "RETURNING model, position",
            *(model, ends[-1] - self._keep),
        )
        self._database.run_many(f"DELETE {_RECORD}", old)
        self._set(model, sound, trimmed + len(old), max([through, *(end for _, end in old)]))
        return len(old)

    def discard(self, model: int, position: int) -> None:
        sound, trimmed, through = self.counts(model)
        statement = "DELETE FROM malformed_letters WHERE model = ? AND position = ? RETURNING 1"
        malformed = self._run(statement, model, position)
        for (size,) in self._run(f"DELETE {_RECORD} RETURNING length(data)", model, position):
            sound = sound if malformed else max(0, sound - size)
        self._set(model, sound, 0 if position == through else trimmed, through)

    def _set(self, model: int, *counts: int) -> None:
        self._run("REPLACE INTO letter_counts VALUES (?, ?, ?, ?)", model, *counts)
