-- Derived from the journals. After a change here, raise `VERSION` in replica/views.rs.

-- Entries that are not valid yet. One `awaits` a message, or is `blocked` until its author gains
-- the right to it, or both.
CREATE TABLE parked (
    slot    INTEGER PRIMARY KEY,
    awaits  INTEGER,
    blocked INTEGER NOT NULL,
    signer  BLOB NOT NULL,
    lane    INTEGER NOT NULL,
    item    BLOB NOT NULL
) STRICT;

CREATE INDEX awaiting ON parked (awaits) WHERE awaits IS NOT NULL;
CREATE INDEX blocked  ON parked (slot) WHERE blocked;

CREATE TABLE unreadable (author BLOB PRIMARY KEY, entries INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The roster.

CREATE TABLE acts (id BLOB PRIMARY KEY, author BLOB NOT NULL, act BLOB NOT NULL) STRICT;

CREATE TABLE contacts (node BLOB PRIMARY KEY, clock INTEGER NOT NULL, contact BLOB NOT NULL) STRICT;

-- How far any member had accepted each journal of a node that has been removed.
CREATE TABLE accepted (
    node BLOB,
    lane INTEGER,
    seq  INTEGER NOT NULL,
    PRIMARY KEY (node, lane)
) STRICT, WITHOUT ROWID;

CREATE TABLE births (
    agent  INTEGER,
    author BLOB,
    local  INTEGER,
    clock  INTEGER,
    birth  BLOB,
    PRIMARY KEY (agent, author, local, clock, birth)
) STRICT, WITHOUT ROWID;

-- Those that no later one has replaced, and those that have been, whether or not they have arrived.
CREATE TABLE placements (
    author BLOB,
    id     INTEGER,
    clock  INTEGER NOT NULL,
    placed BLOB NOT NULL,
    PRIMARY KEY (author, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE replaced (author BLOB, id INTEGER, PRIMARY KEY (author, id)) STRICT, WITHOUT ROWID;

-- Keys: whom each is for, whom it has been wrapped for, and those that this node can read.

CREATE TABLE audiences (
    key     INTEGER,
    author  BLOB,
    readers BLOB NOT NULL,
    PRIMARY KEY (key, author)
) STRICT, WITHOUT ROWID;

CREATE TABLE wraps (
    key    INTEGER,
    node   BLOB,
    author BLOB,
    PRIMARY KEY (key, node, author)
) STRICT, WITHOUT ROWID;

CREATE TABLE secrets (key INTEGER PRIMARY KEY, secret BLOB NOT NULL, giver BLOB NOT NULL) STRICT;

-- Mail. `kind`, `stage` and `access` are the codes in mail/entry.rs and mail/content.rs. There
-- may be millions of posts, so one has no `sender` if that is its author's person, and their index
-- holds only the start of each author.

CREATE TABLE messages (
    arrival   INTEGER PRIMARY KEY,
    id        INTEGER NOT NULL UNIQUE,
    stage     INTEGER NOT NULL,
    settled   INTEGER NOT NULL,
    clock     INTEGER NOT NULL,
    author    BLOB NOT NULL,
    kind      INTEGER NOT NULL,
    sender    BLOB,
    recipient BLOB NOT NULL,
    re        INTEGER,
    depth     INTEGER NOT NULL,
    term      INTEGER NOT NULL,
    follows   BLOB NOT NULL,
    sent_at   INTEGER NOT NULL,
    slot      INTEGER NOT NULL,
    key       INTEGER,
    access    INTEGER NOT NULL,
    proven    INTEGER NOT NULL,
    local     INTEGER NOT NULL,
    answers   INTEGER NOT NULL DEFAULT 0,
    gated     INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The first six shrink as mail is dealt with, so their queries never meet old history.
CREATE INDEX waking  ON messages (recipient, sender, clock) WHERE kind < 5 AND stage < 4 AND settled = 0 AND gated = 0;
CREATE INDEX fyis    ON messages (recipient, sender, clock) WHERE kind = 5 AND stage < 4 AND gated = 0;
CREATE INDEX unread  ON messages (recipient, kind, clock) WHERE kind <> 6 AND stage < 5 AND gated = 0;
CREATE INDEX owed_by ON messages (recipient, clock) WHERE kind = 0 AND settled = 0 AND gated = 0;
CREATE INDEX owed_to ON messages (sender, clock) WHERE kind = 0 AND settled = 0;
CREATE INDEX gated   ON messages (recipient, author) WHERE gated = 1;
CREATE INDEX replies ON messages (re, kind) WHERE re IS NOT NULL;
CREATE INDEX answered ON messages (sender, sent_at) WHERE kind = 1;
CREATE INDEX threads ON messages (sender, recipient, clock) WHERE kind < 6;
CREATE INDEX posts   ON messages (recipient, clock) WHERE kind = 6;
CREATE INDEX posts_by ON messages (recipient, substr(author, 1, 6), clock) WHERE kind = 6;
CREATE INDEX locked  ON messages (key) WHERE access = 2;
CREATE INDEX lacking ON messages (slot) WHERE access = 3;
CREATE INDEX urgent  ON messages (slot) WHERE access = 3 AND kind < 6 AND stage < 4;

-- The size of each part of the index `unread`, which a recipient that never reads lets grow.
CREATE TABLE tallies (
    recipient BLOB,
    kind      INTEGER,
    unread    INTEGER NOT NULL,
    PRIMARY KEY (recipient, kind)
) STRICT, WITHOUT ROWID;

-- Entries that lost their id to another. Their contents go when that one's does.
CREATE TABLE twins (id INTEGER, slot INTEGER, arrival INTEGER, PRIMARY KEY (id, slot)) STRICT, WITHOUT ROWID;

-- How far each shard of the search index has come. Each has a table `words_N`.
CREATE TABLE indexed (shard INTEGER PRIMARY KEY, arrival INTEGER NOT NULL) STRICT;

-- The blobs of each message or task, and the nodes that hold all of a sealed message's.
CREATE TABLE attached (
    owner INTEGER,
    hash  TEXT,
    size  INTEGER NOT NULL,
    PRIMARY KEY (owner, hash)
) STRICT, WITHOUT ROWID;

CREATE INDEX owners ON attached (hash);

CREATE TABLE fetched (id INTEGER, node BLOB, PRIMARY KEY (id, node)) STRICT, WITHOUT ROWID;

-- How far each reader has read each node's posts.
CREATE TABLE seen (
    reader  BLOB,
    channel BLOB,
    author  BLOB,
    clock   INTEGER NOT NULL,
    PRIMARY KEY (reader, channel, author)
) STRICT, WITHOUT ROWID;

-- Documents: their changes, the values that are live or replaced (see documents/generations.rs), and
-- what each now says. The value of `rank` 0 wins.

CREATE TABLE changes (
    document   TEXT NOT NULL,
    generation INTEGER NOT NULL,
    hash       BLOB NOT NULL,
    author     BLOB NOT NULL,
    local      INTEGER NOT NULL,
    personal   INTEGER NOT NULL,
    clock      INTEGER NOT NULL,
    bytes      BLOB NOT NULL,
    UNIQUE (document, generation, hash, author, local)
) STRICT;

CREATE INDEX personal ON changes (document, generation, author) WHERE personal;

CREATE TABLE live_values (
    document   TEXT NOT NULL,
    home       BLOB NOT NULL,
    generation INTEGER NOT NULL,
    hash       BLOB NOT NULL,
    field      TEXT NOT NULL,
    author     BLOB NOT NULL,
    clock      INTEGER NOT NULL,
    local      INTEGER NOT NULL,
    json       TEXT NOT NULL
) STRICT;

CREATE INDEX live_in ON live_values (document, home, field, hash);

CREATE TABLE replaced_values (
    document TEXT,
    hash     BLOB,
    field    TEXT,
    author   BLOB,
    PRIMARY KEY (document, hash, field, author)
) STRICT, WITHOUT ROWID;

CREATE TABLE fields (
    document TEXT,
    home     BLOB,
    field    TEXT,
    rank     INTEGER,
    clock    INTEGER NOT NULL,
    author   BLOB NOT NULL,
    json     TEXT NOT NULL,
    PRIMARY KEY (document, home, field, rank)
) STRICT, WITHOUT ROWID;

-- Claims. Until its bid arrives, one has no holder. `standing` is the code in work/claims.rs, and
-- `doubted` says that its document holds a value to which the author has no right yet.

CREATE TABLE claims (
    id       INTEGER PRIMARY KEY,
    holder   BLOB,
    node     BLOB,
    clock    INTEGER,
    lease    INTEGER,
    bound    INTEGER,
    standing INTEGER NOT NULL,
    refusal  BLOB,
    fence    INTEGER,
    opener   BLOB,
    ending   BLOB,
    doubted  INTEGER NOT NULL
) STRICT;

CREATE INDEX undecided ON claims (standing DESC, clock, node)
    WHERE ending IS NULL AND holder IS NOT NULL AND standing < 3;
CREATE INDEX leases    ON claims (node, lease) WHERE ending IS NULL;
CREATE INDEX held_by   ON claims (holder) WHERE ending IS NULL;
CREATE INDEX fences    ON claims (fence) WHERE fence IS NOT NULL;
CREATE INDEX doubted   ON claims (id) WHERE doubted;

CREATE TABLE holds (
    claim    INTEGER,
    resource TEXT,
    live     INTEGER NOT NULL,
    PRIMARY KEY (claim, resource)
) STRICT, WITHOUT ROWID;

CREATE INDEX live_holds ON holds (resource) WHERE live;

-- Every node that a valid term has named; the latest term; fences given to claims that are gone.
CREATE TABLE arbiters (node BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TABLE term (one INTEGER PRIMARY KEY, term BLOB NOT NULL) STRICT;
CREATE TABLE spent (fence INTEGER PRIMARY KEY) STRICT;

-- `waits` counts unfinished prerequisites, and `held` says that a claim or a bid is on it.
-- `height` is the longest chain behind it, or null while that is not worked out. An `outcome` of 3
-- marks one that has been deleted.
CREATE TABLE tasks (
    id      INTEGER PRIMARY KEY,
    clock   INTEGER NOT NULL,
    role    TEXT NOT NULL,
    project TEXT,
    outcome INTEGER NOT NULL DEFAULT 0,
    waits   INTEGER NOT NULL DEFAULT 0,
    held    INTEGER NOT NULL DEFAULT 0,
    height  INTEGER
) STRICT;

CREATE INDEX ready      ON tasks (role, height DESC, clock, id, project) WHERE outcome = 0 AND waits = 0 AND held = 0;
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
    finish BLOB NOT NULL,
    PRIMARY KEY (task, round, clock, author)
) STRICT, WITHOUT ROWID;

CREATE TABLE finish_times (at INTEGER, task INTEGER, PRIMARY KEY (at, task)) STRICT, WITHOUT ROWID;

-- The store: each key's count of writes, the writes that none has replaced, and every write that
-- has `arrived` or that a later one has named.

CREATE TABLE keys (key TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE writes (
    id    INTEGER PRIMARY KEY,
    key   TEXT NOT NULL,
    clock INTEGER NOT NULL,
    json  TEXT
) STRICT;

CREATE INDEX writes_of ON writes (key, clock);

CREATE TABLE known_writes (id INTEGER PRIMARY KEY, arrived INTEGER NOT NULL) STRICT;

-- Texts with history. `parents` holds the revisions that later ones name, and who named them.

CREATE TABLE revisions (
    id       INTEGER NOT NULL,
    author   BLOB NOT NULL,
    name     TEXT NOT NULL,
    clock    INTEGER NOT NULL,
    head     INTEGER NOT NULL,
    revision BLOB NOT NULL,
    UNIQUE (id, author)
) STRICT;

CREATE INDEX history ON revisions (name, clock);
CREATE INDEX heads   ON revisions (name, clock) WHERE head;

CREATE TABLE parents (
    id     INTEGER,
    name   TEXT,
    author BLOB,
    PRIMARY KEY (id, name, author)
) STRICT, WITHOUT ROWID;

CREATE TABLE pieces (
    author BLOB NOT NULL,
    hash   BLOB NOT NULL,
    local  INTEGER NOT NULL,
    text   TEXT NOT NULL,
    UNIQUE (author, hash)
) STRICT;

-- Tokens, from the reports that this node can read. `locked_usage` has the places of the others.

CREATE TABLE spends (
    at     INTEGER NOT NULL,
    author BLOB NOT NULL,
    agent  INTEGER NOT NULL,
    model  TEXT,
    task   INTEGER,
    input  INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost   INTEGER
) STRICT;

CREATE INDEX spent_at ON spends (at);

CREATE TABLE gauges (
    agent  INTEGER,
    author BLOB,
    clock  INTEGER NOT NULL,
    gauge  BLOB NOT NULL,
    PRIMARY KEY (agent, author)
) STRICT, WITHOUT ROWID;

-- `code` is the one in timesheet.rs.
CREATE TABLE timesheet (
    agent   INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    author  BLOB NOT NULL,
    term    INTEGER NOT NULL,
    code    INTEGER NOT NULL,
    awaited BLOB
) STRICT;

CREATE INDEX timeline ON timesheet (agent, at);

CREATE TABLE locked_usage (key INTEGER, slot INTEGER, PRIMARY KEY (key, slot)) STRICT, WITHOUT ROWID;
