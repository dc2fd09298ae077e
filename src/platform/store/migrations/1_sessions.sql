CREATE TABLE sessions (
    number      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    workspace   BLOB NOT NULL,
    agent       TEXT NOT NULL,
    title       TEXT NOT NULL DEFAULT '',
    model       TEXT NOT NULL DEFAULT '',
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    last_seq    INTEGER NOT NULL DEFAULT 0,
    indexed_seq INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The key is the session's number << 32 | the event's seq, so a session is one range of one tree.
CREATE TABLE events (
    key  INTEGER PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;

-- Its rowid is the event's key. It keeps no copy of the text, so a delete must supply that again.
CREATE VIRTUAL TABLE search USING fts5(
    text, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'
);
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);

CREATE TABLE grants (
    workspace BLOB NOT NULL,
    granted   TEXT NOT NULL,
    PRIMARY KEY (workspace, granted)
) STRICT, WITHOUT ROWID;
