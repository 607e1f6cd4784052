//! Did-you-mean.

/// The candidate that `word` is most likely a typo of, ignoring case and underscores.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const MAX_WORD_LENGTH: usize = 64;
    let word = normalized(word);
    let allowed = (word.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|_| !word.is_empty() && word.len() <= MAX_WORD_LENGTH)
        .map(|candidate| (strsim::osa_distance(&word, &normalized(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// `word` in lower case and without underscores, so that `routeId` and `route_id` are equal.
pub(crate) fn normalized(word: &str) -> String {
    word.to_lowercase().replace('_', "")
}

/// The second half of an "unknown .." error: it suggests the nearest candidate, or else lists them
/// all.
pub(crate) fn advice<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str> + Clone,
) -> String {
    match nearest(word, candidates.clone()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("expected {}", one_of(candidates)),
    }
}

/// Lists `words` for a message, as in "`a`, `b` or `c`".
pub(crate) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut words: Vec<String> = words.into_iter().map(|word| format!("`{word}`")).collect();
    match words.pop() {
        None => "none".to_owned(),
        Some(last) if words.is_empty() => last,
        Some(last) => format!("{} or {last}", words.join(", ")),
    }
}
