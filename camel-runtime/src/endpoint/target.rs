/// Where a stubbed sink would have sent one message, with each `${..}` of its URI evaluated.
///
/// A placeholder that is not set stands for its own name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The method of an HTTP request, in capitals.
    pub method: Option<String>,
    /// The URL of an HTTP request, with its query.
    pub url: Option<String>,
    /// The headers of an HTTP request that the sink gives it, by their names in lower case. The values
    /// of one that repeats have `, ` between them.
    pub headers: std::collections::BTreeMap<String, String>,
    /// The queue, topic, exchange, outbox, bucket or folder.
    pub name: Option<String>,
    /// The key of a record, an outbox message or an object; a routing key; or a file's name.
    pub key: Option<String>,
}

#[allow(dead_code, reason = "it is for endpoints behind features")]
impl Target {
    /// A queue, a topic or the like.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[must_use]
    pub(crate) fn named(name: impl Into<String>, key: Option<String>) -> Self {
        Self { name: Some(name.into()), key, ..Self::default() }
    }

    /// An HTTP request.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[must_use]
    pub(crate) fn request(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: Some(method.into()), url: Some(url.into()), ..Self::default() }
    }
}
