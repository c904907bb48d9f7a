-- Names the folder of a conversation's transcripts. An id could be used again after a restore.
ALTER TABLE conversations ADD COLUMN key TEXT NOT NULL DEFAULT '';
UPDATE conversations SET key = lower(hex(randomblob(8)));

-- Its chat has since been switched to another client.
ALTER TABLE questions ADD COLUMN left_behind INTEGER NOT NULL DEFAULT 0;

ALTER TABLE pauses ADD COLUMN set_at REAL NOT NULL DEFAULT 0;

ALTER TABLE marks ADD COLUMN at REAL NOT NULL DEFAULT 0;
UPDATE marks SET at = strftime('%s', 'now');

-- A digest of the scripts that the rule runs, as they read when it was first used.
ALTER TABLE grants ADD COLUMN scripts TEXT;

-- JSON: how Claude's turn ended, from then until the outcome is stored.
ALTER TABLE runs ADD COLUMN result TEXT;

-- A stretch of time in which a run was changing files. Its times are the host's.
CREATE TABLE effects (
    id INTEGER PRIMARY KEY,
    run_id INTEGER REFERENCES runs ON DELETE CASCADE, -- NULL for a file that Farhand wrote meanwhile.
    client TEXT NOT NULL,
    path TEXT, -- What it wrote. NULL for a tool that does not say, and empty for a program that one left running.
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL, -- While it is open: when it was last known to go on.
    is_open INTEGER NOT NULL
);
CREATE INDEX effects_run ON effects (run_id);
CREATE INDEX effects_ended ON effects (ended_at);
CREATE INDEX effects_open ON effects (run_id) WHERE is_open;
INSERT INTO effects SELECT NULL, run_id, client, NULL, opaque_since, coalesce(ended_at, strftime('%s', 'now') + 1), 0
FROM shifts WHERE opaque_since IS NOT NULL;
INSERT INTO effects SELECT NULL, run_id, client, value, started_at, coalesce(ended_at, strftime('%s', 'now') + 1), 0
FROM shifts, json_each(written);
ALTER TABLE shifts DROP COLUMN opaque_since;
ALTER TABLE shifts DROP COLUMN written;

-- What a run has sent by its tool, so that neither a second attempt nor its answer sends it again.
CREATE TABLE sent_files (
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (run_id, digest)
);

-- Runs that ended while their machine could not be reached.
CREATE TABLE late_files (run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE);

-- `before` and `after` are now a position in the folder's journal. Those that are JSON name a git tree.
ALTER TABLE snapshots ADD COLUMN made_by TEXT NOT NULL DEFAULT 'run' CHECK (made_by IN ('run', 'undo'));
ALTER TABLE snapshots ADD COLUMN undone INTEGER NOT NULL DEFAULT 0;
UPDATE snapshots SET problem = 'an upgrade came in the middle of it' WHERE after IS NULL AND problem = '';

-- Which folder a client's name stood for.
CREATE TABLE folders (
    name TEXT PRIMARY KEY,
    identity TEXT NOT NULL, -- Empty until it is first seen.
    withheld_settings TEXT NOT NULL DEFAULT '' -- A digest of the section that was written for an earlier folder.
);
INSERT INTO folders (name, identity)
SELECT client, '' FROM conversations UNION SELECT client, '' FROM memberships UNION SELECT client, '' FROM grants;

-- What owners have chosen by a tap. A home of format 1 keeps its open network until they do.
CREATE TABLE choices (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO choices SELECT 'network', 'open' FROM pragma_user_version WHERE user_version = 1;

ALTER TABLE grants ADD COLUMN for_members INTEGER NOT NULL DEFAULT 0;

-- What has left through the border, and on whose word.
CREATE TABLE crossings (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    client TEXT NOT NULL,
    run_id INTEGER NOT NULL,
    what TEXT NOT NULL,
    word TEXT NOT NULL
);
CREATE INDEX crossings_client ON crossings (client, id);

-- Addresses that a web search returned, or that a permitted read led on to.
CREATE TABLE found_urls (
    conversation_id INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    url TEXT NOT NULL,
    PRIMARY KEY (conversation_id, url)
) WITHOUT ROWID;

-- Runs whose commands may have changed a protected path since that position in the folder's journal.
CREATE TABLE watches (
    run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    protected TEXT NOT NULL -- JSON
);
