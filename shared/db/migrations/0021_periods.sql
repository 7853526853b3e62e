-- Each finds a day's first and last row, and so the ids between which a period lies. See gateway/api/periods.py.
CREATE INDEX ON files (((arrived_at AT TIME ZONE 'UTC')::date), (-id)) INCLUDE (id, arrived_at);
CREATE INDEX ON audit (((at AT TIME ZONE 'UTC')::date), (-id)) INCLUDE (id, at);
CREATE INDEX ON runs (((finished_at AT TIME ZONE 'UTC')::date), (-id)) INCLUDE (id, finished_at)
    WHERE finished_at IS NOT NULL;
