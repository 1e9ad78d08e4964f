-- What an operator has said once, and must not have to repeat: a start that forgot it would delete data.
CREATE TABLE settings (
    name  text PRIMARY KEY,
    value jsonb NOT NULL
);

-- How far each kind of pruning has got through the jobs, in the order of their ends.
CREATE TABLE pruning_cursors (
    kind     text PRIMARY KEY,
    ended_at timestamptz NOT NULL,
    job_id   text NOT NULL
);
CREATE INDEX jobs_by_end ON jobs (ended_at, id) WHERE ended_at IS NOT NULL;

-- What a job no longer has, in words for its user.
CREATE TABLE removals (
    job_id text REFERENCES jobs ON DELETE CASCADE,
    kind   text CHECK (kind IN ('logs', 'metrics', 'events')),
    note   text NOT NULL,
    PRIMARY KEY (job_id, kind)
);

-- Apart from logs, so that measuring a log never waits for its next lines, nor they for it.
CREATE TABLE log_sizes (
    job_id        text PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    measured_to   bigint NOT NULL, -- a line's id
    bytes         bigint NOT NULL, -- of the lines up to there that are left
    note_id       bigint NOT NULL, -- of the line that stands for those removed, or 0
    removed_lines bigint NOT NULL
);

CREATE INDEX events_of_no_job ON events (at) WHERE job_id IS NULL;
CREATE INDEX audit_by_time ON audit (at);

-- A bundle's row outlives its chunks, since jobs name it.
ALTER TABLE bundles
    ADD needed_at timestamptz NOT NULL DEFAULT now(), -- the last time that it is known to have been
    ADD removal   text;                               -- why its chunks are gone
CREATE INDEX bundles_by_need ON bundles (needed_at) WHERE removal IS NULL;
CREATE INDEX jobs_by_bundle ON jobs (bundle) WHERE bundle IS NOT NULL;

-- One row, which names the transaction that wrote it. pg_restore writes it in another, and so gives itself away.
CREATE TABLE provenance (
    written_by xid DEFAULT pg_current_xact_id()::xid,
    doubted    boolean NOT NULL DEFAULT false -- since a restore, until the nodes have said what they run
);
INSERT INTO provenance DEFAULT VALUES;

ALTER TABLE attempts ADD restored boolean NOT NULL DEFAULT false; -- its runners may have had orders that the database has lost

UPDATE schema_migrations SET dirty = false;
