CREATE TABLE conversations (
    key TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    tenant TEXT,
    sender TEXT NOT NULL,
    is_group INTEGER NOT NULL,
    -- These two are of its latest message.
    address TEXT NOT NULL,
    heard_at REAL NOT NULL DEFAULT (unixepoch('subsec')),
    place TEXT NOT NULL DEFAULT '{}'
) STRICT;

CREATE TABLE messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    id TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch()),
    -- The rest is NULL once it is answered. The row stays, so that a repeat is known as one.
    conversation TEXT,
    address TEXT,
    text TEXT,
    attachments TEXT,
    UNIQUE (channel, chat, id)
) STRICT;
CREATE INDEX waiting ON messages (conversation, at);

CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    text TEXT NOT NULL,
    key TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;

CREATE TABLE pairings (
    code TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    expires INTEGER NOT NULL
) STRICT;

-- Each channel's place in its service's stream, and the gateway's latest session in each workspace.
CREATE TABLE bookmarks (
    owner TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

PRAGMA user_version = 1;
