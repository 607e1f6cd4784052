//! How each Rust side of `scripts/bench` makes its input, and what it prints. The peer includes this
//! file, so it knows nothing of our types.

use std::collections::BTreeMap;
use std::time::Duration;

/// Each id comes twice, and the tiers take turns.
pub fn text_headers(number: usize) -> [(&'static str, String); 8] {
    [
        ("id", &*format!("order-{}", number / 2)),
        ("tier", ["gold", "silver", "bronze", "none"][number % 4]),
        ("foo", "first"),
        ("fooBar", "second"),
        ("media-type", "application/json"),
        ("source", "shop"),
        ("region", "eu-west"),
        ("trace", "4bf92f3577b34da6a3ce929d0e0e4736"),
    ]
    .map(|(name, value)| (name, value.to_owned()))
}

/// A webhook, if there are payloads.
pub fn envelope(number: usize, payloads: &[&str]) -> Option<String> {
    let payload = payloads.get((number / 2).checked_rem(payloads.len())?)?;
    Some(format!(r#"{{"delivery":"order-{}","event":"push","payload":{payload}}}"#, number / 2))
}

pub fn runtime(workload: &str) -> std::io::Result<tokio::runtime::Runtime> {
    use tokio::runtime::Builder;
    if workload == "seda" { Builder::new_multi_thread() } else { Builder::new_current_thread() }
        .enable_all()
        .build()
}

/// A line of `/proc/self/status`, in KiB.
pub fn memory(name: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok())
        .unwrap_or(0)
}

pub fn print_result<'a>(body: &str, headers: impl Iterator<Item = (&'a str, String)>) {
    let sorted: BTreeMap<_, _> = headers.filter(|(name, _)| !name.starts_with("Camel")).collect();
    let headers: Vec<String> =
        sorted.iter().map(|(name, value)| format!("{name}={value}")).collect();
    println!("@result {} {body:.40} {}", body.encode_utf16().count(), headers.join(","));
}

pub struct Plan {
    /// How many results are printed.
    pub checked: usize,
    batch: usize,
    batches: usize,
    singles: usize,
}

impl Plan {
    pub fn of(workload: &str) -> Self {
        let (checked, batch, batches, singles) = match workload {
            "start" => (1, 0, 0, 0),
            "seda" => (8, 10_000, 30, 20_000),
            "webhook" | "webhook-tree" => (8, 256, 60, 10_000),
            _ => (8, 256, 800, 50_000),
        };
        Self { checked, batch, batches, singles }
    }

    /// The size of each, and whether it is timed for its latency.
    pub fn batches(&self) -> impl Iterator<Item = (usize, bool)> + use<> {
        std::iter::repeat_n((self.batch, false), self.batches)
            .chain(std::iter::repeat_n((1, true), self.singles))
    }

    /// The first fifth of the batches is a warm-up. It is a mean, as JMH's is.
    pub fn print(&self, [batches, mut singles]: [Vec<Duration>; 2]) {
        let measured = &batches[batches.len() / 5..];
        singles.sort_unstable();
        if let Some(slow) = singles.get(singles.len() * 999 / 1000) {
            let total: Duration = measured.iter().sum();
            println!(
                "@ns {}\n@p999 {}",
                total.as_nanos() / (measured.len() * self.batch) as u128,
                slow.as_nanos()
            );
        }
        println!("@kib {}", memory("VmHWM"));
    }
}
