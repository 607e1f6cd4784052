package peer;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.apache.camel.spi.IdempotentRepository;
import org.apache.camel.support.processor.idempotent.MemoryIdempotentRepository;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;

/** Usage: Peer WORKLOAD PAYLOADS. It prints the same lines as `benches/side.rs`. */
public class Peer {
    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "keys" -> holdAMillionKeys();
            case "start" -> {
                Workload workload = new Workload();
                workload.name = "start";
                workload.start();
                System.out.println("@kib " + peakMemory());
            }
            default -> {
                Options options = new OptionsBuilder().include("Workload.send").param("name", arguments[0])
                    .param("payloadsFile", arguments[1]).forks(1).shouldFailOnError(true)
                    .jvmArgsAppend("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages")
                    .warmupIterations(6).warmupTime(TimeValue.seconds(1))
                    .measurementIterations(3).measurementTime(TimeValue.seconds(1))
                    .mode(Mode.AverageTime).timeUnit(TimeUnit.NANOSECONDS)
                    .operationsPerInvocation(Workload.batchSize(arguments[0])).build();
                System.out.println("@ns " + new Runner(options).runSingle().getPrimaryResult().getScore());
            }
        }
        System.exit(0);
    }

    /** In KiB. */
    static String peakMemory() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(line -> line.startsWith("VmHWM")).findFirst().orElseThrow().split("\\s+")[1];
    }

    static long liveHeap() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    static void holdAMillionKeys() {
        long before = liveHeap();
        IdempotentRepository keys = MemoryIdempotentRepository.memoryIdempotentRepository(new java.util.concurrent.ConcurrentHashMap<>());
        for (int number = 0; number < 1_000_000; number++) {
            keys.add(String.format("%036d", number));
        }
        System.out.println("@kib " + (liveHeap() - before) / 1024);
        java.lang.ref.Reference.reachabilityFence(keys);
    }
}
