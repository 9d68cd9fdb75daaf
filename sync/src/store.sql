-- What a store holds that cannot be derived. A change here needs a new format.

-- A run of records with no fork in it. Its first follows record `fork` of the branch `parent`, and
-- `merged` is the last that a record of another branch has named.
CREATE TABLE branches (
    id     INTEGER PRIMARY KEY,
    author BLOB NOT NULL,
    lane   INTEGER NOT NULL,
    parent INTEGER,
    fork   INTEGER NOT NULL,
    merged INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE records (
    id       INTEGER PRIMARY KEY,
    branch   INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    bytes    BLOB NOT NULL,
    UNIQUE (branch, seq)
) STRICT;

-- All that may have to be erased. See contents.rs.
CREATE TABLE contents (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
CREATE TABLE slots (slot INTEGER PRIMARY KEY, content INTEGER NOT NULL) STRICT;

-- The rest is this node's alone.

CREATE TABLE local (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE events (cursor INTEGER PRIMARY KEY, at INTEGER NOT NULL, json TEXT NOT NULL) STRICT;

-- With where each envelope is and what it refers to, so that it can still be retracted elsewhere.
CREATE TABLE pruned (id INTEGER PRIMARY KEY, slot INTEGER NOT NULL, re INTEGER) STRICT;

-- The files of attachments. `state` is the code in mail/blobs.rs.
CREATE TABLE blobs (
    hash    TEXT PRIMARY KEY,
    size    INTEGER NOT NULL,
    state   INTEGER NOT NULL,
    carried INTEGER NOT NULL
) STRICT;

CREATE INDEX carried ON blobs (state) WHERE carried;

-- The shared state of meshes that this node has left, and when it did.
CREATE TABLE set_aside (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, json TEXT NOT NULL) STRICT;
