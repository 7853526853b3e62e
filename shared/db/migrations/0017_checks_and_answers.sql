-- held: a check has refused the file, or no target takes it. A person releases or discards it.
-- A file that no target takes has a row of the kind 'routing', whose step is its job's source.
ALTER TABLE file_steps
    DROP CONSTRAINT file_steps_status_check,
    ADD CHECK (status IN ('waiting', 'passed', 'unpacked', 'failed', 'skipped', 'held', 'discarded')),
    ADD hold jsonb,  -- its code and message
    ADD CONSTRAINT held_for_a_cause CHECK ((status = 'held') = (hold IS NOT NULL)),
    ADD hold_is_told boolean NOT NULL DEFAULT false,
    ADD outcomes jsonb NOT NULL DEFAULT '[]';  -- of each check so far, and of each person's decision
CREATE INDEX ON file_steps (step_id, file_id) WHERE status = 'held';
CREATE INDEX ON file_steps (file_id) WHERE status = 'discarded';

-- The users who may not approve a file: those who uploaded it, or triggered its pickup.
ALTER TABLE runs ADD asked_by bigint[];
ALTER TABLE files ADD brought_by bigint[];

-- Finds a job's files with the same content.
CREATE INDEX ON files (hashtextextended(sha256, job_id), id);

-- The connections that a job's checks name, by id, in their spec.
CREATE TABLE job_checkers (
    job_id bigint REFERENCES jobs,
    connection_id bigint REFERENCES connections,
    PRIMARY KEY (job_id, connection_id)
);
CREATE INDEX ON job_checkers (connection_id);

-- An ordered target sends in the order of arrival, which is not that in which files pass their checks.
CREATE INDEX ON deliveries (step_id, file_id, id) WHERE status = 'waiting' OR phase IS NOT NULL;

ALTER TABLE steps
    -- For a target with a schedule, the last delivery that a run had to leave behind an unchecked file.
    ADD held_back_up_to bigint,
    ADD answer_job_id bigint GENERATED ALWAYS AS ((spec->'acknowledgement'->>'job')::bigint) STORED;
CREATE INDEX ON steps (answer_job_id) WHERE answer_job_id IS NOT NULL;

ALTER TABLE deliveries
    ADD began_at timestamptz,  -- nothing that arrived before this can be an answer to it
    DROP CONSTRAINT deliveries_evidence_check,
    ADD CHECK (evidence IN ('confirmed', 'found', 'inferred', 'attested', 'answered'));

-- What a partner has said of a delivery.
CREATE TABLE acknowledgements (
    delivery_id bigint PRIMARY KEY REFERENCES deliveries,
    step_id bigint NOT NULL REFERENCES steps,
    answer_job_id bigint NOT NULL REFERENCES jobs,
    status text NOT NULL DEFAULT 'awaited' CHECK (status IN ('awaited', 'accepted', 'rejected', 'overdue')),
    -- False once it is accepted, the file has been sent again, or a user has dismissed it.
    is_open boolean NOT NULL DEFAULT true CHECK (NOT (is_open AND status = 'accepted')),
    dismissed_by text,
    names text[] NOT NULL,  -- these two are patterns for LIKE, in lower case
    rejected_names text[] NOT NULL,
    has_wildcard boolean NOT NULL,
    due_at timestamptz NOT NULL,
    answer_id bigint REFERENCES files CHECK ((answer_id IS NOT NULL) = (status IN ('accepted', 'rejected')))
);
CREATE INDEX ON acknowledgements USING gin ((names || rejected_names)) WITH (fastupdate = off);
CREATE INDEX ON acknowledgements (answer_job_id, due_at) WHERE has_wildcard;
CREATE INDEX ON acknowledgements (due_at) WHERE is_open AND status = 'awaited';
CREATE INDEX ON acknowledgements (step_id) WHERE is_open;
CREATE UNIQUE INDEX ON acknowledgements (answer_id);  -- a file answers one delivery

-- The files of a job that fetches answers, from when they have passed its steps until one is matched.
CREATE TABLE possible_answers (
    file_id bigint PRIMARY KEY REFERENCES files,
    job_id bigint NOT NULL REFERENCES jobs,
    arrived_at timestamptz NOT NULL,
    is_due boolean NOT NULL DEFAULT true  -- the scheduler has yet to compare it with the latest deliveries
);
CREATE INDEX ON possible_answers (job_id, arrived_at);
CREATE INDEX ON possible_answers (job_id, file_id) WHERE is_due;

ALTER TABLE jobs ADD success_job_id bigint REFERENCES jobs;
CREATE INDEX ON jobs (success_job_id) WHERE success_job_id IS NOT NULL;

-- The pickups after whose files a job's `run_on_success` has yet to run.
CREATE TABLE pending_successes (
    run_id bigint PRIMARY KEY,
    job_id bigint NOT NULL REFERENCES jobs,
    asked_by bigint[],
    is_due boolean NOT NULL DEFAULT true  -- some file has moved on since the scheduler last looked
);
CREATE INDEX ON pending_successes (job_id, is_due);

-- A stored definition spells out its defaults.
UPDATE steps SET spec = '{"match": [], "acknowledgement": null}' || spec WHERE kind = 'delivery';
