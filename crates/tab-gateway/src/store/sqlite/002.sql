-- A gateway of version 1 that is still running would drop what it does not know of a tab. These names stop its writes.
ALTER TABLE tabs RENAME COLUMN snapshot TO state;
ALTER TABLE leases RENAME COLUMN holder TO instance;

-- Each tab is looked at once, since a surplus now wakes it too.
UPDATE tabs SET wake_at = 0;

ALTER TABLE payments ADD COLUMN expires INTEGER;
UPDATE payments SET expires = (unixepoch() + 31 * 86400) * 1000000000
WHERE check_at IS NULL AND NOT (key LIKE 'out %' AND json ->> 'state' = 'lapsed');
CREATE INDEX payments_expiry ON payments (expires) WHERE expires IS NOT NULL;

ALTER TABLE attempts ADD COLUMN headers TEXT NOT NULL DEFAULT '{}';
ALTER TABLE attempts ADD COLUMN paid INTEGER NOT NULL DEFAULT 1;
ALTER TABLE attempts ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
UPDATE attempts SET paid = json ->> 'payment' IS NOT NULL, size = 256 + length(json) + length(body)
WHERE json ->> 'reply' IS NOT NULL;
CREATE INDEX attempts_eviction ON attempts (tab, paid, expires, key, size) WHERE size > 0;
