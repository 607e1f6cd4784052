use std::fmt;
use std::str::FromStr;

use super::header_list::HeaderList;
use super::header_name::{HeaderName, NameRef};
use super::header_summary::Summary;
use super::{Text, Value};
use crate::CamelError;

/// The headers of a message, in the order in which they were added.
///
/// Names ignore ASCII case and keep their first spelling. A name may repeat.
#[derive(Clone)]
pub struct Headers {
    entries: HeaderList,
    summary: Summary,
}

impl Default for Headers {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl Headers {
    /// No headers.
    #[must_use]
    pub const fn new() -> Self {
        Self { entries: HeaderList::EMPTY, summary: Summary::EMPTY }
    }

    /// A clone for which nothing is copied, unless one of the two is then changed.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[inline]
    #[must_use]
    pub(crate) fn share(&mut self) -> Self {
        Self { entries: self.entries.share(), summary: self.summary }
    }

    /// The value of a header; the last, if the name repeats.
    #[must_use]
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.find(name.into())
    }

    #[inline(always)]
    pub(crate) fn find(&self, name: NameRef<'_>) -> Option<&Value> {
        let (held, value) = self.up_to_last_alike(name).last()?;
        if held.is(name) { Some(value) } else { self.find_among_alike(name) }
    }

    #[cold]
    fn find_among_alike(&self, name: NameRef<'_>) -> Option<&Value> {
        self.position(name).map(|index| &self.entries[index].1)
    }

    /// Every value of a header, in order.
    pub fn get_all(&self, name: &str) -> impl Iterator<Item = &Value> {
        let name = NameRef::from(name);
        self.entries.iter().filter(move |(held, _)| held.is(name)).map(|(_, value)| value)
    }

