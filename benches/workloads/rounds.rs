//! Two sides in turns, for benchmarks whose rounds take seconds.

use std::fmt::Debug;

use camel_runtime::BoxError;

use crate::summary::medians;

const WARM_UP_ROUNDS: usize = 2;
const ROUNDS: usize = 7;

/// Each side gives a rate. It prints the medians of those, and of their ratio.
pub async fn compare(
    name: &str,
    mut route: impl AsyncFnMut() -> Result<f64, BoxError>,
    mut other: impl AsyncFnMut() -> Result<f64, BoxError>,
) -> Result<(), BoxError> {
    let mut rounds: Vec<(f64, f64)> = Vec::new();
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        rounds.push((route().await?, other().await?));
    }
    let [route, other, ratio] = medians(&rounds[WARM_UP_ROUNDS..]);
    println!("{name}: {route:.0} against {other:.0} a second, ratio {ratio:.2}");
    Ok(())
}

/// Which of a peer's settings gives the highest rate, in a round with each. It prints the rates.
pub async fn fastest<T: Copy + Debug>(
    settings: &[T],
    mut rate: impl AsyncFnMut(T) -> Result<f64, BoxError>,
) -> Result<T, BoxError> {
    let mut best = (0.0, settings[0]);
    for &setting in settings {
        let rate = rate(setting).await?;
        println!("a trial of {setting:?}: {rate:.0} a second");
        if rate > best.0 {
            best = (rate, setting);
        }
    }
    Ok(best.1)
}

/// The cases that the command line names, or all of them if it names none.
pub fn chosen<'a>(cases: &[&'a str]) -> Result<Vec<&'a str>, String> {
    let find = |name: String| {
        let found = cases.iter().copied().find(|case| *case == name);
        found.ok_or_else(|| format!("`{name}` is not one of the cases: {}", cases.join(", ")))
    };
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let named: Vec<&str> = arguments.map(find).collect::<Result<_, _>>()?;
    Ok(if named.is_empty() { cases.to_vec() } else { named })
}
