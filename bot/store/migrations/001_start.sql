-- Times are seconds since the epoch. A place is `platform:private|group:chat:thread`.

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    place TEXT NOT NULL,
    event TEXT, -- JSON. NULL once handled; the key stays to recognise a second delivery.
    received_at REAL NOT NULL
);
CREATE INDEX inbox_pending ON inbox (id) WHERE event IS NOT NULL;

CREATE TABLE bookmarks (
    platform TEXT PRIMARY KEY,
    message_id TEXT NOT NULL
);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE, -- Random, so that a button from before a restore matches nothing newer.
    place TEXT NOT NULL,
    client TEXT NOT NULL,
    subject TEXT NOT NULL,
    priority INTEGER NOT NULL,
    post TEXT, -- JSON. NULL withdraws the message.
    not_before REAL NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'sent', 'held')),
    parts_sent INTEGER NOT NULL DEFAULT 0,
    message_id TEXT NOT NULL DEFAULT '', -- Set once the last part is out; later revisions edit it.
    created_at REAL NOT NULL
);
CREATE INDEX outbox_unsent ON outbox (place, state) WHERE state != 'sent';
CREATE INDEX outbox_subject ON outbox (subject) WHERE subject != '';

CREATE TABLE sent_messages (
    chat TEXT NOT NULL,
    message_id TEXT NOT NULL,
    outbox_id INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
    PRIMARY KEY (chat, message_id)
);
CREATE INDEX sent_messages_outbox ON sent_messages (outbox_id);

CREATE TABLE pauses (
    name TEXT PRIMARY KEY, -- A chat that is rate limited, or `model`.
    until REAL NOT NULL,
    reason TEXT NOT NULL
);

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    invited_as_owner INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE accounts (
    platform TEXT NOT NULL,
    id TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES people,
    PRIMARY KEY (platform, id)
);

CREATE TABLE memberships (
    person_id INTEGER NOT NULL REFERENCES people,
    client TEXT NOT NULL,
    PRIMARY KEY (person_id, client)
);

CREATE TABLE codes (
    digest TEXT PRIMARY KEY,
    purpose TEXT NOT NULL CHECK (purpose IN ('owner', 'member', 'link')),
    client TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES people, -- Who made it.
    expires_at REAL NOT NULL
);

CREATE TABLE wrong_codes (
    account TEXT NOT NULL,
    at REAL NOT NULL
);

CREATE TABLE bindings (
    place TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    mention_only INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    session_id TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL DEFAULT '',
    answered_by TEXT NOT NULL DEFAULT '',
    context_used INTEGER NOT NULL DEFAULT 0,
    context_window INTEGER NOT NULL DEFAULT 0,
    notes TEXT NOT NULL DEFAULT '', -- What Claude is told on its next turn.
    situation TEXT NOT NULL DEFAULT '', -- What Claude is given of the client's memory, fixed at the start.
    used_at REAL NOT NULL
);
CREATE INDEX conversations_client ON conversations (client, used_at);

CREATE TABLE present_conversations (
    place TEXT NOT NULL,
    client TEXT NOT NULL,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    PRIMARY KEY (place, client)
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    client TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES people,
    place TEXT NOT NULL,
    request TEXT NOT NULL, -- JSON
    state TEXT NOT NULL
        CHECK (state IN ('queued', 'running', 'waiting', 'done', 'failed', 'stopped', 'interrupted')),
    changed INTEGER NOT NULL DEFAULT 0,
    follows INTEGER UNIQUE, -- The run that this one retries or continues, which can happen once.
    chain_id INTEGER,
    routine TEXT NOT NULL,
    reported INTEGER NOT NULL, -- 0 while its routine has yet to say how it ended.
    answer TEXT NOT NULL DEFAULT '',
    cause TEXT NOT NULL DEFAULT '',
    usd REAL NOT NULL DEFAULT 0,
    created_at REAL NOT NULL
);
CREATE INDEX runs_open ON runs (id) WHERE state IN ('queued', 'running', 'waiting');
CREATE INDEX runs_chain ON runs (chain_id) WHERE chain_id IS NOT NULL;
CREATE INDEX runs_routine ON runs (routine, id) WHERE routine != '';
CREATE INDEX runs_unreported ON runs (id) WHERE NOT reported;
CREATE INDEX runs_client ON runs (client, id);
CREATE INDEX runs_person ON runs (person_id, created_at);
CREATE INDEX runs_conversation ON runs (conversation_id);

