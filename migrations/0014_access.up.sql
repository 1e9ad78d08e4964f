ALTER TABLE tokens DROP CONSTRAINT tokens_kind_check;
ALTER TABLE tokens RENAME kind TO role;
ALTER TABLE tokens ADD user_name text, ADD expires_at timestamptz;
UPDATE tokens SET user_name = name, role = CASE role WHEN 'user' THEN 'admin' ELSE 'join' END;
ALTER TABLE tokens ALTER user_name SET NOT NULL, ADD CHECK (role IN ('viewer', 'member', 'admin', 'join', 'node'));

-- A node's credential has its node's name, which a user's token may have too.
DROP INDEX tokens_by_name;
CREATE UNIQUE INDEX tokens_by_name ON tokens (name, (role = 'node')) WHERE revoked_at IS NULL;

-- Its row stays, for the jobs that ran on it.
ALTER TABLE nodes ADD removed boolean NOT NULL DEFAULT false;

CREATE TABLE audit (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at        timestamptz NOT NULL DEFAULT now(),
    user_name text NOT NULL,
    token     text NOT NULL,
    address   text NOT NULL,
    action    text NOT NULL,
    target    text NOT NULL,
    status    integer -- null until the request has been answered
);
CREATE INDEX audit_by_user ON audit (user_name, id);

-- The generated certificate, which all replicas share.
CREATE TABLE certificate (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    pem      text NOT NULL -- with its key
);

UPDATE schema_migrations SET dirty = false;
