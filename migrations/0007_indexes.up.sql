-- The latest that a job has said of each index version that it has built or used. A stored version's
-- files are a row of checkpoints, of the kind 'index', which has its pin, its damage and its deletion.
CREATE TABLE index_versions (
    job_id          text,
    name            text, -- the index's
    built_by        text, -- a job, perhaps of another cluster
    attempt         bigint, -- of that job
    number          bigint,
    position        bigint GENERATED ALWAYS AS IDENTITY, -- in lists
    reported_in     integer NOT NULL, -- an attempt of job_id, with whose end building, ready and serving end
    state           text NOT NULL CHECK (state IN ('building', 'ready', 'serving', 'stored', 'failed', 'abandoned')),
    files           text COLLATE "C", -- their id in checkpoints, once it is stored
    adopted_at_step bigint,
    waited          bigint NOT NULL, -- nanoseconds
    record          json NOT NULL,
    PRIMARY KEY (job_id, name, built_by, attempt, number),
    FOREIGN KEY (job_id, reported_in) REFERENCES attempts ON DELETE CASCADE
);
CREATE INDEX index_versions_by_job ON index_versions (job_id, position);
CREATE INDEX index_versions_in_use ON index_versions (files) WHERE state IN ('ready', 'serving');

UPDATE schema_migrations SET dirty = false;
