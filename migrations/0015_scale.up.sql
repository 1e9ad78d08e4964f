-- What a report is compared by with the next, so that neither has to be parsed.
ALTER TABLE placements
    ADD stage           text NOT NULL DEFAULT '',
    ADD ranks_digest    bigint NOT NULL DEFAULT 0,
    ADD troubles_digest bigint NOT NULL DEFAULT 0; -- of its failure, and of what it says of its peers

-- Heartbeats rewrite every row each second. With room on its page, that touches no index.
ALTER TABLE nodes SET (fillfactor = 40);

UPDATE schema_migrations SET dirty = false;
