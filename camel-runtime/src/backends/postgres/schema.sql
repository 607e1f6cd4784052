-- The tables of camel-runtime, format version 1. Running this again changes nothing.
-- A key is its UTF-8 bytes or, if those are over 512, 0xFF and their SHA-256.

CREATE TABLE IF NOT EXISTS camel_keys (
    namespace  text COLLATE "C" NOT NULL,
    key        bytea NOT NULL,
    owner      text, -- null once the key is done
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (namespace, key)
);
CREATE INDEX IF NOT EXISTS camel_keys_expiry ON camel_keys (expires_at);

CREATE TABLE IF NOT EXISTS camel_payloads (
    namespace  text COLLATE "C" NOT NULL,
    key        bytea NOT NULL,
    message    bytea NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (namespace, key)
);
CREATE INDEX IF NOT EXISTS camel_payloads_expiry ON camel_payloads (expires_at);

CREATE TABLE IF NOT EXISTS camel_stacks (
    namespace  text COLLATE "C" NOT NULL,
    key        bytea NOT NULL,
    position   bigint GENERATED ALWAYS AS IDENTITY,
    message    bytea NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (namespace, key, position)
);
CREATE INDEX IF NOT EXISTS camel_stacks_expiry ON camel_stacks (expires_at);

CREATE TABLE IF NOT EXISTS camel_outbox (
    name         text COLLATE "C" NOT NULL,
    position     bigint GENERATED ALWAYS AS IDENTITY,
    key          bytea, -- null if it has no order to keep
    id           uuid NOT NULL DEFAULT gen_random_uuid(),
    message      bytea NOT NULL,
    owner        text, -- the relay that holds it or, while it waits, 'outages N' or null
    available_at timestamptz NOT NULL DEFAULT '-infinity',
    failures     integer NOT NULL DEFAULT 0,
    PRIMARY KEY (name, position)
);
CREATE INDEX IF NOT EXISTS camel_outbox_order ON camel_outbox (name, key, position) WHERE key IS NOT NULL;

CREATE TABLE IF NOT EXISTS camel_format (version integer PRIMARY KEY);
INSERT INTO camel_format VALUES (1) ON CONFLICT DO NOTHING;
