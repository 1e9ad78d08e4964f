-- What a report is compared by with the next, so that neither has to be parsed.
ALTER TABLE placements
    ADD stage           text NOT NULL DEFAULT '',
    ADD ranks_digest    bigint NOT NULL DEFAULT 0,
    ADD troubles_digest bigint NOT NULL DEFAULT 0; -- of its failure, and of what it says of its peers

-- Where each node's log stands, until all of it is stored. It is apart
-- from placements, so that logs and reports never wait for each other.
CREATE TABLE spools (
    job_id   text,
    attempt  integer,
    node     text,
    up_to    bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id, attempt, node),
    FOREIGN KEY (job_id, attempt, node) REFERENCES placements ON DELETE CASCADE
) WITH (fillfactor = 40);
INSERT INTO spools SELECT job_id, attempt, node, log_offset FROM placements WHERE NOT logs_stored;
ALTER TABLE placements DROP log_offset;

-- As it is sent. A node needs it only until its ranks have started.
ALTER TABLE attempts ALTER mesh_nodes TYPE bytea USING NULL;

-- So that a search for something rare need not read every job. pg_trgm would do this, but may not be installed.
CREATE FUNCTION trigrams(words text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN ARRAY(SELECT substr(words, at, 3) FROM generate_series(1, length(words) - 2) at);
CREATE INDEX jobs_by_trigram ON jobs USING gin ((trigrams(keywords) COLLATE "C")) WITH (gin_pending_list_limit = 256);

-- Heartbeats rewrite every row each second. With room on its page, that touches no index.
ALTER TABLE nodes SET (fillfactor = 40);

UPDATE schema_migrations SET dirty = false;
