package peer;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Collectors;
import org.apache.camel.CamelContext;
import org.apache.camel.Exchange;
import org.apache.camel.Message;
import org.apache.camel.Producer;
import org.apache.camel.spi.IdempotentRepository;
import org.apache.camel.support.processor.idempotent.MemoryIdempotentRepository;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** One workload under JMH. As on the Rust sides, making the messages is not timed. */
@State(Scope.Benchmark)
public class Workload {
    static final String BODY = "x".repeat(1024);
    static final List<String> TIERS = List.of("gold", "silver", "bronze", "none");

    @Param("headers")
    public String name;
    @Param("")
    public String payloadsFile;

    final IdempotentRepository keys = MemoryIdempotentRepository.memoryIdempotentRepository(new ConcurrentHashMap<>());
    CamelContext context;
    Producer producer;
    List<String> payloads;
    Exchange[] batch;
    volatile CountDownLatch unseen;
    int made;

    static int batchSize(String name) {
        return name.equals("seda") ? 10_000 : 256;
    }

    @Setup(Level.Trial)
    public void start() throws Exception {
        payloads = name.startsWith("webhook") ? Files.readAllLines(Path.of(payloadsFile)) : List.of();
        context = Routes.context();
        context.addRoutes(new Routes(name, keys, exchange -> {
            if (exchange.getIn().getHeader("attempt").equals(1)) {
                unseen.countDown();
            }
        }));
        context.start();
        producer = context.getEndpoint(name.equals("seda") ? Routes.SEDA : "direct:in").createProducer();
        producer.start();
        for (int count = name.equals("start") ? 1 : 8; count > 0; count--) {
            make(1);
            Message message = send()[0].getMessage();
            String body = message.getBody(String.class);
            String headers = new TreeMap<>(message.getHeaders()).entrySet().stream()
                .filter(header -> !header.getKey().startsWith("Camel")).map(Object::toString).collect(Collectors.joining(","));
            System.out.println("\n@result " + body.length() + " " + body.substring(0, Math.min(40, body.length())) + " " + headers);
        }
    }

    @Setup(Level.Invocation)
    public void makeBatch() {
        // So that it holds no more keys than the Rust sides come to.
        if (made > 250_000) {
            keys.clear();
            made = 0;
        }
        make(batchSize(name));
    }

    void make(int count) {
        batch = new Exchange[count];
        unseen = new CountDownLatch(name.equals("seda") ? count : 0);
        for (int index = 0; index < count; index++, made++) {
            batch[index] = producer.getEndpoint().createExchange();
            Message message = batch[index].getIn();
            message.setBody(payloads.isEmpty() ? BODY : "{\"delivery\":\"order-" + made / 2
                + "\",\"event\":\"push\",\"payload\":" + payloads.get(made / 2 % payloads.size()) + "}");
            message.setHeader("id", "order-" + made / 2);
            message.setHeader("tier", TIERS.get(made % 4));
            message.setHeader("foo", "first");
            message.setHeader("fooBar", "second");
            message.setHeader("media-type", "application/json");
            message.setHeader("source", "shop");
            message.setHeader("region", "eu-west");
            message.setHeader("trace", "4bf92f3577b34da6a3ce929d0e0e4736");
            message.setHeader("attempt", 1);
        }
    }

    @Benchmark
    public Exchange[] send() throws Exception {
        for (Exchange exchange : batch) {
            producer.process(exchange);
            if (exchange.getException() != null) {
                throw exchange.getException();
            }
        }
        unseen.await();
        return batch;
    }

    @TearDown(Level.Trial)
    public void timeSingleMessages() throws Exception {
        long[] times = new long[name.startsWith("webhook") ? 10_000 : 20_000];
        for (int index = 0; index < times.length; index++) {
            make(1);
            long began = System.nanoTime();
            send();
            times[index] = System.nanoTime() - began;
        }
        Arrays.sort(times);
        System.out.println("\n@p999 " + times[times.length * 999 / 1000]);
        context.stop();
    }
}