CREATE TABLE spend (
    run_id INTEGER NOT NULL,
    client TEXT NOT NULL,
    person_id INTEGER NOT NULL,
    routine TEXT NOT NULL,
    usd REAL NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX spend_at ON spend (at);
CREATE INDEX spend_run ON spend (run_id);

-- The ledger by the quarter hour, at which every time zone's day begins. Caps are checked against this.
CREATE TABLE spend_totals (
    at INTEGER NOT NULL,
    client TEXT NOT NULL,
    routine TEXT NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (at, client, routine)
) WITHOUT ROWID;
CREATE TRIGGER spend_total AFTER INSERT ON spend BEGIN
    INSERT INTO spend_totals VALUES (CAST(new.at / 900 AS INTEGER) * 900, new.client, new.routine, new.usd)
    ON CONFLICT DO UPDATE SET usd = usd + new.usd;
END;

-- What happens once: a warning, a summary. For a cap that was raised, `usd` is by how much.
CREATE TABLE marks (
    name TEXT PRIMARY KEY,
    usd REAL NOT NULL DEFAULT 0
);

CREATE TABLE skill_calls (
    run_id INTEGER NOT NULL,
    skill TEXT NOT NULL,
    client TEXT NOT NULL,
    at REAL NOT NULL,
    rating INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, skill)
);
CREATE INDEX skill_calls_client ON skill_calls (client, skill, at);

CREATE TABLE chains (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES people,
    place TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'halted', 'stopped', 'done')),
    question_id INTEGER, -- The gate that it waits at.
    course TEXT NOT NULL -- JSON: its steps, and how far it is.
);
CREATE INDEX chains_open ON chains (id) WHERE state = 'open';

CREATE TABLE routines (
    name TEXT PRIMARY KEY, -- CLIENT/FILE-STEM
    fingerprint TEXT NOT NULL, -- How it read when it was enabled.
    person_id INTEGER NOT NULL REFERENCES people,
    paused INTEGER NOT NULL DEFAULT 0,
    fired_until REAL NOT NULL
);

-- A stretch of time in which a run could change files. Its times are the host's.
CREATE TABLE shifts (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    client TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    opaque_since REAL, -- When it first used a tool that does not say what it writes.
    top_names TEXT NOT NULL, -- JSON: what lay at the top of the folder before.
    written TEXT NOT NULL DEFAULT '[]' -- JSON
);
CREATE INDEX shifts_client ON shifts (client, ended_at);
CREATE INDEX shifts_run ON shifts (run_id);

-- A client's folder before and after one stay of a run in a process.
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    client TEXT NOT NULL,
    before TEXT, -- JSON
    after TEXT, -- JSON
    problem TEXT NOT NULL DEFAULT '', -- Why one of the two is missing.
    overlapped INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX snapshots_run ON snapshots (run_id);
CREATE INDEX snapshots_client ON snapshots (client, id);
CREATE INDEX snapshots_open ON snapshots (client) WHERE after IS NULL AND problem = '';

CREATE TABLE outputs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    path TEXT NOT NULL,
    run_id INTEGER,
    attach INTEGER NOT NULL, -- Still to go out with its run's outcome.
    made_at REAL NOT NULL,
    UNIQUE (client, path)
);
CREATE INDEX outputs_run ON outputs (run_id);
CREATE INDEX outputs_recent ON outputs (client, made_at);
CREATE INDEX outputs_to_attach ON outputs (run_id) WHERE attach;

CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER REFERENCES runs ON DELETE CASCADE,
    client TEXT NOT NULL,
    place TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    inquiry TEXT NOT NULL, -- JSON
    state TEXT NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'approved', 'denied', 'expired', 'void')),
    answer TEXT NOT NULL DEFAULT '',
    decided_by TEXT NOT NULL DEFAULT '',
    call_id TEXT NOT NULL,
    deferred INTEGER NOT NULL DEFAULT 0,
    spent INTEGER NOT NULL DEFAULT 0, -- Claude has been given the outcome.
    recalled INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL
);
CREATE INDEX questions_run ON questions (run_id);
CREATE INDEX questions_call ON questions (call_id);
CREATE INDEX questions_open ON questions (id) WHERE state = 'open';
CREATE INDEX questions_trust ON questions (client, fingerprint) WHERE run_id IS NULL;

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client TEXT NOT NULL,
    effect TEXT NOT NULL CHECK (effect IN ('allow', 'ask', 'deny')),
    rule TEXT NOT NULL,
    granted_by TEXT NOT NULL,
    UNIQUE (client, effect, rule)
);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    client TEXT NOT NULL,
    run_id INTEGER,
    who TEXT NOT NULL,
    what TEXT NOT NULL,
    decision TEXT NOT NULL,
    rule TEXT NOT NULL
);
CREATE INDEX audit_client ON audit (client, id);
CREATE INDEX audit_run ON audit (run_id);
