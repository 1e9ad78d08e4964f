ALTER TABLE attempts
    ADD interruption json, -- why the scheduler has asked it to make way
    ADD history      json NOT NULL DEFAULT '{}',
    ADD alerts       json NOT NULL DEFAULT '{}';
UPDATE attempts SET history = json_build_object('restarts', number, 'ran', true) WHERE number > 0;

ALTER TABLE nodes
    ADD restriction json,
    ADD strikes     json; -- the failures that it seems to have caused

UPDATE schema_migrations SET dirty = false;
