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

-- What nodes have said of agents and not replaced, and what they have replaced, whether or not it
-- has arrived.
CREATE TABLE statements (
    author    BLOB,
    id        INTEGER,
    birth     INTEGER,
    branch    INTEGER,
    seq       INTEGER,
    clock     INTEGER NOT NULL,
    statement BLOB NOT NULL,
    PRIMARY KEY (author, id, birth, branch, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE replaced (author BLOB, id INTEGER, PRIMARY KEY (author, id)) STRICT, WITHOUT ROWID;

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
    follows   BLOB NOT NULL,
    sent_at   INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;

-- The first five shrink as mail is dealt with, so their queries never meet old history.
CREATE INDEX waking  ON messages (recipient, sender, clock) WHERE kind < 5 AND stage < 4 AND settled = 0;
CREATE INDEX fyis    ON messages (recipient, sender, clock) WHERE kind = 5 AND stage < 4;
CREATE INDEX unread  ON messages (recipient, kind, clock) WHERE kind <> 6 AND stage < 5;
CREATE INDEX owed_by ON messages (recipient, clock) WHERE kind = 0 AND settled = 0;
CREATE INDEX owed_to ON messages (sender, clock) WHERE kind = 0 AND settled = 0;
CREATE INDEX replies ON messages (re) WHERE re IS NOT NULL;
CREATE INDEX threads ON messages (sender, recipient, clock) WHERE kind < 6;
CREATE INDEX posts   ON messages (recipient, clock) WHERE kind = 6;
CREATE INDEX posts_by ON messages (recipient, author, clock) WHERE kind = 6;

-- The size of each part of the index `unread`, which a recipient that never reads lets grow.
CREATE TABLE tallies (
    recipient BLOB,
    kind      INTEGER,
    unread    INTEGER NOT NULL,
    PRIMARY KEY (recipient, kind)
) STRICT, WITHOUT ROWID;

-- The search index, by `arrival`, and one row at most that says how far it has come.
CREATE VIRTUAL TABLE words USING fts5 (body, content = '', columnsize = 0);
CREATE TABLE indexed (one INTEGER PRIMARY KEY, arrival INTEGER NOT NULL) STRICT;

CREATE TABLE retracted (id INTEGER PRIMARY KEY) STRICT;

CREATE TABLE attachments (
    owner INTEGER,
    place INTEGER,
    json  TEXT,
    PRIMARY KEY (owner, place, json)
) STRICT, WITHOUT ROWID;

-- How far each reader has read each node's posts.
CREATE TABLE seen (
    reader  BLOB,
    channel BLOB,
    author  BLOB,
    clock   INTEGER NOT NULL,
    PRIMARY KEY (reader, channel, author)
) STRICT, WITHOUT ROWID;

-- What is known of messages that have not arrived yet.
CREATE TABLE early (
    id      INTEGER PRIMARY KEY,
    stage   INTEGER NOT NULL,
    settled INTEGER NOT NULL
) STRICT;

-- Until its bid arrives, a claim has no holder. `standing` is the code in work/claims.rs.
CREATE TABLE claims (
    id       INTEGER PRIMARY KEY,
    holder   BLOB,
    node     BLOB,
    clock    INTEGER,
    lease    INTEGER,
    bound    INTEGER,
    standing INTEGER NOT NULL DEFAULT 0,
    refusal  BLOB,
    fence    INTEGER,
    opener   BLOB,
    ending   BLOB
) STRICT;

CREATE INDEX undecided ON claims (standing DESC, clock, node)
    WHERE ending IS NULL AND holder IS NOT NULL AND standing < 3;
CREATE INDEX leases    ON claims (node, lease) WHERE ending IS NULL;
CREATE INDEX held_by   ON claims (holder) WHERE ending IS NULL;
CREATE INDEX fences    ON claims (fence) WHERE fence IS NOT NULL;

CREATE TABLE holds (
    claim    INTEGER,
    resource TEXT,
    live     INTEGER NOT NULL,
    PRIMARY KEY (claim, resource)
) STRICT, WITHOUT ROWID;

CREATE INDEX live_holds ON holds (resource) WHERE live;

-- One row at most.
CREATE TABLE seat (seat BLOB NOT NULL) STRICT;

-- `waits` counts unfinished prerequisites, and `held` says that a claim or a bid is on it.
-- `height` is the longest chain behind it, or null while that is not worked out.
CREATE TABLE tasks (
    id      INTEGER PRIMARY KEY,
    clock   INTEGER NOT NULL,
    role    TEXT NOT NULL,
    outcome INTEGER NOT NULL DEFAULT 0,
    waits   INTEGER NOT NULL DEFAULT 0,
    held    INTEGER NOT NULL DEFAULT 0,
    height  INTEGER
) STRICT;

CREATE INDEX ready      ON tasks (role, height DESC, clock) WHERE outcome = 0 AND waits = 0 AND held = 0;
CREATE INDEX by_age     ON tasks (clock);
CREATE INDEX unfinished ON tasks (clock) WHERE outcome < 2;

CREATE TABLE edges (
    task    INTEGER,
    after   INTEGER,
    clock   INTEGER NOT NULL,
    ignored INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (task, after)
) STRICT, WITHOUT ROWID;

CREATE INDEX dependents ON edges (after);
CREATE INDEX ignored    ON edges (task) WHERE ignored;

-- A row with an empty `finish` is a reopening.
CREATE TABLE finishes (
    task   INTEGER,
    round  INTEGER,
    clock  INTEGER,
    author BLOB,
    finish BLOB,
    PRIMARY KEY (task, round, clock, author, finish)
) STRICT, WITHOUT ROWID;

-- The store: each key's count of writes, and the writes that none has replaced.
CREATE TABLE keys (key TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE writes (
    id    INTEGER PRIMARY KEY,
    key   TEXT NOT NULL,
    clock INTEGER NOT NULL,
    json  TEXT
) STRICT;

CREATE INDEX writes_of ON writes (key, clock);

-- Writes and revisions that a later one names, whether or not they have arrived.
CREATE TABLE superseded (id INTEGER PRIMARY KEY) STRICT;

-- Shared documents: where their changes are, and what they now say.
CREATE TABLE changes (
    document TEXT,
    branch   INTEGER,
    seq      INTEGER,
    PRIMARY KEY (document, branch, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE fields (
    document TEXT,
    field    TEXT,
    clock    INTEGER NOT NULL,
    json     TEXT NOT NULL,
    PRIMARY KEY (document, field)
) STRICT, WITHOUT ROWID;

-- Texts with history.
CREATE TABLE revisions (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL,
    clock    INTEGER NOT NULL,
    head     INTEGER NOT NULL,
    revision BLOB NOT NULL
) STRICT;

CREATE INDEX history ON revisions (name, clock);
CREATE INDEX heads   ON revisions (name, clock) WHERE head;

CREATE TABLE pieces (
    author BLOB NOT NULL,
    hash   BLOB NOT NULL,
    text   TEXT NOT NULL,
    UNIQUE (author, hash)
) STRICT;

-- Local.

CREATE TABLE local (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE events (cursor INTEGER PRIMARY KEY, at INTEGER NOT NULL, json TEXT NOT NULL) STRICT;

-- Attachments whose bytes this node has yet to fetch.
CREATE TABLE wanted (hash TEXT PRIMARY KEY, size INTEGER NOT NULL) STRICT, WITHOUT ROWID;
