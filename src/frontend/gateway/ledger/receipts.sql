-- When an attempt began that may have delivered it.
ALTER TABLE outbox ADD COLUMN in_doubt_since INTEGER;
-- How often it was set aside. It then waits until its chat is heard again.
ALTER TABLE outbox ADD COLUMN setbacks INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN is_set_aside INTEGER NOT NULL DEFAULT 0;

-- The receipt for each chat's last delivered part.
CREATE TABLE receipts (
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    receipt INTEGER NOT NULL,
    PRIMARY KEY (channel, chat)
) STRICT;

PRAGMA user_version = 2;
