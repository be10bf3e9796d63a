"""Track memory for a file of any length: recent tracks in a dict, and the rest on disk."""

import sqlite3

import orjson

from echosphere.arrays import Array

_MOST_IN_MEMORY = 20_000


class TrackSpool:
    def __init__(self) -> None:
        self._recent: dict[str, bytes] = {}
        # With no name, SQLite makes a temporary file once it needs one, and removes it.
        self._disk = sqlite3.connect("")
        self._disk.execute("CREATE TABLE tracks (name TEXT PRIMARY KEY, state BLOB)")
        self._has_spilled = False

    def memory_for(self, tracks: Array | None) -> dict[str, bytes]:
        """A dict for `recognize` to update, with all that is known of these tracks."""
        if len(self._recent) > _MOST_IN_MEMORY:
            self._disk.executemany("REPLACE INTO tracks VALUES (?, ?)", self._recent.items())
            self._recent.clear()
            self._has_spilled = True
        if self._has_spilled and tracks is not None:
            absent = list(set(map(str, tracks.tolist())).difference(self._recent))
            query = "SELECT name, state FROM tracks WHERE name IN (SELECT value FROM json_each(?))"
            self._recent.update(self._disk.execute(query, [orjson.dumps(absent).decode()]))
        return self._recent

    def close(self) -> None:
        self._disk.close()
