-- Without these, listing goals and recalling prompts read the whole history.
CREATE INDEX goals ON events (key) WHERE json GLOB '{"type":"goal_start",*';
CREATE INDEX prompts ON events (key) WHERE json GLOB '{"type":"user",*';
