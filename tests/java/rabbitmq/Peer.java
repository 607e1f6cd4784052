import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.LongString;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Usage: Peer PORT OUT BACK. Sends messages to the queue OUT, and expects each to come back the same
 * on BACK. It prints each difference, then "checked".
 */
public class Peer {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(arguments[0]));
        Map<String, Object> headers = new HashMap<>(Map.of("aBool", true, "aByte", (byte) -8, "aShort", (short) 16,
            "anInt", 32, "aLong", 64L, "aFloat", 0.1f, "aDouble", 0.1, "aText", "h\u00e9llo",
            "bytes", new byte[] {0, -1}, "aDecimal", new BigDecimal("-12.50")));
        headers.put("nothing", null);
        headers.put("nested", Map.of("list", List.of("a", 1L, true)));
        BasicProperties sent = new BasicProperties("text/plain", "identity", headers, 2, 7, "order-7", "replies",
            "3600000", "id-1", new Date(1_700_000_000_000L), "order", null, "shop", null);

        try (Connection connection = factory.newConnection(); Channel channel = connection.createChannel()) {
            for (byte[] body : new byte[][] {{}, {0, -1, 7}, new byte[300_000]}) {
                channel.basicPublish("", arguments[1], sent, body);
                GetResponse back = null;
                for (int attempt = 0; back == null && attempt < 1000; attempt++) {
                    Thread.sleep(30);
                    back = channel.basicGet(arguments[2], true);
                }
                if (!describe(sent).equals(describe(back.getProps())) || !Arrays.equals(body, back.getBody())) {
                    System.out.println("sent " + describe(sent) + "\nreceived " + describe(back.getProps()));
                }
            }
        }
        System.out.println("checked");
    }

    static String describe(Object value) {
        if (value instanceof BasicProperties properties) {
            return properties.builder().headers(null).build() + describe(properties.getHeaders());
        } else if (value instanceof Map<?, ?> table) {
            Map<String, String> sorted = new TreeMap<>();
            table.forEach((name, field) -> sorted.put(name.toString(), describe(field)));
            return sorted.toString();
        } else if (value instanceof List<?> items) {
            return items.stream().map(Peer::describe).toList().toString();
        } else if (value instanceof byte[] bytes) {
            return Arrays.toString(bytes);
        } else if (value == null || value instanceof LongString || value instanceof String) {
            return "'" + value + "'";
        }
        return value.getClass().getSimpleName() + " " + value;
    }
}
