-- An approval is in doubt from when it is spent until its command has ended.
ALTER TABLE questions ADD COLUMN in_doubt INTEGER NOT NULL DEFAULT 0;
