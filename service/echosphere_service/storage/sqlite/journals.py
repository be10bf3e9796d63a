"""Journals in SQLite. `add`, `extend` and `trim` need an open transaction."""

from collections.abc import Sequence
from itertools import accumulate

from echosphere_client.cursors import Cursor, Record
from echosphere_client.readers import Reader, ReaderChange
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.sqlite.letters import Letters
from echosphere_service.storage.sqlite.readers import Readers
from echosphere_service.storage.streams import RECENT, STAMP

_JOURNAL = "model = ? AND journal = ?"


class SQLiteJournals:
    def __init__(self, database: Database, readers: Readers, letters: Letters) -> None:
        self._readers, self._letters = readers, letters
        self._database, self._run = database, database.run

    def add(self, key: int, journal: str, records: Sequence[bytes], keep: int) -> None:
        if journal == RECENT:
            first = self._database.stamps(key, len(records))
            records = [STAMP.pack(stamp) + data for stamp, data in enumerate(records, first)]
        self.trim(key, journal, self.extend(key, journal, records)[-1] - keep)

    def extend(self, key: int, journal: str, records: Sequence[bytes]) -> list[int]:
        """Add records, at least one, and return where each ends."""
        sizes = list(map(len, records))
        [(end,)] = self._run(
            "INSERT INTO journals VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
            "SET position = position + excluded.position RETURNING position",
            *(key, journal, sum(sizes)),
        )
        ends = list(accumulate(sizes, initial=end - sum(sizes)))[1:]
        rows = [(key, journal, *row) for row in zip(ends, records, strict=True)]
        self._database.run_many("INSERT INTO records VALUES (?, ?, ?, ?)", rows)
        self._database.announce((key, journal))
        return ends

    def trim(self, key: int, journal: str, before: int) -> None:
        self._run(f"DELETE FROM records WHERE {_JOURNAL} AND position < ?", key, journal, before)

    def read(
        self, model: StoredModel, journal: str, after: Cursor | None, count: int, wait: float = 0
    ) -> list[Record]:
        rows = self.rows(model, journal, after.offset if after else 0, count, wait)
        return [Record(Cursor(model.incarnation, offset), data) for offset, data in rows]

    def end(self, model: StoredModel, journal: str) -> Cursor:
        with self._database.on(model):
            query = f"SELECT position FROM journals WHERE {_JOURNAL}"
            rows = self._run(query, model.incarnation, journal)
        return Cursor(model.incarnation, rows[0][0] if rows else 0)

    def window(self, model: StoredModel, journal: str, after: Cursor, size: int) -> list[Record]:
        span = "position > ? AND position <= ? ORDER BY position"
        with self._database.reading():
            rows = self._run(
                f"SELECT position, data FROM records WHERE {_JOURNAL} AND {span}",
                *(model.incarnation, journal, after.offset, after.offset + size),
            )
        return [Record(Cursor(model.incarnation, offset), data) for offset, data in rows]

    def readers(self, model: StoredModel, change: ReaderChange) -> list[Reader]:
        with self._database.on(model, write=True):
            return self._readers.change(model.incarnation, change)

    def trimmed_letters(self, model: StoredModel) -> tuple[int, Cursor]:
        with self._database.on(model):
            _, count, through = self._letters.counts(model.incarnation)
        return count, Cursor(model.incarnation, through)

    def discard_letter(self, model: StoredModel, cursor: Cursor) -> None:
        with self._database.on(model, write=True):
            self._letters.discard(model.incarnation, cursor.offset)

    def rows(
        self, model: StoredModel, journal: str, after: int, count: int, wait: float
    ) -> list[tuple[int, bytes]]:
        topic = (model.incarnation, journal)
        query = (
            f"SELECT position, data FROM records WHERE {_JOURNAL} AND position > ? "
            "ORDER BY position LIMIT ?"
        )
        return self._database.wait_for(topic, lambda: self._run(query, *topic, after, count), wait)
