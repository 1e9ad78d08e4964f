-- Columns that hold users' text as a document are json, not jsonb: it keeps the
-- order of a job's roles, and refuses no character.

CREATE TABLE tokens (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL,
    kind       text NOT NULL CHECK (kind IN ('user', 'agent')),
    hash       bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE revoked_at IS NULL;

-- Short-lived stand-ins for a token: browsers' sessions, and the links that start them.
CREATE TABLE passes (
    hash       bytea PRIMARY KEY,
    kind       text NOT NULL CHECK (kind IN ('session', 'link')),
    token_id   bigint NOT NULL REFERENCES tokens,
    expires_at timestamptz NOT NULL
);

CREATE TABLE nodes (
    name         text PRIMARY KEY,
    instance     text NOT NULL,
    facts        json NOT NULL,
    connection   text, -- the id of its open websocket
    lost         boolean NOT NULL DEFAULT false,
    revision     bigint NOT NULL DEFAULT 1, -- of its desired state
    connected_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE bundles (
    digest     text PRIMARY KEY,
    bytes      bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE bundle_chunks (
    digest text REFERENCES bundles ON DELETE CASCADE,
    number integer,
    data   bytea NOT NULL,
    PRIMARY KEY (digest, number)
);
ALTER TABLE bundle_chunks ALTER data SET STORAGE EXTERNAL; -- it is compressed already

CREATE TABLE jobs (
    id              text PRIMARY KEY,
    position        bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    name            text NOT NULL,
    owner           text NOT NULL,
    labels          jsonb NOT NULL,
    spec            json NOT NULL,
    base_env        json, -- apart from the spec: only agents read it, and only until the job ends
    bundle          text REFERENCES bundles,
    state           text NOT NULL DEFAULT 'queued'
                    CHECK (state IN ('queued', 'running', 'succeeded', 'stopped', 'failed', 'cancelled')),
    reason          text NOT NULL DEFAULT '',
    cancelled_by    text NOT NULL DEFAULT '',
    version         bigint NOT NULL DEFAULT 1,
    idempotency_key text,
    request_hash    bytea NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    started_at      timestamptz,
    ended_at        timestamptz,
    UNIQUE (owner, idempotency_key)
);
CREATE INDEX jobs_by_state ON jobs (state, position);
CREATE INDEX jobs_by_name ON jobs (name, position);
CREATE INDEX jobs_by_label ON jobs USING gin (labels jsonb_path_ops);

CREATE TABLE attempts (
    job_id     text REFERENCES jobs ON DELETE CASCADE,
    number     integer,
    phase      text NOT NULL CHECK (phase IN ('preparing', 'running', 'stopping', 'ended')),
    worlds     json NOT NULL,
    failure    json,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at   timestamptz,
    PRIMARY KEY (job_id, number)
);

CREATE TABLE placements (
    job_id          text,
    attempt         integer,
    node            text REFERENCES nodes,
    slots           integer NOT NULL,
    gpus            text[] NOT NULL,
    shares          json NOT NULL,
    report          json NOT NULL DEFAULT '{}',
    report_sequence bigint NOT NULL DEFAULT 0,
    loss            json, -- the failure, if the node fell silent before it had finished
    log_offset      bigint NOT NULL DEFAULT 0,
    ended           boolean NOT NULL DEFAULT false, -- no process is left
    logs_stored     boolean NOT NULL DEFAULT false,
    retired         boolean NOT NULL DEFAULT false, -- the job has ended, or has a later attempt
    desired         boolean GENERATED ALWAYS AS (NOT (ended AND logs_stored AND retired)) STORED,
    PRIMARY KEY (job_id, attempt, node),
    FOREIGN KEY (job_id, attempt) REFERENCES attempts ON DELETE CASCADE
);
CREATE INDEX placements_desired ON placements (node) WHERE desired;

-- Locking a job's row here makes its lines' ids follow commit order.
CREATE TABLE logs (
    job_id text PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    lines  bigint NOT NULL
);

-- No foreign key, which would cost a look-up for each line.
CREATE TABLE log_lines (
    id      bigint NOT NULL,
    at      timestamptz NOT NULL,
    attempt integer NOT NULL,
    rank    integer NOT NULL,
    partial boolean NOT NULL,
    job_id  text COLLATE "C" NOT NULL,
    role    text NOT NULL,
    stream  text NOT NULL,
    text    text NOT NULL,
    PRIMARY KEY (job_id, id)
);
CREATE INDEX log_lines_by_rank ON log_lines (job_id, rank, id);
CREATE INDEX log_lines_partial ON log_lines (job_id) WHERE partial;

CREATE TABLE events (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at      timestamptz NOT NULL DEFAULT now(),
    type    text NOT NULL,
    job_id  text,
    node    text,
    message text NOT NULL
);
CREATE INDEX events_by_job ON events (job_id, id) WHERE job_id IS NOT NULL;

UPDATE schema_migrations SET dirty = false;
