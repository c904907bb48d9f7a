-- A client's key, or its login to a remote MCP server.
CREATE TABLE client_accounts (
    id TEXT PRIMARY KEY, -- Random. A key's placeholder is made from it.
    client TEXT NOT NULL,
    name TEXT NOT NULL,
    hosts TEXT NOT NULL, -- JSON
    sealed TEXT NOT NULL, -- A key's value, encrypted. Empty for a login.
    url TEXT NOT NULL, -- A login's server. Empty for a key.
    tools TEXT, -- JSON: what that server last offered. NULL until the first login.
    for_members INTEGER NOT NULL DEFAULT 0,
    trouble TEXT NOT NULL DEFAULT '',
    is_told INTEGER NOT NULL DEFAULT 0, -- The owners have had their notice of the trouble.
    used_at REAL NOT NULL DEFAULT 0,
    UNIQUE (client, name)
);

-- Clients that may use a key of the root's.
CREATE TABLE account_shares (
    account_id TEXT NOT NULL REFERENCES client_accounts ON DELETE CASCADE,
    client TEXT NOT NULL,
    for_members INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (account_id, client)
);

-- Encrypted: OAuth's tokens, registrations and logins under way, and the pages that take a key.
CREATE TABLE sealed_values (
    key TEXT PRIMARY KEY,
    account_id TEXT REFERENCES client_accounts ON DELETE CASCADE,
    sealed TEXT NOT NULL,
    expires_at REAL
);
