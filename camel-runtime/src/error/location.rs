//! Where a step stands in the user's source, and in its route.

use std::fmt;

/// The name and source position of one call in a route. The macro lists them in the order of the
/// route's text.
#[derive(Debug)]
pub struct Location {
    pub(crate) name: &'static str,
    /// Its endpoint with no options, or else its first argument as it was written.
    pub(crate) label: &'static str,
    pub(crate) shape: Shape,
    /// How many blocks are around it.
    pub(crate) depth: u8,
    file: &'static str,
    line: u32,
}

/// How a location is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Source,
    /// A route option, which is drawn only if it sends.
    Setting,
    DeadLetter,
    /// Its block, if it has one, runs in order.
    Step,
    /// Its label is an endpoint.
    Send,
    /// The steps in its block are branches, and do not follow one another.
    Fork,
    /// A clause of the step before it, or a handler of the route's errors.
    Aside,
}

impl Location {
    /// The location of an exchange that has reached no step, and of a producer.
    pub(crate) const NOWHERE: &Self = &Self::new("from", "", Shape::Source, 0, "", 0);

    #[must_use]
    pub const fn new(
        name: &'static str,
        label: &'static str,
        shape: Shape,
        depth: u8,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self { name, label, shape, depth, file, line }
    }

    /// The file and line, such as `src/main.rs:12`, if they are known.
    pub(crate) fn place(&self) -> Option<String> {
        (self.line > 0).then(|| format!("{}:{}", self.file, self.line))
    }

    /// How every error names a step.
    pub(crate) fn in_route(&self, route_id: &str) -> String {
        format!("route `{route_id}`, {self}")
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        self.place().map_or(Ok(()), |place| write!(f, " at {place}"))
    }
}
