-- A tab is its account number. Times are nanoseconds, and amounts micro-USDC.

CREATE TABLE tabs (
    tab      bigint PRIMARY KEY,
    version  bigint NOT NULL,
    wake_at  bigint,
    exposure bigint NOT NULL,
    ceiling  bigint NOT NULL,
    snapshot text NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX tabs_due ON tabs (wake_at, tab) WHERE wake_at IS NOT NULL;

-- A row stays locked until its writer's commit is on disk, so the sums are spread over many.
CREATE TABLE totals (
    shard    bigint PRIMARY KEY,
    tabs     bigint NOT NULL,
    exposure numeric NOT NULL,
    ceilings numeric NOT NULL
) WITH (fillfactor = 20);
INSERT INTO totals SELECT generate_series(0, 255), 0, 0, 0;

CREATE TABLE messages (
    tab   bigint NOT NULL,
    i     bigint NOT NULL,
    kind  text NOT NULL,
    topic text NOT NULL,
    ts    bigint NOT NULL,
    seq   bigint,
    at    bigint,
    json  text NOT NULL,
    PRIMARY KEY (tab, i)
);
CREATE INDEX messages_of_kind ON messages (kind, tab, i);
CREATE INDEX messages_outbox ON messages (ts, tab, i) WHERE seq IS NULL;
CREATE INDEX messages_confirmed ON messages (topic, seq) WHERE at IS NOT NULL;

CREATE TABLE payments (
    key      text COLLATE "C" PRIMARY KEY,
    check_at bigint,
    json     text NOT NULL
);
CREATE INDEX payments_due ON payments (check_at, key) WHERE check_at IS NOT NULL;

CREATE TABLE attempts (
    tab     bigint NOT NULL,
    key     text COLLATE "C" NOT NULL,
    expires bigint NOT NULL,
    json    text NOT NULL,
    body    bytea NOT NULL,
    PRIMARY KEY (tab, key)
);
CREATE INDEX attempts_expiry ON attempts (expires);

CREATE TABLE flows (
    tab        bigint NOT NULL,
    w          bigint NOT NULL,
    cp         text COLLATE "C" NOT NULL,
    attested   bigint NOT NULL,
    unattested bigint NOT NULL,
    paid       bigint NOT NULL,
    PRIMARY KEY (tab, w, cp)
);

CREATE TABLE weights (
    tab bigint NOT NULL,
    cp  text COLLATE "C" NOT NULL,
    att boolean NOT NULL,
    i   bigint NOT NULL,
    PRIMARY KEY (tab, cp, att)
);
CREATE INDEX weights_in_order ON weights (tab, i);

CREATE TABLE examined (
    tab  bigint NOT NULL,
    cp   text COLLATE "C" NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (tab, cp)
);

CREATE TABLE alerts (
    id      text COLLATE "C" PRIMARY KEY,
    json    text NOT NULL,
    tries   bigint NOT NULL,
    due     bigint,
    expires bigint NOT NULL
);
CREATE INDEX alerts_due ON alerts (due, id) WHERE due IS NOT NULL;
CREATE INDEX alerts_expiry ON alerts (expires);

CREATE TABLE leases (
    name   text PRIMARY KEY,
    holder text NOT NULL,
    until  bigint NOT NULL
);

CREATE TABLE settings (
    name  text PRIMARY KEY,
    value text NOT NULL
);

-- The one write that changes a tab. It is a single call, so a gateway that stalls holds no lock.
-- Each list in `writes` has the columns of its table, and is absent if it is empty.
CREATE FUNCTION append(
    fresh tabs, fence text, gated boolean, most_elsewhere bigint, writes jsonb, bodies bytea[],
    OUT outcome text, OUT elsewhere bigint
) LANGUAGE plpgsql AS $$
DECLARE
    stored tabs;
BEGIN
    SELECT version, exposure, ceiling INTO stored.version, stored.exposure, stored.ceiling
    FROM tabs WHERE tab = fresh.tab FOR NO KEY UPDATE;
    -- The tab is locked first, so whatever a new holder of the lease writes to it comes later.
    IF fence IS NOT NULL AND NOT EXISTS (SELECT FROM leases WHERE name = 'jobs' AND holder = fence) THEN
        outcome := 'lease lost';
        RETURN;
    END IF;
    IF coalesce(stored.version, 0) <> fresh.version - 1 THEN
        outcome := 'conflict';
        RETURN;
    END IF;
    IF gated AND EXISTS (SELECT FROM settings WHERE name = 'paused' AND value = 'true') THEN
        outcome := 'paused';
        RETURN;
    END IF;
    IF most_elsewhere IS NOT NULL THEN
        -- Held until the commit, so that each reservation sees all those before it.
        PERFORM pg_advisory_xact_lock(hashtext('tab_gateway'), 1);
        SELECT least(sum(exposure) - coalesce(stored.exposure, 0), 9223372036854775807) INTO elsewhere FROM totals;
        IF elsewhere > most_elsewhere THEN
            outcome := 'over limit';
            RETURN;
        END IF;
    END IF;

    IF stored.version IS NULL THEN
        INSERT INTO tabs SELECT fresh.*;
    ELSE
        UPDATE tabs SET (version, wake_at, exposure, ceiling, snapshot)
            = (fresh.version, fresh.wake_at, fresh.exposure, fresh.ceiling, fresh.snapshot)
        WHERE tab = fresh.tab;
    END IF;
    IF (stored.exposure, stored.ceiling) IS DISTINCT FROM (fresh.exposure, fresh.ceiling) THEN
        UPDATE totals SET
            tabs     = tabs + (stored.version IS NULL)::int,
            exposure = exposure + fresh.exposure - coalesce(stored.exposure, 0),
            ceilings = ceilings + fresh.ceiling - coalesce(stored.ceiling, 0)
        WHERE shard = fresh.tab & 255;
    END IF;

    IF writes ? 'new_payments' THEN
        INSERT INTO payments SELECT * FROM jsonb_populate_recordset(NULL::payments, writes -> 'new_payments');
    END IF;
    DECLARE
        payment payments;
    BEGIN
        FOR payment IN SELECT * FROM jsonb_populate_recordset(NULL::payments, writes -> 'payments') LOOP
            UPDATE payments SET check_at = payment.check_at, json = payment.json WHERE key = payment.key;
            IF NOT FOUND THEN
                RAISE unique_violation;
            END IF;
        END LOOP;
    END;
    IF writes ? 'messages' THEN
        INSERT INTO messages SELECT * FROM jsonb_populate_recordset(NULL::messages, writes -> 'messages');
    END IF;
    IF writes ? 'forgotten' THEN
        DELETE FROM attempts
        WHERE tab = fresh.tab AND key = ANY (ARRAY(SELECT jsonb_array_elements_text(writes -> 'forgotten')));
    END IF;
    IF writes ? 'attempts' THEN
        INSERT INTO attempts SELECT tab, key, expires, json, bodies[ordinality]
        FROM jsonb_populate_recordset(NULL::attempts, writes -> 'attempts') WITH ORDINALITY
        ON CONFLICT (tab, key) DO UPDATE SET (expires, json, body) = (excluded.expires, excluded.json, excluded.body);
    END IF;
    IF writes ? 'flows' THEN
        INSERT INTO flows SELECT * FROM jsonb_populate_recordset(NULL::flows, writes -> 'flows')
        ON CONFLICT (tab, w, cp) DO UPDATE SET
            attested   = flows.attested + excluded.attested,
            unattested = flows.unattested + excluded.unattested,
            paid       = flows.paid + excluded.paid;
    END IF;
    IF writes ? 'weights' THEN
        INSERT INTO weights SELECT * FROM jsonb_populate_recordset(NULL::weights, writes -> 'weights')
        ON CONFLICT (tab, cp, att) DO UPDATE SET i = excluded.i;
    END IF;
    IF writes ? 'examined' THEN
        INSERT INTO examined SELECT * FROM jsonb_populate_recordset(NULL::examined, writes -> 'examined')
        ON CONFLICT (tab, cp) DO UPDATE SET json = excluded.json;
    END IF;
    IF writes ? 'alerts' THEN
        INSERT INTO alerts SELECT * FROM jsonb_populate_recordset(NULL::alerts, writes -> 'alerts')
        ON CONFLICT DO NOTHING;
    END IF;
    outcome := 'done';
EXCEPTION WHEN unique_violation THEN
    -- Another opened the tab, or took a payment's key. Everything above is undone.
    outcome := 'conflict';
END $$;

-- Keeps each message's first sighting, and returns how many match no stored message.
CREATE FUNCTION confirm(tabs bigint[], places bigint[], seqs bigint[], times bigint[], texts text[], OUT strangers bigint)
LANGUAGE plpgsql AS $$
DECLARE
    seen record;
BEGIN
    strangers := 0;
    FOR seen IN SELECT * FROM unnest(tabs, places, seqs, times, texts) AS sighting (tab, i, seq, at, json) LOOP
        UPDATE messages SET seq = CASE WHEN at IS NULL THEN seen.seq ELSE seq END, at = coalesce(at, seen.at)
        WHERE tab = seen.tab AND i = seen.i AND json = seen.json;
        strangers := strangers + (NOT FOUND)::int;
    END LOOP;
END $$;
