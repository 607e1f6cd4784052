package peer;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.List;
import org.apache.camel.CamelContext;
import org.apache.camel.Exchange;
import org.apache.camel.Message;
import org.apache.camel.Processor;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.impl.DefaultCamelContext;
import org.apache.camel.model.ChoiceDefinition;
import org.apache.camel.model.ClaimCheckOperation;
import org.apache.camel.model.ProcessorDefinition;
import org.apache.camel.model.RouteDefinition;
import org.apache.camel.spi.IdempotentRepository;

/** The workloads. They use lambdas where those are faster than Simple, and have no error handler. */
class Routes extends RouteBuilder {
    static final String SEDA = "seda:in?size=1000&blockWhenFull=true&concurrentConsumers=10&waitForTaskToComplete=Never";
    static final ObjectMapper JSON = new ObjectMapper();

    final String workload;
    final IdempotentRepository keys;
    final Processor counter;

    Routes(String workload, IdempotentRepository keys, Processor counter) {
        this.workload = workload;
        this.keys = keys;
        this.counter = counter;
    }

    /** With what costs time turned off. */
    static CamelContext context() {
        CamelContext context = new DefaultCamelContext();
        context.disableJMX();
        context.setStreamCaching(false);
        context.setMessageHistory(false);
        context.setUseBreadcrumb(false);
        return context;
    }

    @Override
    public void configure() {
        errorHandler(noErrorHandler());
        RouteDefinition route = from(workload.equals("seda") ? SEDA : "direct:in");
        switch (workload) {
            case "dedupe" -> route.idempotentConsumer(header("id"), keys).eager(true).setHeader("new", constant(true));
            case "claim" -> checkInAndOut(route, "id");
            case "choice" -> {
                ChoiceDefinition choice = route.choice();
                for (String tier : List.of("gold", "silver", "bronze")) {
                    choice.when(exchange -> tier.equals(exchange.getIn().getHeader("tier"))).process(greeting(tier));
                }
                choice.otherwise().process(greeting("other"));
            }
            case "webhook", "webhook-tree" -> {
                Processor reader = workload.equals("webhook") ? Routes::readEnvelope : Routes::readTree;
                ProcessorDefinition<?> block = route.process(reader).idempotentConsumer(header("delivery"), keys).eager(true);
                checkInAndOut(block, "delivery");
                block.setHeader("new", constant(true));
            }
            case "seda" -> route.process(counter);
            default -> {
                for (int number = 0; number < 10; number++) {
                    route.setHeader("h" + number, constant("v" + number));
                }
            }
        }
    }

    void checkInAndOut(ProcessorDefinition<?> block, String header) {
        block.claimCheck(ClaimCheckOperation.Set, "${header." + header + "}");
        block.setBody(constant("working"));
        block.claimCheck(ClaimCheckOperation.GetAndRemove, "${header." + header + "}", "body,header:foo*");
    }

    static Processor greeting(String tier) {
        return exchange -> {
            Message message = exchange.getIn();
            message.setBody(tier + " " + message.getHeader("id") + " from " + message.getHeader("source"));
        };
    }

    /** It builds nothing of the payload. */
    static void readEnvelope(Exchange exchange) throws Exception {
        try (JsonParser parser = JSON.createParser((String) exchange.getIn().getBody())) {
            parser.nextToken();
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                parser.nextToken();
                if (name.equals("delivery") || name.equals("event")) {
                    exchange.getIn().setHeader(name, parser.getText());
                }
                parser.skipChildren();
            }
        }
    }

    /** What its JSON path language does for each field, done once. */
    static void readTree(Exchange exchange) throws Exception {
        JsonNode tree = JSON.readTree((String) exchange.getIn().getBody());
        exchange.getIn().setHeader("delivery", tree.get("delivery").asText());
        exchange.getIn().setHeader("event", tree.get("event").asText());
    }
}
