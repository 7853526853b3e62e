-- A target's count for {seq}. Its period is a day, like 2027-01-04, or '' if it is never reset.
-- While a period has no row, its next number is the target's sequence.start.
CREATE TABLE sequences (
    step_id bigint REFERENCES steps,
    period text,
    next bigint NOT NULL,
    last bigint,  -- the latest number that became final
    set_at timestamptz,  -- when a user last said what the next number is
    PRIMARY KEY (step_id, period)
);

ALTER TABLE deliveries
    ADD seq bigint,
    ADD seq_period text,
    -- The number may have reached the partner, so it is this file's for good. Until then it is only lent.
    ADD seq_is_final boolean NOT NULL DEFAULT false CHECK (seq IS NOT NULL OR NOT seq_is_final),
    ADD named_at timestamptz,  -- what {sent} stands for
    -- A detached signature that has yet to go, and what its name adds to path. While a placed file has one,
    -- temp_path and rename_unknown speak of the signature, and not yet of the marker.
    ADD signature bytea,
    ADD signature_suffix text,
    ADD signature_size integer,  -- by which a source tells that it has met this job's own
    DROP CONSTRAINT deliveries_unconfirmed_check,
    ADD CHECK (unconfirmed IN (
        'taken_early', 'reply_lost', 'signature_reply_lost', 'marker_reply_lost', 'connection_changed'));

-- A target lends one number at a time, so none can be given back once a later one is out.
CREATE UNIQUE INDEX ON deliveries (step_id) WHERE seq IS NOT NULL AND NOT seq_is_final;

-- Workers and users end a delivery in many ways, so this alone decides what becomes of a lent number.
CREATE FUNCTION settle_number() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.seq_is_final OR NEW.status = 'delivered' OR NEW.phase = 'placed'
       OR NEW.may_be_repeated OR NEW.unconfirmed IS NOT NULL THEN
        NEW.seq_is_final := true;
        -- If the next number is another, a user has set it meanwhile.
        UPDATE sequences SET last = NEW.seq, next = CASE WHEN next = NEW.seq THEN next + 1 ELSE next END
        WHERE step_id = NEW.step_id AND period = NEW.seq_period;
    ELSIF NEW.status = 'skipped' AND NOT NEW.rename_unknown THEN
        NEW.seq := NULL;
        NEW.seq_period := NULL;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER settle_number BEFORE UPDATE ON deliveries FOR EACH ROW
    WHEN (OLD.seq = NEW.seq AND OLD.seq_period = NEW.seq_period AND NOT OLD.seq_is_final)
    EXECUTE FUNCTION settle_number();

-- A stored definition spells out its defaults.
UPDATE steps SET spec = '{"sequence": null}' || spec WHERE kind = 'delivery';
