-- A client's rename or removal that has begun. It is finished at the next start, if a kill comes between.
CREATE TABLE client_changes (
    name TEXT PRIMARY KEY,
    new_name TEXT NOT NULL, -- Empty for a removal.
    remote TEXT NOT NULL -- JSON: its entry in hosts.json, if it has one.
);

-- The name that a routine's fingerprint was made with, once its client has been renamed.
ALTER TABLE routines ADD COLUMN approved_as TEXT NOT NULL DEFAULT '';

-- A file that has moved is known by its content as it was last sent.
ALTER TABLE outputs ADD COLUMN digest TEXT NOT NULL DEFAULT '';
ALTER TABLE outputs ADD COLUMN moved_from TEXT NOT NULL DEFAULT '';
