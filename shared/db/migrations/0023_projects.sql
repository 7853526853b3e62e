-- What each project's files have defined, and so all that `apply --prune` may delete for it.
-- `definition_id` is in the table that `kind` names. An id is never used twice, so a row that outlives it is harmless.
CREATE TABLE project_definitions (
    project text,
    kind text,
    definition_id bigint,
    PRIMARY KEY (kind, definition_id, project)
);
CREATE INDEX ON project_definitions (project);
