CREATE TABLE campaigns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    kernel text NOT NULL,
    -- The spec and its sources as they were when the campaign began.
    package json NOT NULL,
    shapes json NOT NULL,
    strategy text NOT NULL,
    seed bigint NOT NULL,
    timing text NOT NULL,
    max_error float8 NOT NULL CHECK (max_error >= 0),
    -- Raised by each coordinator that takes the campaign, which fences off the one before.
    epoch bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- One shape on one device model: the only results that may be ranked together.
CREATE TABLE targets (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign_id bigint NOT NULL REFERENCES campaigns ON DELETE CASCADE,
    -- A digest of the package, seed, timing mode, shape, device model, compiler and driver.
    key text NOT NULL,
    shape json NOT NULL,
    device json NOT NULL,
    UNIQUE (campaign_id, key)
);

-- Only ever appended to.
CREATE TABLE measurements (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    target_id bigint NOT NULL REFERENCES targets ON DELETE CASCADE,
    config json NOT NULL,
    config_key text NOT NULL,
    stage text NOT NULL CHECK (stage IN ('search', 'check', 'final')),
    -- Counts a target's final rounds, and is 0 in the other stages.
    round integer NOT NULL,
    status text NOT NULL
        CHECK (status IN ('ok', 'wrong', 'compile_error', 'launch_error', 'crash', 'timeout')),
    ms float8 CHECK (ms > 0 AND ms < 'Infinity'),
    ms_low float8,
    ms_high float8,
    brief_ms float8,
    sustained_ms float8,
    error float8 CHECK (error >= 0 AND error < 'Infinity'),
    row_error float8,
    element_error float8,
    message text NOT NULL,
    details jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (target_id, config_key, stage, round),
    CHECK (status <> 'ok' OR (error IS NOT NULL AND (ms IS NOT NULL OR stage = 'check')))
);

CREATE INDEX measurements_final_rounds ON measurements (target_id, round) WHERE stage = 'final';

-- One row for each configuration: its latest status, its latest time and its worst error. The error
-- budget is applied here, so changing it changes no measurement.
CREATE VIEW results AS
SELECT summary.first_id AS id,
       campaigns.name AS campaign,
       summary.target_id,
       targets.shape,
       targets.device ->> 'name' AS device,
       earliest.config,
       CASE WHEN latest.status = 'ok' AND summary.error > campaigns.max_error THEN 'inaccurate'
            ELSE latest.status END AS status,
       latest.stage,
       coalesce(timed.stage = 'final' AND timed.round = (
           SELECT max(round) FROM measurements
           WHERE target_id = summary.target_id AND stage = 'final' AND status = 'ok'), false)
           AS finalist,
       timed.ms,
       timed.ms_low,
       timed.ms_high,
       timed.brief_ms,
       timed.sustained_ms,
       summary.error,
       summary.row_error,
       summary.element_error,
       latest.message,
       -- How the binary was built stands from the first measurement; how it ran, from the time's.
       (earliest.details - 'retimed' - 'disturbed')
           || (coalesce(timed.details, '{}') - 'cached' - 'compile_ms')
           || jsonb_build_object('busy_ms', summary.busy_ms) AS details,
       earliest.created_at
FROM (SELECT target_id,
             min(id) AS first_id,
             max(id) AS last_id,
             max(id) FILTER (WHERE ms IS NOT NULL) AS timed_id,
             max(error) AS error,
             max(row_error) AS row_error,
             max(element_error) AS element_error,
             coalesce(sum((details ->> 'busy_ms')::float8), 0) AS busy_ms
      FROM measurements
      GROUP BY target_id, config_key) AS summary
JOIN measurements AS earliest ON earliest.id = summary.first_id
JOIN measurements AS latest ON latest.id = summary.last_id
LEFT JOIN measurements AS timed ON timed.id = summary.timed_id AND latest.status = 'ok'
JOIN targets ON targets.id = summary.target_id
JOIN campaigns ON campaigns.id = targets.campaign_id;
