import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Usage: Peer PORT OUT BACK. Sends records to the topic OUT, and expects each to come back the same,
 * in the same partition, on BACK. It prints each difference, then "checked".
 */
public class Peer {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", "127.0.0.1:" + arguments[0],
            "auto.offset.reset", "earliest", "compression.type", "zstd", "linger.ms", "0");
        byte[][] values = {null, {}, {0, -1, 7}, bytes("h\u00e9llo \ud83d\udc2a")};
        List<String> missing = new ArrayList<>();
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (int number = 0; number < 40; number++) {
                byte[] key = number == 0 ? new byte[] {-1, 0} : bytes("customer-" + number);
                var record = new ProducerRecord<>(arguments[1], key, values[number % values.length]);
                record.headers().add("hop", bytes("a")).add("binary", new byte[] {-1, 0}).add("hop", bytes("b"))
                    .add("null", null).add("empty", new byte[0]).add("Hop", bytes("c"));
                missing.add(describe(producer.send(record).get().partition(), key, record.value(), record.headers()));
            }
        }
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(IntStream.range(0, consumer.partitionsFor(arguments[2]).size())
                .mapToObj(number -> new TopicPartition(arguments[2], number)).toList());
            for (int poll = 0; poll < 100 && !missing.isEmpty(); poll++) {
                for (var record : consumer.poll(Duration.ofMillis(300))) {
                    String received = describe(record.partition(), record.key(), record.value(), record.headers());
                    if (!missing.remove(received)) {
                        System.out.println("not sent: " + received);
                    }
                }
            }
        }
        missing.forEach(sent -> System.out.println("not received: " + sent));
        System.out.println("checked");
    }

    static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    static String describe(int partition, byte[] key, byte[] value, Headers headers) {
        return partition + Arrays.toString(key) + Arrays.toString(value)
            + Arrays.stream(headers.toArray()).map(header -> header.key() + Arrays.toString(header.value())).toList();
    }
}
