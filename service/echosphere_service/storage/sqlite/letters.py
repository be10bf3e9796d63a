"""Which dead letters SQLite keeps. Each call needs an open transaction."""

from collections.abc import Sequence

from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.streams import DEAD_LETTERS, Capacity, Letter

_LETTERS = f"FROM records WHERE model = ? AND journal = '{DEAD_LETTERS}'"


class Letters:
    def __init__(self, database: Database, capacity: Capacity) -> None:
        self._database, self._run, self._capacity = database, database.run, capacity

    def counts(self, model: int) -> tuple[int, int, int]:
        """The bytes of sound letters, how many letters were trimmed, and where the last ended."""
        query = "SELECT sound_bytes, trimmed, trimmed_through FROM letter_counts WHERE model = ?"
        sound, trimmed, through = (self._run(query, model) or [(0, 0, 0)])[0]
        return sound, trimmed, through

    def note(self, model: int, letters: Sequence[Letter], ends: Sequence[int]) -> int:
        """Account for new letters, and return how many old ones that has trimmed."""
        sound, trimmed, through = self.counts(model)
        sound += sum(len(letter.data) for letter in letters if letter.sound)
        rows = [(model, end) for letter, end in zip(letters, ends, strict=True) if not letter.sound]
        self._database.run_many("INSERT INTO malformed_letters VALUES (?, ?)", rows)
        query = "SELECT position FROM malformed_letters WHERE model = ? AND position < ?"
        old = [at for (at,) in self._run(query, model, ends[-1] - self._capacity.dead_letter_bytes)]
        for position in old:
            self._drop(model, position)
        while sound > self._capacity.sound_letter_bytes:
            [(oldest,)] = self._run(f"SELECT min(position) {_LETTERS}", model)
            old.append(oldest)
            sound -= self._drop(model, oldest)
        self._set(model, sound, trimmed + len(old), max([through, *old]))
        return len(old)

    def discard(self, model: int, position: int) -> None:
        sound, trimmed, through = self.counts(model)
        sound = max(0, sound - self._drop(model, position))
        self._set(model, sound, 0 if position == through else trimmed, through)

    def _drop(self, model: int, position: int) -> int:
        """Returns the letter's bytes if it was a sound one."""
        statement = "DELETE FROM malformed_letters WHERE model = ? AND position = ? RETURNING 1"
        malformed = self._run(statement, model, position)
        statement = f"DELETE {_LETTERS} AND position = ? RETURNING length(data)"
        return sum(size for (size,) in self._run(statement, model, position) if not malformed)

    def _set(self, model: int, *counts: int) -> None:
        self._run("REPLACE INTO letter_counts VALUES (?, ?, ?, ?)", model, *counts)
