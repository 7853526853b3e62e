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

-- The time that a run has spent in such pauses does not count towards `give_up_after`.
ALTER TABLE runs
    ADD paused_since timestamptz,
    ADD paused_for interval NOT NULL DEFAULT '0';
CREATE INDEX ON runs (id) WHERE paused_since IS NOT NULL;

ALTER TABLE mailbox_entries
    DROP CONSTRAINT mailbox_entries_waits_for_check,
    ADD CHECK (waits_for IN ('job', 'resume', 'pause', 'permission', 'marker'));
CREATE INDEX ON mailbox_entries (connection_id) WHERE waits_for = 'pause';

-- Successes that the next digest will tell of. They name no run, since retention may remove that first.
CREATE TABLE digest_entries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id bigint NOT NULL REFERENCES jobs,
    at timestamptz NOT NULL DEFAULT now(),
    what text NOT NULL,
    files bigint NOT NULL,
    skipped bigint NOT NULL,
    rows_rejected bigint NOT NULL
);
-- The scheduler that moves it on makes that day's digests, so no two do.
CREATE TABLE digest_clock (
    is_the_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_the_only_row),
    made_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO digest_clock DEFAULT VALUES;

-- With no statistics the planner takes nearly everything for paused, and compiles the query of each claim.
DO $$ BEGIN
    IF EXISTS (SELECT FROM runs) THEN
        ANALYZE connections (paused_at), steps (paused_at), runs (paused_since);
    END IF;
END $$;
