-- A zip layer names its password by its id, so that no spec holds one. A new password gets a new id.
CREATE TABLE zip_passwords (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id bigint NOT NULL REFERENCES jobs,
    secrets bytea NOT NULL
);
CREATE INDEX ON zip_passwords (job_id);

-- The file that a detached signature has vouched for, or else has failed. It does either for one file only,
-- so yesterday's signature neither lets today's file through nor counts against it.
CREATE TABLE signatures (
    signature_id bigint PRIMARY KEY REFERENCES files,
    file_id bigint NOT NULL REFERENCES files,
    is_good boolean NOT NULL
);
CREATE INDEX ON signatures (file_id);

-- A stored definition spells out its defaults.
UPDATE steps SET spec = jsonb_set(spec, '{pack}', (
    SELECT jsonb_agg(CASE layer->>'type'
        WHEN 'zip' THEN '{"suffix": null, "password_id": null}'
        WHEN 'pgp' THEN '{"suffix": null, "detached": false}'
        ELSE '{"suffix": null}' END::jsonb || layer ORDER BY position)
    FROM jsonb_array_elements(spec->'pack') WITH ORDINALITY layers (layer, position)))
WHERE kind = 'delivery' AND spec->'pack' <> '[]';

UPDATE steps SET spec = jsonb_set(spec, '{unpack}', (
    SELECT jsonb_agg(CASE layer->>'type'
        WHEN 'zip' THEN '{"password_id": null}'
        WHEN 'pgp' THEN '{"suffix": null, "detached": false, "allow_no_integrity": false}'
        ELSE '{"suffix": null}' END::jsonb || layer ORDER BY position)
    FROM jsonb_array_elements(spec->'unpack') WITH ORDINALITY layers (layer, position)))
WHERE kind = 'unpack' AND spec->'unpack' <> '[]';
