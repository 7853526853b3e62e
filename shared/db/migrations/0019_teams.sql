-- A team is a row of `users` that nobody signs in as. So it can stand wherever an owner or a connection's user
-- does, and no user has a team's name.
ALTER TABLE users
    DROP CONSTRAINT users_role_check,
    ADD CHECK (role IN ('admin', 'member', 'auditor', 'monitor', 'team')),
    ADD active boolean NOT NULL DEFAULT true;
CREATE VIEW teams AS SELECT id, name, email, version FROM users WHERE role = 'team';

CREATE TABLE team_members (
    team_id bigint REFERENCES users ON DELETE CASCADE,
    user_id bigint REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (user_id, team_id)
);
CREATE INDEX ON team_members (team_id);

-- Who has seen the token. It outlives that user, so it refers to nothing.
ALTER TABLE tokens ADD made_by bigint;
