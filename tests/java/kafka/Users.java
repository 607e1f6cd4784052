import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.NameCallback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.plain.PlainAuthenticateCallback;

/** The passwords and rights of the broker's users. A password is "secret-0" until it is rotated. */
public class Users implements AuthenticateCallbackHandler {
    static final Map<String, Integer> generations = new ConcurrentHashMap<>();

    static void configure(Properties settings) {
        settings.put("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer");
        settings.put("super.users", "User:ANONYMOUS;User:app");
        settings.put("listener.name.guarded.sasl.enabled.mechanisms", "PLAIN");
        settings.put("listener.name.expiring.sasl.enabled.mechanisms", "PLAIN,OAUTHBEARER");
        settings.put("listener.name.expiring.plain.connections.max.reauth.ms", "2000");
        for (String listener : List.of("guarded", "expiring")) {
            String prefix = "listener.name." + listener + ".plain.sasl.";
            settings.put(prefix + "jaas.config", "org.apache.kafka.common.security.plain.PlainLoginModule required;");
            settings.put(prefix + "server.callback.handler.class", "Users");
        }
    }

    /** Carries out a command such as "grant-read-topic" or "revoke-read-group", and waits until it applies. */
    static void changeRight(Admin admin, String command, String name) throws Exception {
        String[] words = command.toUpperCase(Locale.ROOT).split("-");
        AclBinding right = new AclBinding(
            new ResourcePattern(ResourceType.valueOf(words[2]), name, PatternType.LITERAL),
            new AccessControlEntry("User:" + name, "*", AclOperation.valueOf(words[1]), AclPermissionType.ALLOW));
        boolean isGranted = words[0].equals("GRANT");
        (isGranted ? admin.createAcls(List.of(right)).all() : admin.deleteAcls(List.of(right.toFilter())).all()).get();
        while (admin.describeAcls(right.toFilter()).values().get().isEmpty() == isGranted) {
            Thread.sleep(10);
        }
    }

    @Override
    public void handle(Callback[] callbacks) {
        String user = ((NameCallback) callbacks[0]).getDefaultName();
        PlainAuthenticateCallback check = (PlainAuthenticateCallback) callbacks[1];
        check.authenticated(new String(check.password()).equals("secret-" + generations.getOrDefault(user, 0)));
    }

    @Override
    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

    @Override
    public void close() {}
}
