-- Snapshots and large updates, in pieces. The one snapshot of format 1 becomes a single piece.
CREATE TABLE pieces (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (model, name)
);
ALTER TABLE models ADD COLUMN snapshots TEXT NOT NULL DEFAULT '';
INSERT INTO pieces
    SELECT model, printf('snapshot-%d-0/0', snapshot_version), data
    FROM snapshots JOIN models ON model = incarnation;
UPDATE models
    SET snapshots = printf('[[%d,"snapshot-%d-0",%d,0]]', snapshot_version, snapshot_version, length(data))
    FROM snapshots AS whole WHERE whole.model = incarnation;
DROP TABLE snapshots;
