import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.Queue;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Usage: Peer qpid|core PORT OUT BACK. Sends a text and a bytes message to the queue OUT, and
 * expects each to come back the same on BACK. It prints each difference, then "checked".
 */
public class Peer {
    static final Map<String, Object> PROPERTIES = Map.of(
        "aBool", true, "aByte", (byte) -8, "aShort", (short) 16, "anInt", 32, "aLong", 64L,
        "aFloat", 0.1f, "aDouble", 0.1, "aText", "h\u00e9llo");

    public static void main(String[] arguments) throws Exception {
        String address = "://127.0.0.1:" + arguments[1];
        ConnectionFactory factory = arguments[0].equals("qpid")
            ? new JmsConnectionFactory("amqp" + address)
            : new ActiveMQConnectionFactory("tcp" + address);
        try (Connection connection = factory.createConnection()) {
            connection.start();
            Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
            MessageProducer out = session.createProducer(session.createQueue(arguments[2]));
            MessageConsumer back = session.createConsumer(session.createQueue(arguments[3]));

            Message text = session.createTextMessage("h\u00e9llo \ud83d\udc2a");
            text.setJMSReplyTo(session.createQueue("replies"));
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(new byte[] {0, -1, 7});
            bytes.setJMSReplyTo(session.createTopic("news"));
            for (Message message : new Message[] {text, bytes}) {
                for (Map.Entry<String, Object> property : PROPERTIES.entrySet()) {
                    message.setObjectProperty(property.getKey(), property.getValue());
                }
                message.setJMSCorrelationID("order-7");
                message.setJMSType("order");
                out.send(message, DeliveryMode.PERSISTENT, 7, 3_600_000);
                if (message instanceof BytesMessage written) {
                    written.reset();
                }
                Map<String, Object> received = describe(back.receive(60_000));
                describe(message).forEach((name, sent) -> {
                    if (!Objects.equals(sent, received.get(name))) {
                        System.out.println(name + ": sent " + sent + ", received " + received.get(name));
                    }
                });
            }
        }
        System.out.println("checked");
        System.exit(0);
    }

    static Map<String, Object> describe(Message message) throws Exception {
        Map<String, Object> fields = new LinkedHashMap<>();
        fields.put("body", message instanceof TextMessage text
            ? "text " + text.getText()
            : "bytes " + Arrays.toString(((BytesMessage) message).getBody(byte[].class)));
        for (String name : PROPERTIES.keySet()) {
            fields.put(name, message.getObjectProperty(name));
        }
        // Artemis gives its own clients a new id for an AMQP message, and the old one as a property.
        String nativeId = message.getStringProperty("NATIVE_MESSAGE_ID");
        fields.put("id", nativeId != null ? nativeId : message.getJMSMessageID());
        fields.put("correlation", message.getJMSCorrelationID());
        fields.put("reply to", message.getJMSReplyTo() instanceof Topic topic
            ? "topic " + topic.getTopicName()
            : "queue " + ((Queue) message.getJMSReplyTo()).getQueueName());
        fields.put("type", message.getJMSType());
        fields.put("priority", message.getJMSPriority());
        fields.put("expiry", message.getJMSExpiration());
        fields.put("mode", message.getJMSDeliveryMode());
        fields.put("redelivered", message.getJMSRedelivered());
        return fields;
    }
}
