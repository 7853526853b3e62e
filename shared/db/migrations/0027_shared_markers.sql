-- For an offered file, until it is collected: the ready marker that stands for it, and perhaps for others too.
ALTER TABLE mailbox_entries ADD marker_path bytea;
CREATE INDEX ON mailbox_entries (connection_id, marker_path) WHERE marker_path IS NOT NULL;
