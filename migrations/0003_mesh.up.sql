-- By which an attempt's runners know each other. A random UUID has 122 bits from a strong source.
ALTER TABLE attempts ADD mesh_secret uuid NOT NULL DEFAULT gen_random_uuid();

UPDATE schema_migrations SET dirty = false;
