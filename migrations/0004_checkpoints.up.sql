ALTER TABLE jobs
    ADD secret     uuid NOT NULL DEFAULT gen_random_uuid(), -- by which runners of any of its attempts know each other
    ADD storage    text NOT NULL DEFAULT '', -- the cluster's default when it was submitted
    ADD stopped_by text NOT NULL DEFAULT '';

ALTER TABLE attempts
    ADD mesh_nodes   json, -- gathered once, when it starts to run
    ADD saves        integer NOT NULL DEFAULT 0, -- how often "save now" has been asked
    ADD stop_ordered boolean NOT NULL DEFAULT false;
UPDATE attempts a SET mesh_nodes = (
    SELECT json_agg(json_build_object('name', node, 'address', report -> 'mesh_address', 'shares', shares) ORDER BY node)
    FROM placements WHERE job_id = a.job_id AND attempt = a.number)
WHERE phase = 'running';

-- Now that saves outlive processes, "ended" means that they have been flushed too.
ALTER TABLE placements ADD vacated boolean NOT NULL DEFAULT false; -- no process is left
UPDATE placements SET vacated = true WHERE ended;

-- Where the agent serves its disk's checkpoints, and the key that tickets for that are made with.
ALTER TABLE nodes ADD files_address text NOT NULL DEFAULT '', ADD files_key bytea;

-- A cache of what storage holds. A row has no job while only its deletion or damage is known.
CREATE TABLE checkpoints (
    id           text COLLATE "C" PRIMARY KEY,
    job_id       text REFERENCES jobs ON DELETE CASCADE,
    state        text NOT NULL CHECK (state IN ('staged', 'failed', 'durable', 'damaged', 'deleted')),
    kind         text NOT NULL DEFAULT '',
    role         text NOT NULL DEFAULT '',
    attempt      bigint NOT NULL DEFAULT 0,
    step         bigint NOT NULL DEFAULT 0,
    ranks        bigint NOT NULL DEFAULT 0,
    bytes        bigint NOT NULL DEFAULT 0,
    folder       text NOT NULL DEFAULT '',
    path         text NOT NULL DEFAULT '',
    nodes        text[] NOT NULL DEFAULT '{}',
    at           timestamptz NOT NULL DEFAULT now(),
    blocked      bigint NOT NULL DEFAULT 0, -- nanoseconds
    to_durable   bigint NOT NULL DEFAULT 0, -- the same; above 0 if it was ever committed
    error        text NOT NULL DEFAULT '',
    pinned       boolean NOT NULL DEFAULT false,
    deletion_job text REFERENCES jobs ON DELETE SET NULL -- while that is under way
);
CREATE INDEX checkpoints_by_job ON checkpoints (job_id, at, id);
CREATE INDEX checkpoints_pinned ON checkpoints (id) WHERE pinned;
CREATE INDEX checkpoints_by_deletion ON checkpoints (deletion_job) WHERE deletion_job IS NOT NULL;
CREATE INDEX checkpoints_on_nodes ON checkpoints (id) WHERE state IN ('durable', 'damaged') AND nodes <> '{}';

-- The folders that jobs have claimed, with a row for each node that has one on its own disk.
CREATE TABLE folders (
    job_id    text REFERENCES jobs ON DELETE CASCADE,
    path_hash bytea, -- a path may be too long for an index
    node      text, -- empty for shared storage
    path      text NOT NULL,
    PRIMARY KEY (job_id, path_hash, node)
);

UPDATE schema_migrations SET dirty = false;
