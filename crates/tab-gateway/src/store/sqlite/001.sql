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

-- One row. Each sum is kept as the sums of its terms' high and low 32 bits, which cannot overflow.
CREATE TABLE totals (
    tabs          INTEGER NOT NULL,
    exposure_high INTEGER NOT NULL,
    exposure_low  INTEGER NOT NULL,
    ceiling_high  INTEGER NOT NULL,
    ceiling_low   INTEGER NOT NULL
) STRICT;
INSERT INTO totals VALUES (0, 0, 0, 0, 0);

CREATE TRIGGER tab_opened AFTER INSERT ON tabs BEGIN
    UPDATE totals SET
        tabs          = tabs + 1,
        exposure_high = exposure_high + (new.exposure >> 32),
        exposure_low  = exposure_low + (new.exposure & 0xFFFFFFFF),
        ceiling_high  = ceiling_high + (new.ceiling >> 32),
        ceiling_low   = ceiling_low + (new.ceiling & 0xFFFFFFFF);
END;

CREATE TRIGGER tab_changed AFTER UPDATE ON tabs WHEN new.exposure != old.exposure OR new.ceiling != old.ceiling BEGIN
    UPDATE totals SET
        exposure_high = exposure_high + (new.exposure >> 32) - (old.exposure >> 32),
        exposure_low  = exposure_low + (new.exposure & 0xFFFFFFFF) - (old.exposure & 0xFFFFFFFF),
        ceiling_high  = ceiling_high + (new.ceiling >> 32) - (old.ceiling >> 32),
        ceiling_low   = ceiling_low + (new.ceiling & 0xFFFFFFFF) - (old.ceiling & 0xFFFFFFFF);
END;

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

CREATE TABLE alerts (
    id      TEXT PRIMARY KEY,
    json    TEXT NOT NULL,
    tries   INTEGER NOT NULL,
    due     INTEGER,
    expires INTEGER NOT NULL
) STRICT;
CREATE INDEX alerts_due ON alerts (due, id) WHERE due IS NOT NULL;
CREATE INDEX alerts_expiry ON alerts (expires);

CREATE TABLE leases (
    name   TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    until  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;
