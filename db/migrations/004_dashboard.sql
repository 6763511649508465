-- These let a list of campaigns be shown without reading their packages, which can be large.
ALTER TABLE campaigns
    ADD COLUMN replayed boolean GENERATED ALWAYS AS (package -> 'recording' IS NOT NULL) STORED;

ALTER TABLE targets
    -- The spec's default here: JSON's null if it has none, and NULL for a target from before.
    ADD COLUMN default_config json,
    -- The id of its newest measurement, of any stage, or 0 if it has had none since this migration.
    ADD COLUMN last_measurement bigint NOT NULL DEFAULT 0;

-- What `tune` last said of a campaign. One that was killed leaves the state at running, so that
-- holds only while someone has the advisory lock.
CREATE TABLE local_runs (
    campaign_id bigint PRIMARY KEY REFERENCES campaigns ON DELETE CASCADE,
    state text NOT NULL CHECK (state IN ('running', 'done', 'failed', 'stopped')),
    name_lock bigint NOT NULL,
    progress json NOT NULL,
    message text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
