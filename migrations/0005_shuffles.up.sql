-- One round of a shuffle.
CREATE TABLE shuffles (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id     text NOT NULL,
    attempt    integer NOT NULL,
    role       text NOT NULL,
    name       text NOT NULL,
    started_at timestamptz NOT NULL, -- on the first node to report, so that it keeps its place in a list
    UNIQUE (job_id, attempt, role, name),
    FOREIGN KEY (job_id, attempt) REFERENCES attempts ON DELETE CASCADE
);
CREATE INDEX shuffles_by_job ON shuffles (job_id, started_at, id);

-- The latest that each node has said of a round.
CREATE TABLE shuffle_nodes (
    shuffle_id bigint REFERENCES shuffles ON DELETE CASCADE,
    node       text,
    record     json NOT NULL,
    PRIMARY KEY (shuffle_id, node)
);

UPDATE schema_migrations SET dirty = false;
