import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/**
 * Usage: Requester PORT FRONT BACK. Answers the requests on the queue BACK. Sends requests to FRONT,
 * and expects the reply to each to be its own answer. It prints each difference, then "checked".
 */
public class Requester {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(arguments[0]));
        try (Connection connection = factory.newConnection()) {
            answer(connection.createChannel(), arguments[2]);
            Channel channel = connection.createChannel();
            List<String> addresses = List.of(channel.queueDeclare().getQueue(), "amq.rabbitmq.reply-to",
                channel.queueDeclare(arguments[1] + ".reply", false, true, true, null).getQueue());
            BlockingQueue<String> replies = new LinkedBlockingQueue<>();
            for (String replyTo : addresses) {
                channel.basicConsume(replyTo, true, (tag, reply) ->
                    replies.add(reply.getProperties().getCorrelationId() + " " + new String(reply.getBody(), UTF_8)), tag -> {});
                BasicProperties request = new BasicProperties.Builder().replyTo(replyTo).correlationId(replyTo).build();
                channel.basicPublish("", arguments[1], request, "tea".getBytes(UTF_8));
                String received = replies.poll(60, TimeUnit.SECONDS);
                if (!(replyTo + " TEA, by Java").equals(received)) {
                    System.out.println(replyTo + ": received " + received);
                }
            }
        }
        System.out.println("checked");
    }

    static void answer(Channel channel, String queue) throws IOException {
        channel.basicConsume(queue, true, (tag, request) -> {
            BasicProperties asked = request.getProperties();
            if (!"60000".equals(asked.getExpiration())) {
                System.out.println("the request expires after " + asked.getExpiration());
            }
            BasicProperties reply = new BasicProperties.Builder()
                .correlationId(asked.getCorrelationId()).headers(Map.of("answeredBy", "Java")).build();
            byte[] body = new String(request.getBody(), UTF_8).toUpperCase().getBytes(UTF_8);
            channel.basicPublish("", asked.getReplyTo(), reply, body);
        }, tag -> {});
    }
}
