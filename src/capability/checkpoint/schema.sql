-- File contents and link targets, by their BLAKE3 hash.
CREATE TABLE blobs (hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL);

-- The workspace as it was last seen: the packed entries of each folder.
CREATE TABLE folders (path BLOB NOT NULL UNIQUE, entries BLOB NOT NULL);

-- The files that an unfinished scan has stored: packed pairs of a key and the content's hash.
CREATE TABLE progress (pairs BLOB NOT NULL);

-- A turn, or a restore that can be redone.
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('turn', 'restore')),
    session TEXT NOT NULL,
    -- Of a turn, its first event. Of a restore, its `rewound` event if it has one.
    seq INTEGER,
    title TEXT NOT NULL,
    at INTEGER NOT NULL,
    -- Set while the turn runs. Changes that a scan finds belong to the highest above 0.
    claim INTEGER,
    undone_by INTEGER REFERENCES records ON DELETE SET NULL
);

CREATE TABLE changes (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    path BLOB NOT NULL,
    before BLOB,
    after BLOB,
    PRIMARY KEY (record, path)
) WITHOUT ROWID;

-- The latest turn of each session whose changes were pruned.
CREATE TABLE pruned (session TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

-- The size of the store after blobs were last swept.
CREATE TABLE swept (bytes INTEGER NOT NULL);
INSERT INTO swept VALUES (0);
