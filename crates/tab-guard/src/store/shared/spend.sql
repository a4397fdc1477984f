CREATE TABLE budgets (
    agent text PRIMARY KEY,
    widest_ms bigint NOT NULL
);

CREATE TABLE spends (
    agent text NOT NULL REFERENCES budgets ON DELETE CASCADE,
    at_us bigint NOT NULL,
    before numeric NOT NULL,
    amount bigint NOT NULL,
    PRIMARY KEY (agent, at_us)
);

-- One call does a whole step, so a guard that stalls holds no lock. `spent` is null if there is no budget.
CREATE FUNCTION step(
    action text, who text, creates boolean, window_ms bigint, price bigint, cap bigint,
    OUT changed boolean, OUT spent bigint
) LANGUAGE plpgsql AS $$
DECLARE
    widest bigint;
    now_us bigint;
    last_us bigint;
    total numeric;
    held numeric;
BEGIN
    changed := false;
    IF creates THEN
        INSERT INTO budgets VALUES (who, window_ms) ON CONFLICT DO NOTHING;
    END IF;
    -- Writers take turns on this row.
    UPDATE budgets SET widest_ms = greatest(widest_ms, window_ms)
        WHERE agent = who AND (action <> 'sum' OR widest_ms < window_ms);
    SELECT widest_ms INTO widest FROM budgets WHERE agent = who;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    IF action = 'release' THEN
        SELECT at_us INTO last_us FROM spends WHERE agent = who AND amount = price
            ORDER BY at_us DESC LIMIT 1;
        changed := FOUND;
        spent := 0;
        DELETE FROM spends WHERE agent = who AND at_us = last_us;
        UPDATE spends SET before = before - price WHERE agent = who AND at_us > last_us;
        RETURN;
    END IF;

    now_us := extract(epoch FROM clock_timestamp()) * 1000000;
    SELECT at_us, before + amount, before + amount - (
        SELECT before FROM spends WHERE agent = who AND at_us > now_us - window_ms * 1000
            ORDER BY at_us LIMIT 1
    ) INTO last_us, total, held FROM spends WHERE agent = who ORDER BY at_us DESC LIMIT 1;
    held := coalesce(held, 0);
    spent := least(held, 9223372036854775807);

    IF action = 'reserve' AND held + price <= cap THEN
        -- A row is dated after the one before, so a clock that is set back frees nothing.
        INSERT INTO spends VALUES (who, greatest(now_us, last_us + 1), coalesce(total, 0), price);
        DELETE FROM spends WHERE agent = who AND at_us <= now_us - widest * 1000;
        changed := true;
    END IF;
END
$$;
