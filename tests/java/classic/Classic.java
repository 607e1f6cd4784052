import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.Principal;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.activemq.broker.Broker;
import org.apache.activemq.broker.BrokerFilter;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.TransportConnection;
import org.apache.activemq.broker.region.AbstractRegion;
import org.apache.activemq.broker.region.Destination;
import org.apache.activemq.broker.region.RegionBroker;
import org.apache.activemq.broker.region.TopicRegion;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.jaas.GroupPrincipal;
import org.apache.activemq.security.AuthorizationMap;
import org.apache.activemq.security.AuthorizationPlugin;
import org.apache.activemq.security.SimpleAuthenticationPlugin;

/**
 * Usage: Classic FOLDER PORT HAS_SCHEDULER. An ActiveMQ Classic on loopback, with a store, which
 * gives up on a silent client after four seconds. Each user is named after the one queue or topic
 * that it may use. A client with no user may do anything. It answers commands on standard input,
 * and dies when that closes.
 */
public class Classic implements AuthorizationMap {
    final Map<String, String> passwords = new ConcurrentHashMap<>();
    final Map<String, Set<Principal>> groups = new ConcurrentHashMap<>();
    final Map<String, String> usersOfClients = new ConcurrentHashMap<>();
    final Set<ActiveMQDestination> granted = ConcurrentHashMap.newKeySet();
    final BrokerService service = new BrokerService();

    public static void main(String[] arguments) throws Exception {
        Classic classic = new Classic();
        classic.start(arguments[0], arguments[1], Boolean.parseBoolean(arguments[2]));
        System.out.println("ready");

        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line = commands.readLine(); line != null; line = commands.readLine()) {
            String[] words = line.split(" ");
            System.out.println(classic.answer(words[0], words[1]));
        }
        Runtime.getRuntime().halt(0);
    }

    void start(String folder, String port, boolean hasScheduler) throws Exception {
        SimpleAuthenticationPlugin users = new SimpleAuthenticationPlugin();
        users.setUserPasswords(passwords);
        users.setUserGroups(groups);
        users.setAnonymousAccessAllowed(true);
        service.setPlugins(new BrokerPlugin[] {users, new AuthorizationPlugin(this), this::notingUsers});
        service.setDataDirectory(folder);
        service.setSchedulerSupport(hasScheduler);
        service.setUseJmx(false);
        service.setUseShutdownHook(false);
        service.addConnector("amqp://127.0.0.1:" + port + "?wireFormat.idleTimeout=4000");
        service.start();
    }

    long answer(String command, String name) throws Exception {
        ActiveMQQueue queue = new ActiveMQQueue(name);
        RegionBroker regions = (RegionBroker) service.getRegionBroker();
        Destination found = regions.getDestinations(queue).stream().findAny().orElse(null);
        switch (command) {
            case "create" -> {}
            case "provide" -> service.getDestination(queue);
            case "delete" -> service.getBroker().removeDestination(service.getAdminConnectionContext(), queue, 1000);
            case "grant" -> permit(queue);
            case "topic" -> permit(service.getDestination(new ActiveMQTopic(name)).getActiveMQDestination());
            case "revoke" -> {
                granted.remove(queue);
                cutOff(name);
            }
            case "rotate" -> {
                passwords.put(name, "rotated");
                cutOff(name);
            }
            case "exists" -> {
                return found == null ? 0 : 1;
            }
            case "count" -> {
                return found == null ? 0 : found.getDestinationStatistics().getMessages().getCount();
            }
            // A consumer outlasts its queue.
            case "consumers" -> {
                return ((AbstractRegion) regions.getQueueRegion())
                    .getSubscriptions().values().stream().filter(consumer -> consumer.matches(queue)).count();
            }
            case "subscriptions" -> {
                return ((TopicRegion) regions.getTopicRegion()).getDurableSubscriptions().values().stream()
                    .filter(subscription -> subscription.matches(new ActiveMQTopic(name))).count();
            }
            default -> throw new IllegalArgumentException(command);
        }
        return 0;
    }

    void permit(ActiveMQDestination destination) {
        String user = destination.getPhysicalName();
        passwords.put(user, "secret");
        groups.put(user, Set.of(new GroupPrincipal(user), new GroupPrincipal("users")));
        granted.add(destination);
    }

    void cutOff(String user) throws Exception {
        for (TransportConnection connection : service.getTransportConnectors().get(0).getConnections()) {
            String client = connection.getConnectionId();
            if (client != null && user.equals(usersOfClients.get(client))) {
                connection.stopAsync();
            }
        }
    }

    Broker notingUsers(Broker next) {
        return new BrokerFilter(next) {
            @Override
            public void addConnection(ConnectionContext context, ConnectionInfo client) throws Exception {
                usersOfClients.put(client.getClientId(), String.valueOf(client.getUserName()));
                super.addConnection(context, client);
            }
        };
    }

    static Set<Principal> anonymousAnd(boolean isAllowed, String group) {
        Set<Principal> allowed = new HashSet<>(Set.of(new GroupPrincipal("anonymous")));
        if (isAllowed) {
            allowed.add(new GroupPrincipal(group));
        }
        return allowed;
    }

    static boolean isAdvisory(ActiveMQDestination destination) {
        return destination.isTopic() && destination.getPhysicalName().startsWith("ActiveMQ.Advisory.");
    }

    public Set<?> getAdminACLs(ActiveMQDestination destination) {
        return anonymousAnd(isAdvisory(destination), "users");
    }

    public Set<?> getReadACLs(ActiveMQDestination destination) {
        return anonymousAnd(granted.contains(destination), destination.getPhysicalName());
    }

    public Set<?> getWriteACLs(ActiveMQDestination destination) {
        return getReadACLs(destination);
    }

    public Set<?> getTempDestinationAdminACLs() {
        return anonymousAnd(false, null);
    }

    public Set<?> getTempDestinationReadACLs() {
        return getTempDestinationAdminACLs();
    }

    public Set<?> getTempDestinationWriteACLs() {
        return getTempDestinationAdminACLs();
    }
}
