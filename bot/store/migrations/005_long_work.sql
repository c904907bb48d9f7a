-- JSON: what a run has going on in the background.
ALTER TABLE runs ADD COLUMN background TEXT NOT NULL DEFAULT '[]';

-- A file that a run is changing. It counts only while that run is open.
CREATE TABLE claims (
    client TEXT NOT NULL,
    path TEXT NOT NULL,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (client, path)
);
CREATE INDEX claims_run ON claims (run_id);

-- Work that goes on until a check passes.
CREATE TABLE goals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    person_id INTEGER NOT NULL,
    place TEXT NOT NULL,
    is_open INTEGER NOT NULL,
    course TEXT NOT NULL, -- JSON: its terms, and how far it is.
    started_at REAL NOT NULL
);
CREATE INDEX goals_open ON goals (id) WHERE is_open;

CREATE TABLE reminders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    person_id INTEGER NOT NULL,
    place TEXT NOT NULL,
    words TEXT NOT NULL,
    is_task INTEGER NOT NULL, -- Claude is to do it then. Otherwise the words are only said.
    due_at REAL NOT NULL,
    is_by_the_clock INTEGER NOT NULL -- It names a time of day, and so moves with the time zone.
);

-- What starts a routine other than the time. The key stays, to recognise a second delivery.
CREATE TABLE routine_events (
    id INTEGER PRIMARY KEY,
    routine TEXT NOT NULL,
    key TEXT NOT NULL,
    payload TEXT, -- NULL once it has had its run.
    at REAL NOT NULL,
    UNIQUE (routine, key)
);
CREATE INDEX routine_events_waiting ON routine_events (routine, id) WHERE payload IS NOT NULL;
ALTER TABLE routines ADD COLUMN enabled_at REAL NOT NULL DEFAULT 0;
