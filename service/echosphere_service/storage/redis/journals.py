"""Journals as Redis streams, whose ids are their cursors."""

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import ModelNotFound
from echosphere_client.keys import Keys
from echosphere_client.readers import Reader, ReaderChange
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.redis.scripts import ScriptedLink
from echosphere_service.storage.streams import DEAD_LETTERS

# The offsets of the dead letters of malformed echoes.
MALFORMED = "dead:malformed"


class RedisJournals:
    def __init__(self, link: ScriptedLink) -> None:
        self._link = link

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

    def window(self, model: StoredModel, journal: str, after: Cursor, size: int) -> list[Record]:
        through = Cursor(after.incarnation, after.offset + size)
        entries = self._link.on(Keys(model.name)[journal], "XRANGE", f"({after}", str(through))
        return [Record(Cursor.parse(at.decode()), fields[b"data"]) for at, fields in entries]

    def readers(self, model: StoredModel, change: ReaderChange) -> list[Reader]:
        return self._link.readers(model.name, model.incarnation, change)

    def trimmed_letters(self, model: StoredModel) -> tuple[int, Cursor]:
        return self._link.trimmed_letters(model.name)

    def discard_letter(self, model: StoredModel, cursor: Cursor) -> None:
        self._link.run_on(model, "discard", [DEAD_LETTERS, MALFORMED], cursor.offset)
