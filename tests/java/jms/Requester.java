import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Usage: Requester qpid|core PORT FRONT BACK. Answers the requests on the queue BACK. Sends requests
 * to FRONT, and expects the reply to each to be its own answer. It prints each difference, then "checked".
 */
public class Requester {
    public static void main(String[] arguments) throws Exception {
        String address = "://127.0.0.1:" + arguments[1];
        ConnectionFactory factory = arguments[0].equals("qpid")
            ? new JmsConnectionFactory("amqp" + address)
            : new ActiveMQConnectionFactory("tcp" + address);
        try (Connection connection = factory.createConnection()) {
            answer(connection.createSession(Session.AUTO_ACKNOWLEDGE), arguments[3]);
            connection.start();
            Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
            MessageProducer front = session.createProducer(session.createQueue(arguments[2]));
            List<Destination> addresses = List.of(session.createTemporaryQueue(),
                session.createTemporaryTopic(), session.createQueue(arguments[2] + ".reply"));
            for (Destination replyTo : addresses) {
                MessageConsumer replies = session.createConsumer(replyTo);
                for (String correlation : new String[] {"order-7", null}) {
                    Message request = session.createTextMessage("tea");
                    request.setJMSReplyTo(replyTo);
                    request.setJMSCorrelationID(correlation);
                    front.send(request);
                    Message reply = replies.receive(60_000);
                    String expected = (correlation != null ? correlation : request.getJMSMessageID()) + " TEA, by Java";
                    String received = reply.getJMSCorrelationID() + " " + reply.getBody(String.class);
                    if (!expected.equals(received)) {
                        System.out.println(replyTo + ": expected " + expected + ", received " + received);
                    }
                }
            }
        }
        System.out.println("checked");
        System.exit(0);
    }

    static void answer(Session session, String queue) throws JMSException {
        MessageProducer anywhere = session.createProducer(null);
        session.createConsumer(session.createQueue(queue)).setMessageListener(request -> {
            try {
                if (request.getJMSExpiration() == 0) {
                    System.out.println("the request never expires");
                }
                Message reply = session.createTextMessage(request.getBody(String.class).toUpperCase());
                reply.setJMSCorrelationID(request.getJMSCorrelationID());
                reply.setStringProperty("answeredBy", "Java");
                anywhere.send(request.getJMSReplyTo(), reply);
            } catch (JMSException failure) {
                System.out.println(failure);
            }
        });
    }
}
