-- A campaign that was handed to the fleet. Whoever changes its state or its orders, other than its
-- coordinator, also raises the campaign's epoch.
CREATE TABLE submissions (
    campaign_id bigint PRIMARY KEY REFERENCES campaigns ON DELETE CASCADE,
    state text NOT NULL
        CHECK (state IN ('queued', 'running', 'paused', 'done', 'failed', 'cancelled')),
    orders json NOT NULL,
    deadline timestamptz,
    -- The seconds for which it has held workers since it was last submitted.
    spent float8 NOT NULL DEFAULT 0,
    -- The coordinator that last took it, and what that one last said of it.
    coordinator text,
    progress json NOT NULL DEFAULT '{}',
    updated_at timestamptz NOT NULL DEFAULT now(),
    submitted_at timestamptz NOT NULL DEFAULT now(),
    -- These are set when it ends.
    ended_at timestamptz,
    exit_status integer,
    message text NOT NULL DEFAULT '',
    report json NOT NULL DEFAULT '{}',
    awaits_webhook boolean NOT NULL DEFAULT false
);

CREATE INDEX submissions_active ON submissions (campaign_id) WHERE state IN ('queued', 'running');

-- Submitted files, by the digest of their content, in pieces of 1 MiB.
CREATE TABLE files (
    digest text PRIMARY KEY,
    bytes bigint NOT NULL CHECK (bytes >= 0),
    -- All pieces are here, and they hash to the digest.
    complete boolean NOT NULL DEFAULT false,
    touched_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE file_pieces (
    digest text NOT NULL REFERENCES files ON DELETE CASCADE,
    piece integer NOT NULL CHECK (piece >= 0),
    content bytea NOT NULL,
    PRIMARY KEY (digest, piece)
);

-- Tensors hardly compress, and trying is slow.
ALTER TABLE file_pieces ALTER content SET STORAGE EXTERNAL;

CREATE TABLE submission_files (
    campaign_id bigint NOT NULL REFERENCES campaigns ON DELETE CASCADE,
    digest text NOT NULL REFERENCES files,
    PRIMARY KEY (campaign_id, digest)
);

CREATE TABLE credentials (
    name text PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('read', 'write', 'worker', 'pool')),
    -- A token's hash, or a worker's public key. No secret of theirs is stored.
    fingerprint text NOT NULL UNIQUE,
    compile_only boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz
);

-- The one CURVE key pair of all coordinators on this database.
CREATE TABLE server_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    public_key text NOT NULL,
    secret_key text NOT NULL
);

-- What each coordinator sees, rewritten every second. It is lost in a crash, and soon back.
CREATE UNLOGGED TABLE coordinators (
    name text PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now(),
    workers json NOT NULL,
    counters json NOT NULL
);

-- It gets no second index that starts with target_id: for a target that is newer than the
-- statistics, the planner would take either, and read the whole target to find one configuration.
ALTER TABLE measurements ADD COLUMN worker text;

-- Times from a device that calibration found slow or shared. They are kept here, where no ranking
-- sees them, and their configurations are measured again.
CREATE TABLE set_aside_measurements (
    target_id bigint NOT NULL REFERENCES targets ON DELETE CASCADE,
    worker text NOT NULL,
    reason text NOT NULL,
    measurement json NOT NULL
);

CREATE INDEX set_aside_by_target ON set_aside_measurements (target_id);

-- The counts of its search trials and the id of the last, so that showing it reads no measurements;
-- and how its rows of a baseline release fared.
ALTER TABLE targets
    ADD COLUMN trials bigint NOT NULL DEFAULT 0,
    ADD COLUMN failed bigint NOT NULL DEFAULT 0,
    ADD COLUMN last_trial bigint NOT NULL DEFAULT 0,
    ADD COLUMN drift json;

UPDATE targets SET trials = counted.trials, failed = counted.failed, last_trial = counted.last
FROM (SELECT target_id, count(*) AS trials, count(*) FILTER (WHERE status <> 'ok') AS failed,
             max(id) AS last
      FROM measurements WHERE stage = 'search' GROUP BY target_id) AS counted
WHERE counted.target_id = targets.id;

-- It gains a key to page by and the worker that measured, and its sum is exact, so that the order in
-- which a plan reads the rows cannot change it.
CREATE OR REPLACE VIEW results AS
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
       earliest.created_at,
       summary.config_key,
       coalesce(timed.worker, latest.worker) AS worker
FROM (SELECT target_id,
             config_key,
             min(id) AS first_id,
             max(id) AS last_id,
             max(id) FILTER (WHERE ms IS NOT NULL) AS timed_id,
             max(error) AS error,
             max(row_error) AS row_error,
             max(element_error) AS element_error,
             coalesce(sum((details ->> 'busy_ms')::numeric), 0)::float8 AS busy_ms
      FROM measurements
      GROUP BY target_id, config_key) AS summary
JOIN measurements AS earliest ON earliest.id = summary.first_id
JOIN measurements AS latest ON latest.id = summary.last_id
LEFT JOIN measurements AS timed ON timed.id = summary.timed_id AND latest.status = 'ok'
JOIN targets ON targets.id = summary.target_id
JOIN campaigns ON campaigns.id = targets.campaign_id;
