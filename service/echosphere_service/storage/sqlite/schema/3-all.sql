ALTER TABLE models ADD COLUMN stamp INTEGER NOT NULL DEFAULT 0;
-- Where the decisions ended when a reader was made, and how far they have been sent to it.
ALTER TABLE readers ADD COLUMN joined INTEGER NOT NULL DEFAULT 0;
ALTER TABLE readers ADD COLUMN offered INTEGER NOT NULL DEFAULT 0;
