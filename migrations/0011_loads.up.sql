-- Each row is replaced every few seconds, and is not worth keeping through a crash.
CREATE UNLOGGED TABLE node_loads (
    node        text PRIMARY KEY REFERENCES nodes ON DELETE CASCADE,
    load        json NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);

UPDATE schema_migrations SET dirty = false;
