"""Journals in SQLite. `add` and `trim` need an open transaction."""

from collections.abc import Sequence

from echosphere_client.cursors import Cursor, Record
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.sqlite.database import Database

_JOURNAL = "model = ? AND journal = ?"


class SQLiteJournals:
    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run

    def append(self, model: StoredModel, journal: str, data: Sequence[bytes], keep: int) -> None:
        with self._database.on(model, write=True):
            self.add(model.incarnation, journal, data, keep)

    def add(self, key: int, journal: str, records: Sequence[bytes], keep: int) -> None:
        for data in records:
            [(end,)] = self._run(
                "INSERT INTO journals VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                "SET position = position + excluded.position RETURNING position",
                *(key, journal, len(data)),
            )
            self.trim(key, journal, end - keep)
            self._run("INSERT INTO records VALUES (?, ?, ?, ?)", key, journal, end, data)
            self._database.announce((key, journal))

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

    def discard(self, model: StoredModel, journal: str, cursor: Cursor) -> None:
        with self._database.writing():
            statement = f"DELETE FROM records WHERE {_JOURNAL} AND position = ?"
            self._run(statement, cursor.incarnation, journal, cursor.offset)

    def rows(
        self, model: StoredModel, journal: str, after: int, count: int, wait: float
    ) -> list[tuple[int, bytes]]:
        topic = (model.incarnation, journal)
        query = (
            f"SELECT position, data FROM records WHERE {_JOURNAL} AND position > ? "
            "ORDER BY position LIMIT ?"
        )
        return self._database.wait_for(topic, lambda: self._run(query, *topic, after, count), wait)
