import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.jose4j.jwk.JsonWebKeySet;
import org.jose4j.jwk.RsaJsonWebKey;
import org.jose4j.jwk.RsaJwkGenerator;
import org.jose4j.jws.JsonWebSignature;
import org.jose4j.jwt.JwtClaims;
import org.jose4j.jwt.NumericDate;
import org.jose4j.lang.JoseException;

/**
 * An OIDC provider on loopback. "/token" gives a short-lived, signed token to any client that has the
 * secret and asks for the scope below. The broker checks tokens with the key at "/keys".
 */
public class TokenServer {
    static final String SECRET = "s3cr:t+%";
    static final String SCOPE = "kafka events";
    static final int LIFETIME_SECONDS = 4;
    /** How many tokens each client has been given. */
    static final Map<String, Integer> issued = new ConcurrentHashMap<>();
    static RsaJsonWebKey key;

    static int start() throws Exception {
        key = RsaJwkGenerator.generateJwk(2048);
        key.setKeyId("only");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/keys", exchange -> answer(exchange, 200, new JsonWebKeySet(key).toJson()));
        server.createContext("/token", TokenServer::issue);
        server.start();
        return server.getAddress().getPort();
    }

    static void configure(Properties settings, int port) {
        String keys = "http://127.0.0.1:" + port + "/keys";
        System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", keys);
        String prefix = "listener.name.expiring.oauthbearer.";
        settings.put(prefix + "sasl.jaas.config", "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;");
        settings.put(prefix + "sasl.server.callback.handler.class",
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler");
        settings.put(prefix + "connections.max.reauth.ms", "2000");
        settings.put("sasl.oauthbearer.jwks.endpoint.url", keys);
        settings.put("sasl.oauthbearer.expected.audience", "kafka");
        settings.put("sasl.oauthbearer.clock.skew.seconds", "0");
    }

    static void issue(HttpExchange exchange) throws IOException {
        String basic = exchange.getRequestHeaders().getFirst("Authorization").substring("Basic ".length());
        String[] client = new String(Base64.getDecoder().decode(basic), StandardCharsets.UTF_8).split(":");
        List<String> form = List.of(decode(new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8)).split("&"));
        if (!decode(client[1]).equals(SECRET)) {
            answer(exchange, 401, "{\"error\": \"invalid_client\"}");
        } else if (!form.containsAll(List.of("grant_type=client_credentials", "scope=" + SCOPE))) {
            answer(exchange, 400, "{\"error\": \"invalid_scope\"}");
        } else {
            String name = decode(client[0]);
            issued.merge(name, 1, Integer::sum);
            answer(exchange, 200, "{\"access_token\": \"" + token(name) + "\", \"expires_in\": " + LIFETIME_SECONDS + "}");
        }
    }

    static String token(String client) throws IOException {
        JwtClaims claims = new JwtClaims();
        claims.setSubject(client);
        claims.setAudience("kafka");
        claims.setIssuedAtToNow();
        // The claim is in whole seconds, so it is rounded up.
        claims.setExpirationTime(NumericDate.fromSeconds(NumericDate.now().getValue() + LIFETIME_SECONDS + 1));
        JsonWebSignature signature = new JsonWebSignature();
        signature.setPayload(claims.toJson());
        signature.setKey(key.getPrivateKey());
        signature.setKeyIdHeaderValue(key.getKeyId());
        signature.setAlgorithmHeaderValue("RS256");
        try {
            return signature.getCompactSerialization();
        } catch (JoseException failure) {
            throw new IOException(failure);
        }
    }

    static String decode(String text) {
        return URLDecoder.decode(text, StandardCharsets.UTF_8);
    }

    static void answer(HttpExchange exchange, int status, String json) throws IOException {
        byte[] body = json.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }
}
