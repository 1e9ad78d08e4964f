-- Locking a job's row here makes its points' ids follow commit order.
CREATE TABLE metrics (
    job_id text PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    points bigint NOT NULL
);

-- No foreign key, which would cost a look-up for each point.
CREATE TABLE metric_points (
    id      bigint NOT NULL,
    step    bigint NOT NULL,
    value   double precision NOT NULL,
    at      timestamptz NOT NULL,
    attempt integer NOT NULL,
    rank    integer NOT NULL,
    job_id  text COLLATE "C" NOT NULL,
    role    text NOT NULL,
    name    text COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id, id)
);
-- The table mixes all names on every page, so a chart reads its own from this index alone.
CREATE INDEX metric_points_by_name ON metric_points (job_id, name, id) INCLUDE (step, value, at, attempt, rank, role);

UPDATE schema_migrations SET dirty = false;
