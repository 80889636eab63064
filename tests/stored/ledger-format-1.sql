-- A hub's ledger in format 1. Later releases must read it, so it is never written again.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE texts(list BLOB, name BLOB, value BLOB, PRIMARY KEY(list, name));
INSERT INTO "texts" VALUES(X'746F6B656E73',X'6E616D65',X'74657874');
COMMIT;
