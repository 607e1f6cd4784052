//! What the subject holds, and the rule by which that is flat.

use std::fmt;
use std::str::FromStr;

use camel_runtime::BoxError;

/// With how much each may grow.
const GAUGES: [(&str, usize); 4] =
    [("resident KiB", 1024), ("tasks", 2), ("threads", 2), ("descriptors", 2)];

#[derive(Clone, Copy)]
pub struct Usage([usize; GAUGES.len()]);

impl Usage {
    pub const HEADING: &str = "resident KiB        tasks      threads  descriptors";

    pub fn of_this_process() -> Result<Self, BoxError> {
        let status = std::fs::read_to_string("/proc/self/status")?;
        let field = |name| {
            let rest = status.lines().find_map(|line| line.strip_prefix(name));
            rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok()).ok_or(name)
        };
        Ok(Self([
            // Without the pages of the program's file, which the system loads and drops at will.
            field("RssAnon:")?,
            tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            field("Threads:")?,
            std::fs::read_dir("/proc/self/fd")?.count(),
        ]))
    }

    /// Of each gauge by itself.
    pub fn median(samples: &[Self]) -> Self {
        Self(std::array::from_fn(|gauge| {
            let mut values: Vec<usize> = samples.iter().map(|sample| sample.0[gauge]).collect();
            values.sort_unstable();
            values[values.len() / 2]
        }))
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|value| format!("{value:12}")).join(" "))
    }
}

impl FromStr for Usage {
    type Err = BoxError;

    fn from_str(line: &str) -> Result<Self, BoxError> {
        let values: Vec<usize> = line.split_whitespace().flat_map(str::parse).collect();
        Ok(Self(values.try_into().map_err(|_| line)?))
    }
}

/// Prints how each gauge has moved, and says whether all are flat. The first fifth of the minutes is
/// warm-up; of the rest, the last third is compared with the first.
pub fn report(minutes: &[Usage]) -> bool {
    let warm = &minutes[minutes.len().div_ceil(5)..];
    let third = warm.len().div_ceil(3);
    let (early, late) = (Usage::median(&warm[..third]), Usage::median(&warm[warm.len() - third..]));
    let mut are_flat = true;
    for (((name, allowance), early), late) in GAUGES.into_iter().zip(early.0).zip(late.0) {
        let is_flat = late <= early + allowance;
        let verdict = if is_flat { "flat" } else { "GROWING" };
        println!("{name}: from {early} to {late}, and may gain {allowance}: {verdict}");
        are_flat &= is_flat;
    }
    are_flat
}
