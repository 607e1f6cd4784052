//! The flow checks as a program meets them. What the compiler says is in `ui/checks/`.

mod at_start;
mod declared;
mod generated;
mod warned_routes;

use support::Logs;

/// The words of the mistakes that `start()` has logged.
fn mistakes(logs: &Logs) -> Vec<String> {
    let word = |rest: &str| rest.split('`').next().unwrap().to_owned();
    logs.text().split("mistake `").skip(1).map(word).collect()
}
