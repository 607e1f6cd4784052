package peer;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.camel.CamelContext;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.kafka.KafkaComponent;
import org.apache.camel.component.kafka.KafkaConfiguration;
import org.apache.camel.component.kafka.KafkaConstants;
import org.apache.camel.component.kafka.consumer.DefaultKafkaManualAsyncCommitFactory;
import org.apache.camel.component.kafka.consumer.KafkaManualCommit;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Usage: Forwarder BROKER BATCH_SIZE. From the Kafka topic "in" to another, at least once and in order.
 * One exchange holds a batch, whose records are all sent before the first is awaited, and then committed.
 * A line "OUTPUT OPTIONS" on standard input starts a route, whose group is named after its output and whose
 * producer has those URI options. An empty line removes it. It answers each, and dies when the input closes.
 */
public class Forwarder {
    public static void main(String[] arguments) throws Exception {
        CamelContext context = Routes.context();
        context.addComponent("kafka", kafka(arguments[0], Integer.parseInt(arguments[1])));
        context.start();
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            if (line.isEmpty()) {
                context.getRouteController().stopRoute("forward");
                context.removeRoute("forward");
            } else {
                String[] words = line.split(" ");
                addRoute(context, words[0], words[1]);
            }
            System.out.println("done");
        }
        Runtime.getRuntime().halt(0);
    }

    static void addRoute(CamelContext context, String output, String options) throws Exception {
        RouteBuilder.addRoutes(context, builder -> {
            builder.errorHandler(builder.noErrorHandler());
            builder.from("kafka:in?groupId=" + output).routeId("forward")
                .to("kafka:" + output + "?synchronous=true&" + options)
                .process(batch -> batch.getMessage().getHeader(KafkaConstants.MANUAL_COMMIT, KafkaManualCommit.class).commit());
        });
    }

    static KafkaComponent kafka(String broker, int batchSize) {
        KafkaComponent kafka = new KafkaComponent();
        kafka.setKafkaManualCommitFactory(new DefaultKafkaManualAsyncCommitFactory());
        KafkaConfiguration settings = kafka.getConfiguration();
        settings.setBrokers(broker);

        settings.setAutoOffsetReset("earliest");
        settings.setAutoCommitEnable(false);
        settings.setAllowManualCommit(true);
        settings.setBreakOnFirstError(true);
        settings.setBatching(true);
        settings.setMaxPollRecords(batchSize);
        settings.setPollTimeoutMs(100L);
        settings.setValueDeserializer(ByteArrayDeserializer.class.getName());

        settings.setRequestRequiredAcks("all");
        settings.setEnableIdempotence(true);
        settings.setRecordMetadata(false);
        settings.setBatchWithIndividualHeaders(true);
        settings.setValueSerializer(ByteArraySerializer.class.getName());
        // The system sizes the sockets' buffers, as it does for the other sides.
        settings.setReceiveBufferBytes(-1);
        settings.setSendBufferBytes(-1);
        return kafka;
    }
}
