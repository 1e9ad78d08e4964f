-- What Prometheus counts. It is kept here so that every replica gives the same
-- figures, no restart resets them, and no scrape reads the jobs that have ended.
CREATE TABLE tallies (
    name    text,
    label   text,
    up_to   double precision, -- a histogram's bucket, in seconds; 0 for a plain count
    count   bigint NOT NULL,
    seconds double precision NOT NULL,
    PRIMARY KEY (name, label, up_to)
);

-- The last event that the webhook has looked at. There is no row until it is first switched on.
CREATE TABLE webhook_cursor (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    event_id bigint NOT NULL
);

-- What the webhook has yet to deliver.
CREATE TABLE webhook_deliveries (
    event_id bigint PRIMARY KEY,
    job_id   text NOT NULL,
    body     bytea NOT NULL, -- the same on every try
    failures integer NOT NULL DEFAULT 0,
    due_at   timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX webhook_deliveries_due ON webhook_deliveries (due_at, event_id);

UPDATE schema_migrations SET dirty = false;
