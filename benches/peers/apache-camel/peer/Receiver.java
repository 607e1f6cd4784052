package peer;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.camel.CamelContext;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.model.ProcessorDefinition;
import org.apache.camel.processor.idempotent.jdbc.JdbcMessageIdRepository;
import org.apache.camel.processor.idempotent.jdbc.JdbcOrphanLockAwareIdempotentRepository;
import org.apache.camel.spi.IdempotentRepository;
import org.apache.camel.spring.spi.SpringTransactionPolicy;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jms.connection.CachingConnectionFactory;

/**
 * Usage: Receiver redis|sql|sql-orphan-aware|sql-transacted BROKER_PORT STORE_PORT DELAY_MS. From the
 * queue "in" to "out", dropping duplicates, with ten consumers that acknowledge on success. It obeys
 * "fill COUNT DISTINCT" and "go" on standard input, answers with its peak memory, and dies when that closes.
 */
public class Receiver {
    public static void main(String[] arguments) throws Exception {
        String kind = arguments[0];
        long delay = Long.parseLong(arguments[3]);
        CamelContext context = Routes.context();
        context.addComponent("jms", jms(arguments[1]));
        HikariDataSource database = database(arguments[2]);
        IdempotentRepository keys = keys(kind, arguments[2], database, context);
        context.getRegistry().bind("required", new SpringTransactionPolicy(new DataSourceTransactionManager(database)));
        RouteBuilder.addRoutes(context, builder -> {
            // Otherwise an outage of the store would use up the broker's ten attempts.
            if (!kind.equals("sql-transacted")) {
                builder.errorHandler(builder.defaultErrorHandler().maximumRedeliveries(30).redeliveryDelay(1000));
            }
            ProcessorDefinition<?> route = builder.from("jms:queue:in?concurrentConsumers=10&acknowledgementModeName=CLIENT_ACKNOWLEDGE")
                .routeId("receiver");
            route = kind.equals("sql-transacted") ? route.transacted("required") : route;
            route = route.idempotentConsumer(builder.body(), keys).eager(true);
            (delay > 0 ? route.process(exchange -> Thread.sleep(delay)) : route).to("jms:queue:out");
        });
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            context.stop();
            Runtime.getRuntime().halt(0);
        }));
        context.start();
        BufferedReader questions = new BufferedReader(new InputStreamReader(System.in));
        for (String line = questions.readLine(); line != null; line = questions.readLine()) {
            String[] words = line.split(" ");
            if (words[0].equals("fill")) {
                context.getRouteController().stopRoute("receiver");
                fill(arguments[1], Integer.parseInt(words[1]), Integer.parseInt(words[2]));
            } else {
                context.getRouteController().startRoute("receiver");
            }
            System.out.println(Peer.peakMemory());
        }
        Runtime.getRuntime().halt(0);
    }

    /** In the protocol that the route reads, so that the broker has nothing to convert. */
    static void fill(String port, int count, int distinct) {
        try (var broker = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + port);
             JMSContext session = broker.createContext(JMSContext.SESSION_TRANSACTED)) {
            Queue queue = session.createQueue("in");
            for (int number = 0; number < count; number++) {
                session.createProducer().send(queue, "order-" + number % distinct);
                if (number % 100 == 99) {
                    session.commit();
                }
            }
            session.commit();
        }
    }

    /** Artemis's own protocol, with the sessions of senders cached. Each consumer fetches about ten ahead, as ours share 100. */
    static JmsComponent jms(String port) {
        ActiveMQConnectionFactory broker = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + port + "?consumerWindowSize=8192");
        CachingConnectionFactory cached = new CachingConnectionFactory(broker);
        cached.setSessionCacheSize(20);
        cached.setCacheConsumers(false);
        JmsComponent jms = JmsComponent.jmsComponent(cached);
        jms.setCacheLevelName("CACHE_CONSUMER");
        jms.setRecoveryInterval(500);
        return jms;
    }

    static HikariDataSource database(String port) {
        HikariDataSource database = new HikariDataSource();
        database.setJdbcUrl("jdbc:postgresql://127.0.0.1:" + port + "/postgres?user=camel");
        database.setMaximumPoolSize(12);
        return database;
    }

    static IdempotentRepository keys(String kind, String port, HikariDataSource database, CamelContext context) {
        if (kind.equals("redis")) {
            return new RedisKeys(Integer.parseInt(port));
        } else if (!kind.equals("sql-orphan-aware")) {
            return new JdbcMessageIdRepository(database, "crash");
        }
        var keys = new JdbcOrphanLockAwareIdempotentRepository(database, "crash", context);
        keys.setLockMaxAgeMillis(3000);
        keys.setLockKeepAliveIntervalMillis(1000);
        return keys;
    }
}
