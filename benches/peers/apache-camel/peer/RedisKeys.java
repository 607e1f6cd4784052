package peer;

import org.apache.camel.spi.IdempotentRepository;
import org.apache.camel.support.service.ServiceSupport;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.JedisPooled;

/** A key is a member of a set, as in Camel's own Redis repository: one call a message, and no lease. */
class RedisKeys extends ServiceSupport implements IdempotentRepository {
    final JedisPooled redis;

    RedisKeys(int port) {
        ConnectionPoolConfig pool = new ConnectionPoolConfig();
        pool.setMaxTotal(10);
        pool.setMaxIdle(10);
        redis = new JedisPooled(pool, "127.0.0.1", port);
    }

    @Override
    public boolean add(String key) {
        return redis.sadd("keys", key) == 1;
    }

    @Override
    public boolean contains(String key) {
        return redis.sismember("keys", key);
    }

    @Override
    public boolean remove(String key) {
        return redis.srem("keys", key) == 1;
    }

    @Override
    public boolean confirm(String key) {
        return true;
    }

    @Override
    public void clear() {
        redis.del("keys");
    }
}
