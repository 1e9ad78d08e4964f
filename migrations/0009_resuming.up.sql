ALTER TABLE jobs
    ADD resumed_from text REFERENCES jobs,
    ADD origin       text REFERENCES jobs, -- the first of a line of resumed jobs, which names their folder
    ADD inheritance  json;                 -- what its first attempt takes from the job that it resumes
UPDATE jobs SET origin = id;
ALTER TABLE jobs ALTER origin SET NOT NULL;
CREATE INDEX jobs_by_origin ON jobs (origin);
CREATE UNIQUE INDEX one_job_in_a_folder ON jobs (origin) WHERE state IN ('queued', 'running');

UPDATE schema_migrations SET dirty = false;
