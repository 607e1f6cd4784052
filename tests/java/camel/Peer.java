import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.camel.Exchange;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.impl.DefaultCamelContext;
import org.apache.camel.util.json.JsonObject;
import org.apache.camel.util.json.Jsoner;
import org.apache.camel.xml.in.ModelParser;

/** Camel's side of the differential tests. It answers each line of JSON as tests/system/camel/subject does. */
public class Peer {
    private final DefaultCamelContext context = new DefaultCamelContext();
    private final ProducerTemplate producer;

    Peer() {
        context.getPropertiesComponent().addInitialProperty("region", "north");
        context.start();
        producer = context.createProducerTemplate();
    }

    public static void main(String[] arguments) throws Exception {
        var peer = new Peer();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            out.println(Jsoner.serialize(peer.run((JsonObject) Jsoner.deserialize(line))));
        }
        out.flush();
        System.exit(0);
    }

    /** The events of each input and then of stopping, or why the routes were refused. */
    private Object run(JsonObject job) throws Exception {
        String xml = job.getString("routes");
        var probes = new Probes(context.getRegistry(), xml);
        var routes = new ModelParser(new StringReader(xml)).parseRoutesDefinition().orElseThrow().getRoutes();
        try {
            context.addRouteDefinitions(routes);
        } catch (Exception refusal) {
            context.removeRouteDefinitions(routes);
            return refusal.toString();
        }
        var outcomes = new ArrayList<List<String>>();
        for (Map<String, String> input : job.<List<Map<String, String>>>getCollection("inputs")) {
            Exchange exchange = producer.send("direct:in", sent -> Values.fill(sent.getMessage(), input));
            var events = probes.drain();
            events.add(exchange.isFailed() ? "failed " + Probes.kind(exchange.getException()) : "ok");
            outcomes.add(events);
        }
        context.removeRouteDefinitions(routes);
        outcomes.add(probes.drain().stream().sorted().toList());
        return outcomes;
    }
}
