/// Whether `scripts/test full` is running.
pub fn is_full_size() -> bool {
    std::env::var("TEST_SIZE").as_deref() == Ok("full")
}

/// How many messages, and how many kills.
pub fn crash_test_size() -> (usize, usize) {
    if is_full_size() { (50_000, 20) } else { (5_000, 5) }
}

/// The ids, and how many are distinct: seven in ten. Half of the copies come straight after their
/// original, as concurrent duplicates.
pub fn ids_with_duplicates(count: usize) -> (Vec<usize>, usize) {
    let (distinct, mut random) = (count * 7 / 10, fastrand::Rng::with_seed(2026));
    let mut placed: Vec<(usize, usize)> = (0..distinct).map(|id| (id, id)).collect();
    for _ in distinct..count {
        let id = random.usize(..distinct);
        placed.push((if random.bool() { id } else { random.usize(id..distinct) }, id));
    }
    placed.sort_unstable();
    (placed.into_iter().map(|(_, id)| id).collect(), distinct)
}
