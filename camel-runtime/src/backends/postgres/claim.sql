WITH held AS (
  SELECT owner FROM camel_keys
  WHERE namespace = $1 AND key = $2 AND expires_at > statement_timestamp() AND (owner = $3) IS NOT TRUE
), taken AS (
  INSERT INTO camel_keys AS held
  SELECT $1, $2, $3, statement_timestamp() + $4 * interval '1 ms'
  WHERE NOT EXISTS (SELECT FROM held) AND pg_try_advisory_xact_lock($5)
  ON CONFLICT (namespace, key) DO UPDATE SET owner = excluded.owner, expires_at = excluded.expires_at
  WHERE held.expires_at <= statement_timestamp() OR held.owner = $3
  RETURNING 1
)
SELECT EXISTS (SELECT FROM taken), EXISTS (SELECT FROM held WHERE owner IS NULL)