    /// Reads a header as a `T`, whether it came as text or as a number.
    ///
    /// # Errors
    /// [`CamelError::InvalidMessage`] if the header is missing or does not parse.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self, name: &str) -> Result<T, CamelError> {
        let invalid = |problem: String| {
            CamelError::InvalidMessage(format!("the header `{name}` {problem}").into())
        };
        let value = self
            .get(name)
            .filter(|value| !value.is_null())
            .ok_or_else(|| invalid("is missing".into()))?;
        value.displayed().parse().map_err(|error| {
            invalid(format!("cannot be read as {}: {error}", std::any::type_name::<T>()))
        })
    }

    /// Sets a header, replacing every value of that name. Returns the last old value.
    #[inline]
    pub fn insert(&mut self, name: impl Into<Text>, value: impl Into<Value>) -> Option<Value> {
        let name = HeaderName::new(name.into());
        let value = value.into();
        if let Some(held) = self.only_value(name.as_name_ref()) {
            return Some(std::mem::replace(held, value));
        }
        self.entries.push_with(|| (name, value));
        None
    }

    /// Adds a secret value, which can only be read by its name: no sink sends it, no store keeps
    /// it, and no log shows it. Setting the header makes it an ordinary one.
    pub fn append_secret(&mut self, name: impl Into<Text>, value: impl Into<Value>) {
        let secrets = self.summary.secrets();
        self.entries.to_mut().insert(secrets, (HeaderName::new(name.into()), value.into()));
        self.summary = Summary::with_repeats(secrets + 1);
    }

    /// Notes that a header came with a body or a request, so that a sink can leave it out once it no
    /// longer applies. Setting the header makes it the route's own.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn mark_received(&mut self, name: &str) {
        let name = NameRef::from(name);
        for (held, _) in self.entries.to_mut().iter_mut().filter(|(held, _)| held.is(name)) {
            held.set_received(true);
            self.summary.allow_repeats();
        }
    }

    /// The headers that are marked as received, and are not secret.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn received(&self) -> impl Iterator<Item = (&str, &Value)> {
        let marked = self.ordinary().iter().filter(|(name, _)| name.is_received());
        marked.map(|(name, value)| (name.text.as_str(), value))
    }

    #[inline]
    pub(crate) fn remove_secrets(&mut self) {
        let secrets = self.summary.secrets();
        if secrets > 0 {
            self.entries.to_mut().drain(..secrets);
            self.summary = Summary::with_repeats(0);
        }
    }

    #[inline]
    fn ordinary(&self) -> &[(HeaderName, Value)] {
        self.entries.get(self.summary.secrets()..).unwrap_or_default()
    }

    fn retain_entries(&mut self, mut keep: impl FnMut(&HeaderName, &Value) -> bool) {
        let summary = &mut self.summary;
        let mut secrets_left = summary.secrets();
        self.entries.to_mut().retain(|(name, value)| {
            let is_kept = keep(name, value);
            if secrets_left > 0 {
                secrets_left -= 1;
                *summary = Summary::with_repeats(summary.secrets() - usize::from(!is_kept));
            }
            is_kept
        });
    }

    /// Adds a value, keeping those that the name already has.
    pub fn append(&mut self, name: impl Into<Text>, value: impl Into<Value>) {
        let mut name = HeaderName::new(name.into());
        let value = value.into();
        if !self.summary.add(name.as_name_ref())
            && let Some(index) = self.position(name.as_name_ref())
        {
            name = self.entries[index].0.clone();
            self.summary.allow_repeats();
        }
        self.entries.push_with(|| (name, value));
    }

    /// Removes every value of a header. Returns the last old value.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let name = NameRef::from(name);
        let index = self.position(name)?;
        if !self.summary.may_repeat() {
            return Some(self.entries.to_mut().remove(index).1);
        }
        let last = std::mem::take(&mut self.entries.to_mut()[index].1);
        self.retain_entries(|held, _| !held.is(name));
        Some(last)
    }

    /// Keeps only the headers for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Value) -> bool) {
        self.retain_entries(|name, value| keep(&name.text, value));
    }

    /// How many values there are, counting each of a repeated name.
    #[must_use]
    pub fn len(&self) -> usize {
        self.ordinary().len()
    }

    /// Whether there are no headers.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.ordinary().is_empty()
    }

    /// Every name and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.ordinary().iter().map(|(name, value)| (name.text.as_str(), value))
    }

    /// [`insert`](Self::insert), cloning the name only if it is new.
    #[inline(always)]
    pub(crate) fn set(&mut self, name: &HeaderName, value: Value) {
        match self.only_value(name.as_name_ref()) {
            Some(held) => *held = value,
            None => self.entries.push_with(|| (name.clone(), value)),
        }
    }

    /// [`set`](Self::set), for a value that is only lent.
    pub(crate) fn set_cloned(&mut self, name: &HeaderName, value: &Value) {
        match (self.only_value(name.as_name_ref()), value) {
            (Some(held), _) => *held = value.clone(),
            // Text is the usual kind, and this way is cloned straight into its place.
            (None, Value::Text(text)) => {
                self.entries.push_with(|| (name.clone(), Value::Text(text.clone())));
            }
            (None, _) => self.entries.push_with(|| (name.clone(), value.clone())),
        }
    }

    /// Readies a name for writing. It removes all but the last value of the name, and returns that.
    #[inline(always)]
    fn only_value(&mut self, name: NameRef<'_>) -> Option<&mut Value> {
        if self.summary.add(name) { None } else { self.search_only_value(name) }
    }

    #[inline(never)]
    fn search_only_value(&mut self, name: NameRef<'_>) -> Option<&mut Value> {
        let index = self.position(name)?;
        let index = if self.summary.may_repeat() { self.remove_before(index, name) } else { index };
        Some(&mut self.entries.to_mut()[index].1)
    }

    #[cold]
    fn remove_before(&mut self, index: usize, name: NameRef<'_>) -> usize {
        let mut index = index;
        let entries = self.entries.to_mut();
        entries[index].0.set_received(false);
        let secrets = self.summary.secrets();
        if index < secrets {
            entries[index..].rotate_left(1);
            self.summary = Summary::with_repeats(secrets - 1);
            index = entries.len() - 1;
        }
        let before = self.entries.len();
        let mut seen = 0;
        self.retain_entries(|held, _| {
            seen += 1;
            seen > index || !held.is(name)
        });
        index - (before - self.entries.len())
    }

    /// Keeps only the headers that `other` has too, with the same value.
    pub(crate) fn keep_shared_with(&mut self, other: &Self) {
        if self.is_plain_share_of(other) {
            return;
        }
        // The fast path: the parts of a split message usually have the same headers in the same
        // order.
        let is_same = |(ours, theirs): (&(HeaderName, Value), &(HeaderName, Value))| {
            ours.0.text == theirs.0.text && ours.1 == theirs.1
        };
        if self.len() <= other.len()
            && self.summary.secrets() == 0
            && !other.summary.may_repeat()
            && self.entries.iter().zip(other.entries.iter()).all(is_same)
        {
            return;
        }
        self.retain_entries(|name, value| other.find(name.as_name_ref()) == Some(value));
    }

    /// Copies the chosen headers from `other`. The values of each name replace those that it has
    /// here.
    #[inline]
    pub(crate) fn overlay(&mut self, other: &Self, chosen: impl Fn(&str) -> bool) {
        if !self.is_plain_share_of(other) {
            self.overlay_each(other, chosen);
        }
    }

    /// Whether both have the same entries in memory, with one value for each name.
    #[inline]
    fn is_plain_share_of(&self, other: &Self) -> bool {
        self.entries.is_shared_with(&other.entries) && !self.summary.may_repeat()
    }

    fn overlay_each(&mut self, other: &Self, chosen: impl Fn(&str) -> bool) {
        for (index, (name, value)) in other.ordinary().iter().enumerate() {
            if !chosen(&name.text) {
                continue;
            }
            if !self.summary.may_repeat()
                && !other.summary.may_repeat()
                && let Some((held, slot)) = self.entries.to_mut().get_mut(index)
                && held.is(name.as_name_ref())
            {
                // The fast path: restored headers are usually still where they were stored from.
                *slot = value.clone();
            } else if other.summary.may_repeat()
                && other.ordinary()[..index]
                    .iter()
                    .any(|(earlier, _)| earlier.is(name.as_name_ref()))
            {
                self.append(name.text.clone(), value);
            } else {
                self.set_cloned(name, value);
                if other.summary.may_repeat() && name.is_received() {
                    self.mark_received(&name.text);
                }
            }
        }
    }

    /// Builds headers without checking each entry for a repeated name.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn from_entries(entries: Vec<(Text, Value)>) -> Self {
        let entries = entries.into_iter().map(|(name, value)| (HeaderName::new(name), value));
        Self { entries: HeaderList::Own(entries.collect()), summary: Summary::with_repeats(0) }
    }

    #[inline]
    fn position(&self, name: NameRef<'_>) -> Option<usize> {
        self.up_to_last_alike(name).iter().rposition(|(held, _)| held.is(name))
    }

    /// The loop has no call in it, so it takes a few instructions for each entry.
    #[inline(always)]
    fn up_to_last_alike(&self, name: NameRef<'_>) -> &[(HeaderName, Value)] {
        let mut entries = &*self.entries;
        while let [earlier @ .., (held, _)] = entries
            && !held.is_like(name)
        {
            entries = earlier;
        }
        entries
    }
}

