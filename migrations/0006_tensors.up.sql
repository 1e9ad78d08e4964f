-- The latest that each node has said of its part of a live tensor.
CREATE TABLE tensor_shards (
    job_id  text,
    attempt integer,
    id      bigint, -- the tensor's
    node    text,
    name    text NOT NULL,
    record  json NOT NULL,
    PRIMARY KEY (job_id, attempt, id, node),
    FOREIGN KEY (job_id, attempt) REFERENCES attempts ON DELETE CASCADE
);

-- What a replica asks a runner, for as long as it waits. Unlogged, since no question
-- outlasts a crash, and jobs' data should not reach the write-ahead log or its archive.
CREATE UNLOGGED TABLE questions (
    id         text PRIMARY KEY,
    connection text NOT NULL, -- the websocket that it goes out on
    question   json,          -- until it has gone out
    answer     bytea,
    expires_at timestamptz NOT NULL
);
ALTER TABLE questions ALTER answer SET STORAGE EXTERNAL; -- compressing would take longer than it lives

UPDATE schema_migrations SET dirty = false;
