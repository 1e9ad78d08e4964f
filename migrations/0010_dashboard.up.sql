-- Each row sums up some consecutive points of one name, attempt and role, so that a chart need not read them.
CREATE TABLE metric_summaries (
    first_id   bigint NOT NULL,
    last_id    bigint NOT NULL,
    first_step bigint NOT NULL, -- the least, as for times and ranks
    last_step  bigint NOT NULL,
    first_at   timestamptz NOT NULL,
    last_at    timestamptz NOT NULL,
    mean       double precision NOT NULL, -- of the finite values, as are low and high; 0 if there are none
    low        double precision NOT NULL,
    high       double precision NOT NULL,
    points     integer NOT NULL,
    finite     integer NOT NULL,
    first_rank integer NOT NULL,
    last_rank  integer NOT NULL,
    attempt    integer NOT NULL,
    job_id     text COLLATE "C" NOT NULL,
    name       text COLLATE "C" NOT NULL,
    role       text COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id, name, attempt, role, first_id)
) WITH (fillfactor = 80); -- the newest of each name is updated in place

INSERT INTO metric_summaries
SELECT min(id), max(id), min(step), max(step), min(at), max(at),
    coalesce(round(avg(finite::text::numeric), 300)::double precision, 0), coalesce(min(finite), 0), coalesce(max(finite), 0),
    count(*), count(finite), min(rank), max(rank), attempt, job_id, name, role
FROM (
    SELECT *, CASE WHEN abs(value) < 'Infinity' THEN value END AS finite,
        (row_number() OVER (PARTITION BY job_id, name, attempt, role ORDER BY id) - 1) / 128 AS summary
    FROM metric_points
) numbered GROUP BY job_id, name, attempt, role, summary;

-- What a search looks in. Labels come out as {key=value, key=value}.
ALTER TABLE jobs ADD keywords text NOT NULL
    GENERATED ALWAYS AS (lower(id || ' ' || name || ' ' || owner || ' ' || replace(replace(labels::text, '": "', '='), '"', ''))) STORED;

UPDATE schema_migrations SET dirty = false;
