-- A tab is its account number. Times are nanoseconds, and amounts micro-USDC.

CREATE TABLE tabs (
    tab      INTEGER PRIMARY KEY,
    version  INTEGER NOT NULL,
    wake_at  INTEGER,
    exposure INTEGER NOT NULL,
    ceiling  INTEGER NOT NULL,
    snapshot TEXT NOT NULL
) STRICT;
CREATE INDEX tabs_due ON tabs (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE messages (
    tab   INTEGER NOT NULL,
    i     INTEGER NOT NULL,
    kind  TEXT NOT NULL,
    topic TEXT NOT NULL,
    ts    INTEGER NOT NULL,
    seq   INTEGER,
    at    INTEGER,
    json  TEXT NOT NULL,
    UNIQUE (tab, i)
) STRICT;
CREATE INDEX messages_of_kind ON messages (tab, kind, i);
CREATE INDEX messages_outbox ON messages (ts) WHERE seq IS NULL;
CREATE INDEX messages_confirmed ON messages (topic, seq) WHERE at IS NOT NULL;

CREATE TABLE payments (
    key      TEXT PRIMARY KEY,
    check_at INTEGER,
    json     TEXT NOT NULL
) STRICT;
CREATE INDEX payments_due ON payments (check_at, key) WHERE check_at IS NOT NULL;

CREATE TABLE attempts (
    tab     INTEGER NOT NULL,
    key     TEXT NOT NULL,
    expires INTEGER NOT NULL,
    json    TEXT NOT NULL,
    body    BLOB NOT NULL,
    UNIQUE (tab, key)
) STRICT;
CREATE INDEX attempts_expiry ON attempts (expires);

CREATE TABLE flows (
    tab        INTEGER NOT NULL,
    w          INTEGER NOT NULL,
    cp         TEXT NOT NULL,
    attested   INTEGER NOT NULL,
    unattested INTEGER NOT NULL,
    paid       INTEGER NOT NULL,
    PRIMARY KEY (tab, w, cp)
) STRICT, WITHOUT ROWID;

CREATE TABLE weights (
    tab INTEGER NOT NULL,
    cp  TEXT NOT NULL,
    att INTEGER NOT NULL,
    i   INTEGER NOT NULL,
    PRIMARY KEY (tab, cp, att)
) STRICT, WITHOUT ROWID;
CREATE INDEX weights_in_order ON weights (tab, i);

CREATE TABLE examined (
    tab  INTEGER NOT NULL,
    cp   TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (tab, cp)
) STRICT, WITHOUT ROWID;

CREATE TABLE leases (
    name   TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    until  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;
