ALTER TABLE runs ADD COLUMN ended_at REAL;
UPDATE runs SET ended_at = created_at WHERE state NOT IN ('queued', 'running', 'waiting');
CREATE INDEX runs_ended ON runs (ended_at);

-- A deliverable as it was when it went out. Its content is in FARHAND_HOME/versions.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    path TEXT NOT NULL, -- A file, or a site's folder.
    series TEXT NOT NULL, -- The path of its first version.
    number INTEGER NOT NULL,
    entry TEXT NOT NULL, -- The file that opens it.
    files TEXT NOT NULL, -- JSON: each one's digest, by its path.
    made_at REAL NOT NULL
);
CREATE INDEX versions_path ON versions (client, path);
CREATE INDEX versions_series ON versions (client, series);

CREATE TABLE sign_offs (
    id INTEGER PRIMARY KEY,
    client TEXT NOT NULL,
    version_id INTEGER NOT NULL REFERENCES versions,
    accepted INTEGER NOT NULL,
    who TEXT NOT NULL,
    words TEXT NOT NULL,
    share_id INTEGER, -- Set where it came by a link, so that `who` is only what was typed.
    at REAL NOT NULL
);
CREATE INDEX sign_offs_version ON sign_offs (version_id);

-- Only digests of a link's two secrets are kept.
CREATE TABLE shares (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    version_id INTEGER NOT NULL REFERENCES versions,
    page TEXT NOT NULL UNIQUE,
    content TEXT NOT NULL UNIQUE,
    place TEXT NOT NULL, -- Where its owner hears of the answer.
    expires_at REAL NOT NULL
);

-- Files on their way to a chat, whose pictures are to follow.
CREATE TABLE previews_due (
    copy TEXT PRIMARY KEY,
    version_id INTEGER NOT NULL REFERENCES versions ON DELETE CASCADE,
    after_post INTEGER NOT NULL,
    at REAL NOT NULL
);

-- A browser that is signed in to the dashboard, or a one-time link that signs one in.
CREATE TABLE sign_ins (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    is_link INTEGER NOT NULL,
    person_id INTEGER, -- NULL for the dashboard's token.
    device TEXT NOT NULL,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL
);
