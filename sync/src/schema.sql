-- The journals: the only replicated state. All else here is derived or local.

-- A run of records with no fork in it. `parent` holds the record before `first`.
CREATE TABLE branches (
    id     INTEGER PRIMARY KEY,
    author BLOB NOT NULL,
    lane   INTEGER NOT NULL,
    parent INTEGER,
    first  INTEGER NOT NULL
) STRICT;

CREATE TABLE records (
    branch INTEGER NOT NULL,
    seq    INTEGER NOT NULL,
    hash   BLOB NOT NULL,
    bytes  BLOB NOT NULL,
    UNIQUE (branch, seq)
) STRICT;

-- Views. `kind` and `stage` are the codes in mail/entry.rs.

CREATE TABLE messages (
    arrival   INTEGER PRIMARY KEY,
    id        INTEGER NOT NULL UNIQUE,
    stage     INTEGER NOT NULL,
    settled   INTEGER NOT NULL,
    clock     INTEGER NOT NULL,
    author    BLOB NOT NULL,
    kind      INTEGER NOT NULL,
    sender    BLOB NOT NULL,
    recipient BLOB NOT NULL,
    re        INTEGER,
    depth     INTEGER NOT NULL,
    term      INTEGER NOT NULL,
    follows   BLOB,
    sent_at   INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;

-- The first five shrink as mail is dealt with, so their queries never meet old history.
CREATE INDEX waking  ON messages (recipient, clock) WHERE kind < 5 AND stage < 4 AND settled = 0;
CREATE INDEX fyis    ON messages (recipient, clock) WHERE kind = 5 AND stage < 4;
CREATE INDEX unread  ON messages (recipient, kind, clock) WHERE kind < 6 AND stage < 5;
CREATE INDEX owed_by ON messages (recipient, clock) WHERE kind = 0 AND settled = 0;
CREATE INDEX owed_to ON messages (sender, clock) WHERE kind = 0 AND settled = 0;
CREATE INDEX replies ON messages (re) WHERE re IS NOT NULL;
CREATE INDEX threads ON messages (sender, recipient, clock) WHERE kind < 6;
CREATE INDEX posts   ON messages (recipient, clock) WHERE kind = 6;

-- What is known of messages that have not arrived yet.
CREATE TABLE early (
    id      INTEGER PRIMARY KEY,
    stage   INTEGER NOT NULL,
    settled INTEGER NOT NULL
) STRICT;

-- Local.

CREATE TABLE local (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE events (cursor INTEGER PRIMARY KEY, at INTEGER NOT NULL, json TEXT NOT NULL) STRICT;
