-- A message is in `plain` or else in `packed`, whose form `packing.rs` gives. `tab decode` and `tab export books` print them all.
-- A gateway of version 3 that is still running cannot make a row with this column.
ALTER TABLE messages RENAME COLUMN json TO plain;
ALTER TABLE messages ADD COLUMN packed BLOB;
ALTER TABLE messages ADD COLUMN json ANY AS (ifnull(packed, plain));
