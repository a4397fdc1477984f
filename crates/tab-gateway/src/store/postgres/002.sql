-- A gateway of version 1 that is still running would drop what it does not know of a tab. These stop its writes.
ALTER TABLE tabs RENAME COLUMN snapshot TO state;
ALTER TABLE leases RENAME COLUMN holder TO instance;
DROP FUNCTION append;

-- Each tab is looked at once, since a surplus now wakes it too.
UPDATE tabs SET wake_at = 0;

ALTER TABLE payments ADD COLUMN expires bigint;
UPDATE payments SET expires = (extract(epoch FROM now())::bigint + 31 * 86400) * 1000000000
WHERE check_at IS NULL AND NOT (key LIKE 'out %' AND json::json ->> 'state' = 'lapsed');
CREATE INDEX payments_expiry ON payments (expires) WHERE expires IS NOT NULL;

ALTER TABLE attempts
    ADD COLUMN headers text NOT NULL DEFAULT '{}',
    ADD COLUMN paid boolean NOT NULL DEFAULT true,
    ADD COLUMN size bigint NOT NULL DEFAULT 0;
UPDATE attempts SET paid = json::json ->> 'payment' IS NOT NULL, size = 256 + length(json) + length(body)
WHERE json::json ->> 'reply' IS NOT NULL;
CREATE INDEX attempts_eviction ON attempts (tab, paid, expires, key) INCLUDE (size) WHERE size > 0;

-- The one write that changes a tab. It is a single call, so a gateway that stalls holds no lock.
-- Each list in `writes` has the columns of its table, and is absent if it is empty.
CREATE FUNCTION append(
    fresh tabs, fence text, gated boolean, most_elsewhere bigint, writes jsonb, bodies bytea[], flows_from bigint,
    OUT outcome text, OUT elsewhere bigint
) LANGUAGE plpgsql AS $$
DECLARE
    stored tabs;
BEGIN
    SELECT version, exposure, ceiling INTO stored.version, stored.exposure, stored.ceiling
    FROM tabs WHERE tab = fresh.tab FOR NO KEY UPDATE;
    -- The tab is locked first, so whatever a new holder of the lease writes to it comes later.
    IF fence IS NOT NULL AND NOT EXISTS (SELECT FROM leases WHERE name = 'jobs' AND instance = fence) THEN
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
        UPDATE tabs SET (version, wake_at, exposure, ceiling, state)
            = (fresh.version, fresh.wake_at, fresh.exposure, fresh.ceiling, fresh.state)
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
            UPDATE payments SET (check_at, json, expires) = (payment.check_at, payment.json, payment.expires)
            WHERE key = payment.key;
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
        INSERT INTO attempts SELECT tab, key, expires, json, bodies[ordinality], headers, paid, size
        FROM jsonb_populate_recordset(NULL::attempts, writes -> 'attempts') WITH ORDINALITY
        ON CONFLICT (tab, key) DO UPDATE SET (expires, json, body, headers, paid, size)
            = (excluded.expires, excluded.json, excluded.body, excluded.headers, excluded.paid, excluded.size);
    END IF;
    IF writes ? 'flows' THEN
        INSERT INTO flows SELECT * FROM jsonb_populate_recordset(NULL::flows, writes -> 'flows')
        ON CONFLICT (tab, w, cp) DO UPDATE SET
            attested   = flows.attested + excluded.attested,
            unattested = flows.unattested + excluded.unattested,
            paid       = flows.paid + excluded.paid;
    END IF;
    IF flows_from IS NOT NULL THEN
        DELETE FROM flows WHERE tab = fresh.tab AND w < flows_from;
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
