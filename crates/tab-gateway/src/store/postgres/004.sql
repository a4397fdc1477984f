-- SQLite packs some messages, and the SQL that both databases take reads each through this.
CREATE FUNCTION unpacked(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT $1';
