INSERT INTO camel_keys AS held
SELECT $1, key, NULL, now() + $3 * interval '1 ms' FROM unnest($2) AS key GROUP BY key ORDER BY key
ON CONFLICT (namespace, key) DO UPDATE SET owner = NULL, expires_at = excluded.expires_at
WHERE held.owner IS NOT NULL OR held.expires_at <= now()
