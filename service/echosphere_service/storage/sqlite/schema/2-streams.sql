-- Named readers of the decisions. One with `expire_seconds` goes if it is silent for so long.
CREATE TABLE readers (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    name TEXT NOT NULL,
    position INTEGER NOT NULL,
    expire_seconds REAL,
    seen REAL NOT NULL,
    PRIMARY KEY (model, name)
) WITHOUT ROWID;
-- The dead letters that may be trimmed. Those of format 1 are all kept.
CREATE TABLE malformed_letters (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    position INTEGER NOT NULL,
    UNIQUE (model, position)
);
CREATE TABLE letter_counts (
    model INTEGER PRIMARY KEY REFERENCES models ON DELETE CASCADE,
    sound_bytes INTEGER NOT NULL DEFAULT 0,
    trimmed INTEGER NOT NULL DEFAULT 0,
    trimmed_through INTEGER NOT NULL DEFAULT 0
);
ALTER TABLE queues ADD COLUMN clock TEXT NOT NULL DEFAULT '';
