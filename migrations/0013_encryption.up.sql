ALTER TABLE jobs ADD encrypted boolean NOT NULL DEFAULT false; -- the cluster's setting when it was submitted

UPDATE schema_migrations SET dirty = false;
