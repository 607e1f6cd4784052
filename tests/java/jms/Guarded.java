import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.server.impl.ActiveMQServerImpl;
import org.apache.activemq.artemis.core.server.impl.AddressInfo;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/**
 * Usage: Guarded FOLDER PORT. An Artemis like Broker, which gives up on a silent client after four
 * seconds. Each user is named after the one address that it may use. A client with no user may do
 * anything.
 */
public class Guarded implements ActiveMQSecurityManager {
    final Map<String, String> passwords = new ConcurrentHashMap<>();
    ActiveMQServer server;

    public static void main(String[] arguments) throws Exception {
        Configuration configuration = Broker.configuration(arguments, false)
            .setSecurityEnabled(true)
            .setAuthenticationCacheSize(0)
            .setAuthorizationCacheSize(0)
            .clearAcceptorConfigurations()
            .addAcceptorConfiguration("loopback", "tcp://127.0.0.1:" + arguments[1] + "?amqpIdleTimeout=4000")
            .addAddressSetting("full.#", new AddressSettings()
                .setMaxSizeMessages(2)
                .setAddressFullMessagePolicy(AddressFullMessagePolicy.FAIL));
        Guarded guarded = new Guarded();
        guarded.server = new ActiveMQServerImpl(configuration, guarded);
        guarded.server.start();
        System.out.println(guarded.server.isActive() ? "ready" : "failed");

        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line = commands.readLine(); line != null; line = commands.readLine()) {
            String[] words = line.split(" ");
            System.out.println(guarded.answer(words[0], words[1]));
        }
        Runtime.getRuntime().halt(0);
    }

    long answer(String command, String name) throws Exception {
        Queue queue = server.locateQueue(name);
        switch (command) {
            case "provide" -> {
                if (queue == null) {
                    server.createQueue(QueueConfiguration.of(name)
                        .setRoutingType(RoutingType.ANYCAST)
                        .setAutoCreateAddress(true));
                }
            }
            case "grant" -> permit(name, true, false);
            case "topic" -> {
                server.addAddressInfo(new AddressInfo(SimpleString.of(name), RoutingType.MULTICAST));
                permit(name, true, true);
            }
            case "revoke" -> {
                permit(name, false, false);
                cutOff(name);
            }
            case "rotate" -> {
                passwords.put(name, "rotated");
                cutOff(name);
            }
            case "unbind" -> server.destroyQueue(queue.getName(), null, false, true, false);
            case "exists" -> {
                return queue == null ? 0 : 1;
            }
            default -> {
                return queue == null ? 0 : Broker.answer(command, queue, server);
            }
        }
        return 0;
    }

    void permit(String user, boolean mayUse, boolean maySubscribe) {
        passwords.put(user, "secret");
        boolean no = false;
        // Send, consume, create and delete a durable queue, and create and delete any other.
        Role role = new Role(user, mayUse, mayUse, maySubscribe, no, maySubscribe, maySubscribe, no, no, no, no, no, no);
        server.getSecurityRepository().addMatch(user, Set.of(role));
    }

    void cutOff(String user) throws Exception {
        server.getActiveMQServerControl().closeConnectionsForUser(user);
    }

    @Override
    public boolean validateUser(String user, String password) {
        return user == null || password != null && password.equals(passwords.get(user));
    }

    @Override
    public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType check) {
        return user == null || roles.stream().anyMatch(role -> role.getName().equals(user) && check.hasRole(role));
    }
}