/// Equal if each name has the same values in the same order.
impl PartialEq for Headers {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self.iter().all(|(name, _)| self.get_all(name).eq(other.get_all(name)))
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Plain = Vec<(String, u64)>;

    fn entries_of(headers: &Headers) -> Plain {
        let entry = |(name, value): (&str, &Value)| (name.to_lowercase(), value.as_u64().unwrap());
        headers.iter().map(entry).collect()
    }

    /// Long names that end alike have one fingerprint, and forty names fill the summary's filter.
    #[test]
    fn headers_and_their_shares_each_hold_what_a_plain_list_holds() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..200 {
            let mut both: [(Headers, Plain); 2] = Default::default();
            for value in 0..80_u64 {
                let number = random.u8(..20);
                let key =
                    if random.bool() { format!("n{number}") } else { format!("{number}-the-same") };
                let name = if random.bool() { key.to_uppercase() } else { key.clone() };
                both.swap(0, random.usize(..2));
                let [(headers, plain), other] = &mut both;
                let last = plain.iter().rposition(|(held, _)| *held == key);
                assert_eq!(headers.get(&name).and_then(Value::as_u64), last.map(|at| plain[at].1));
                match (random.u8(..10), last) {
                    (0 | 1, _) => *other = (headers.share(), plain.clone()),
                    (2, _) => {
                        headers.remove(&name);
                        plain.retain(|(held, _)| *held != key);
                    }
                    (3, _) => {
                        headers.append(name, value);
                        plain.push((key, value));
                    }
                    (_, Some(last)) => {
                        headers.insert(name, value);
                        plain[last].1 = value;
                        plain.retain(|entry| entry.0 != key || entry.1 == value);
                    }
                    (_, None) => {
                        headers.set_cloned(&HeaderName::new(name.into()), &value.into());
                        plain.push((key, value));
                    }
                }
                for (headers, plain) in &both {
                    assert_eq!(entries_of(headers), *plain);
                }
            }
        }
    }

    #[test]
    fn a_share_keeps_a_secret_that_the_other_has_removed() {
        let mut first = Headers::new();
        first.append_secret("token", "hidden");
        first.insert("id", 1);
        let mut second = first.share();
        second.remove_secrets();
        assert_eq!((first.get("token").is_some(), first.len()), (true, 1));
        assert_eq!((second.get("token").is_some(), second.len()), (false, 1));
    }
}
