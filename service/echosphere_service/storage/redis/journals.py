"""Journals as Redis streams, whose ids are their cursors."""

from collections.abc import Sequence

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import ModelNotFound
from echosphere_client.keys import Keys
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.redis.scripts import ScriptedLink


class RedisJournals:
    def __init__(self, link: ScriptedLink) -> None:
        self._link = link

    def append(self, model: StoredModel, journal: str, data: Sequence[bytes], keep: int) -> None:
        self._link.run_on(model, "append", [journal], journal, keep, *data, when_full=False)

    def read(
        self, model: StoredModel, journal: str, after: Cursor | None, count: int, wait: float = 0
    ) -> list[Record]:
        records = self._link.journal(model.name, journal, after, count, wait)
        if records and records[0].cursor.incarnation != model.incarnation:
            raise ModelNotFound.named(model.name)
        return records

    def end(self, model: StoredModel, journal: str) -> Cursor:
        end = self._link.journal_end(model.name, journal)
        if end.incarnation != model.incarnation:
            raise ModelNotFound.named(model.name)
        return end

    def discard(self, model: StoredModel, journal: str, cursor: Cursor) -> None:
        self._link.on(Keys(model.name)[journal], "XDEL", str(cursor))
