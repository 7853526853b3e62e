-- A pause of one connection or target. It is over once `paused_until` has passed, with no need of an update.
ALTER TABLE connections
    ADD paused_at timestamptz,
    ADD paused_until timestamptz,
    ADD CONSTRAINT only_a_pause_has_an_end CHECK (paused_until IS NULL OR paused_at IS NOT NULL);
ALTER TABLE steps
    ADD paused_at timestamptz,
    ADD paused_until timestamptz,
    ADD CONSTRAINT only_a_pause_has_an_end CHECK (paused_until IS NULL OR paused_at IS NOT NULL);
CREATE INDEX ON connections (id) WHERE paused_at IS NOT NULL;
CREATE INDEX ON steps (id) WHERE paused_at IS NOT NULL;
