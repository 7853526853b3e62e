-- Who a user is at an OpenID provider. Names and addresses change there, and are reused; a subject is not.
CREATE TABLE identities (
    issuer text,
    subject text,
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    confirmed_at timestamptz,  -- when the provider last let them in; null once their groups give them no role
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)  -- so that whoever inherits an address does not inherit the account
);
