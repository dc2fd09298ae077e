-- The goal that a turn is part of: its first event, the round, and a `Role`.
ALTER TABLE records ADD COLUMN goal INTEGER;
ALTER TABLE records ADD COLUMN round INTEGER;
ALTER TABLE records ADD COLUMN role INTEGER;
