ALTER TABLE campaigns
    -- NULL: each shape has the spec's own budget for it.
    ALTER COLUMN max_error DROP NOT NULL,
    -- What its targets' keys begin with. NULL: the digest of its package, which has not grown.
    ADD COLUMN key_base text,
    -- How often a model calls each shape: the shape's digest -> calls. NULL: as the spec says.
    ADD COLUMN calls jsonb,
    -- What it minimises. Any but time comes with how many percent slower than the fastest
    -- configuration its winner may be.
    ADD COLUMN objective text NOT NULL DEFAULT 'time',
    ADD COLUMN max_slowdown float8 CHECK (max_slowdown >= 0),
    ADD COLUMN has_user_inputs boolean GENERATED ALWAYS AS (package -> 'inputs' IS NOT NULL) STORED;

-- The spec's budget for this shape, where the spec's depends on the shape.
ALTER TABLE targets ADD COLUMN spec_max_error float8 CHECK (spec_max_error >= 0);

-- For a campaign of a set, once its first pass has ended: its shapes' "costs", the seconds that it
-- "spent", and the "ending" that it gets if no time is left for its search.
ALTER TABLE submissions ADD COLUMN first_pass json;
CREATE INDEX submissions_by_set ON submissions ((orders -> 'set' ->> 'id'));

-- Why it has not taken each queued campaign: the campaign's id -> {"text", "nearness"}.
ALTER TABLE coordinators ADD COLUMN waits jsonb NOT NULL DEFAULT '{}';

-- Campaigns as they were when they ended, until the webhook has taken them. A row stays when its
-- campaign is deleted or submitted again.
CREATE TABLE endings (
    campaign_id bigint NOT NULL,
    ended_at timestamptz NOT NULL,
    name text NOT NULL,
    campaign json NOT NULL,
    PRIMARY KEY (campaign_id, ended_at)
);

-- The text of a replayed or imported campaign's recording. It can be megabytes, so it is kept out of
-- the package, which is parsed on every read and write. The package's "recording" is then null.
CREATE TABLE recordings (
    campaign_id bigint PRIMARY KEY REFERENCES campaigns ON DELETE CASCADE,
    content text NOT NULL
);
-- Compressing it would delay the campaign's start, and its trials take more room than it does.
ALTER TABLE recordings ALTER COLUMN content SET STORAGE EXTERNAL;

INSERT INTO recordings SELECT id, package ->> 'recording' FROM campaigns WHERE replayed;
UPDATE campaigns SET package = (
    SELECT json_object_agg(key, CASE WHEN key <> 'recording' THEN value END ORDER BY place)
    FROM json_each(package) WITH ORDINALITY AS members (key, value, place))
WHERE replayed;

-- Each row gains its budget and the inputs of its error, and keeps what its check found.
CREATE OR REPLACE VIEW results AS
SELECT summary.first_id AS id,
       campaigns.name AS campaign,
       summary.target_id,
       targets.shape,
       targets.device ->> 'name' AS device,
       earliest.config,
       CASE WHEN latest.status = 'ok'
                 AND summary.error > coalesce(campaigns.max_error, targets.spec_max_error)
            THEN 'inaccurate' ELSE latest.status END AS status,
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
           || jsonb_strip_nulls(jsonb_build_object(
                  'busy_ms', summary.busy_ms, 'own_shape_only', summary.own_shape_only)) AS details,
       earliest.created_at,
       summary.config_key,
       coalesce(timed.worker, latest.worker) AS worker,
       coalesce(campaigns.max_error, targets.spec_max_error) AS max_error,
       CASE WHEN campaigns.replayed THEN 'unknown'
            WHEN campaigns.has_user_inputs THEN 'user'
            WHEN earliest.details ? 'approximate' THEN 'spec+gaussian+heavy-tailed'
            ELSE 'spec' END AS error_inputs
FROM (SELECT target_id,
             config_key,
             min(id) AS first_id,
             max(id) AS last_id,
             max(id) FILTER (WHERE ms IS NOT NULL) AS timed_id,
             max(error) AS error,
             max(row_error) AS row_error,
             max(element_error) AS element_error,
             min(details ->> 'own_shape_only') AS own_shape_only,
             coalesce(sum((details ->> 'busy_ms')::numeric), 0)::float8 AS busy_ms
      FROM measurements
      GROUP BY target_id, config_key) AS summary
JOIN measurements AS earliest ON earliest.id = summary.first_id
JOIN measurements AS latest ON latest.id = summary.last_id
LEFT JOIN measurements AS timed ON timed.id = summary.timed_id AND latest.status = 'ok'
JOIN targets ON targets.id = summary.target_id
JOIN campaigns ON campaigns.id = targets.campaign_id;
