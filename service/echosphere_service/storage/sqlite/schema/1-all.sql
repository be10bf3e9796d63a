-- `model` is always the model's incarnation. Queue -1 is the training queue.
CREATE TABLE models (
    incarnation INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings BLOB NOT NULL,
    partitions INTEGER NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    snapshot_version INTEGER NOT NULL DEFAULT 0,
    origin TEXT NOT NULL DEFAULT ''
);
CREATE TABLE snapshots (
    model INTEGER PRIMARY KEY REFERENCES models ON DELETE CASCADE,
    data BLOB NOT NULL
);
-- The update log, where `position` is the version, and the journals, where it counts bytes.
CREATE TABLE records (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    journal TEXT NOT NULL,
    position INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (model, journal, position)
);
CREATE TABLE journals (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    journal TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (model, journal)
) WITHOUT ROWID;
CREATE TABLE queues (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    queue INTEGER NOT NULL,
    cursor INTEGER NOT NULL DEFAULT 0,
    last INTEGER NOT NULL DEFAULT 0,
    entries INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    marks TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (model, queue)
) WITHOUT ROWID;
CREATE TABLE entries (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    queue INTEGER NOT NULL,
    position INTEGER NOT NULL,
    fields BLOB NOT NULL,
    UNIQUE (model, queue, position)
);
CREATE TABLE tracks (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    queue INTEGER NOT NULL,
    track TEXT NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (model, queue, track)
) WITHOUT ROWID;
CREATE TABLE receipts (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    key TEXT NOT NULL,
    expires REAL NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (model, key)
) WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (expires);
