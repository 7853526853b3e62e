-- A key that nothing owns or can adopt. Its copy is removed one last time, and the key is then forgotten.
CREATE TABLE dead_keys (
    key text PRIMARY KEY,
    since timestamptz NOT NULL
);
CREATE INDEX ON dead_keys (since, key);
