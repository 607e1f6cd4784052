use std::io;

use crate::endpoint::Stubs;
use crate::endpoint::readable::{Naming, Readable};
use crate::endpoint::stub_queue::as_stream;
use crate::engine::window::Shared;
use crate::setup::{Address, Fact, Resolved, SendFact};
use crate::steps::enrich::Merge;
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::quoted;
use crate::{Body, BoxError, CamelError, Exchange, Message, MockEndpoint, Setup, Target, Text};

const FOUND: Text = Text::from_static("CamelPollEnrichFound");

/// Reads one file or object, whose content becomes the body. The headers stay as they were, and so
/// does what was read.
///
/// ```text
/// .poll_enrich("file:prices?file_name=${header.shop}.json")
/// ```
pub fn poll_enrich<E: Readable>(endpoint: E) -> PollEnrich<E> {
    PollEnrich { read: read(endpoint), is_optional: None, merge: None }
}

pub struct PollEnrich<E: Readable> {
    read: Read<E>,
    is_optional: Option<bool>,
    merge: Option<Box<Merge>>,
}

impl<E: Readable> PollEnrich<E> {
    /// Whether the route goes on if there is nothing of that name. The property
    /// `CamelPollEnrichFound` is then false, and the body is empty unless there is a `combine`.
    #[must_use]
    pub fn optional(self, is_optional: bool) -> Self {
        Self { is_optional: Some(is_optional), ..self }
    }

    /// Gets the original, and what was read with its body loaded.
    #[must_use]
    pub fn combine(
        self,
        merge: impl Fn(&mut Message, Message) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { merge: Some(Box::new(merge)), ..self }
    }
}

impl<E: Readable> Step for PollEnrich<E> {
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.read.prepare(setup);
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let found = Box::pin(self.read.fetch(exchange, self.is_optional == Some(true))).await?;
        let is_found = found.is_some();
        match (found, &self.merge) {
            (found, None) => exchange.input.body = found.map_or(Body::Empty, |found| found.body),
            (None, Some(_)) => exchange.input.body.encode()?,
            (Some(found), Some(merge)) => {
                found.body.load().await?;
                exchange.input.body.encode()?;
                merge(&mut exchange.input, found).map_err(CamelError::from_processor)?;
            }
        }
        if self.is_optional.is_some() {
            exchange.set_property(FOUND, is_found);
        }
        Ok(())
    }
}

/// Replaces the message with what is read. A typed `poll_enrich` is a typed `enrich` around this.
pub fn read<E: Readable>(endpoint: E) -> Read<E> {
    Read { uri: endpoint.shown_uri(), endpoint, naming: None, origin: Resolved::pending() }
}

pub struct Read<E: Readable> {
    endpoint: E,
    uri: String,
    /// A stub may have none, for want of a property.
    naming: Option<Naming>,
    origin: Resolved<Origin<E::Reader>>,
}

enum Origin<R> {
    Reader(R),
    Stub(MockEndpoint),
}

impl<E: Readable> Read<E> {
    async fn fetch(
        &self,
        exchange: &Exchange,
        is_optional: bool,
    ) -> Result<Option<Message>, CamelError> {
        let origin = self.origin.get()?;
        let mut name = String::new();
        if let Some(naming) = &self.naming {
            name = naming.template.render_loading(exchange, naming.append).await?;
            (naming.check)(&name)?;
        }
        let found = match origin {
            Origin::Reader(reader) => E::read(reader, &name).await?,
            Origin::Stub(stub) => self.ask(stub, &name).await?,
        };
        if found.is_none() && !is_optional {
            let problem = format!("there is no {} to read", quoted(&name));
            let missing = io::Error::new(io::ErrorKind::NotFound, problem);
            return Err(CamelError::from_endpoint(&self.uri, missing.into()));
        }
        Ok(found)
    }

    /// The stub gets a message with the name and no body. If it sets none, there is nothing to read.
    async fn ask(&self, stub: &MockEndpoint, name: &str) -> Result<Option<Message>, CamelError> {
        let mut request = Exchange::new(Message::default());
        let mut target = Target::default();
        if let Some(naming) = &self.naming {
            request.input.headers.insert(naming.header, name);
            target = Target::named(&naming.place, Some(name.to_owned()));
        }
        let answered = stub.receive_at(&mut request, target).await;
        answered.map_err(|error| CamelError::from_endpoint(&self.uri, error))?;
        let Message { body, headers, .. } = std::mem::take(&mut request.input);
        Ok((!matches!(body, Body::Empty)).then(|| Message::from_parts(as_stream(body), headers)))
    }

    fn resolve(&mut self, setup: &mut Setup) -> Result<Origin<E::Reader>, BoxError> {
        let Some(stub) = setup.resources.shared::<Stubs>().as_sink(&self.uri) else {
            self.naming = Some(self.resolve_naming(setup)?);
            return self.endpoint.reader(setup).map(Origin::Reader);
        };
        setup.prepare_stub(|setup| {
            self.naming = Some(self.resolve_naming(setup)?);
            Ok(())
        });
        Ok(Origin::Stub(stub))
    }

    fn resolve_naming(&self, setup: &mut Setup) -> Result<Naming, BoxError> {
        let naming = self.endpoint.naming(setup)?;
        // The error of the check is dropped, since it would quote the value of a placeholder.
        if naming.template.fixed().is_some_and(|name| (naming.check)(&name).is_err()) {
            return Err("what it reads must be named by a path within the folder or bucket".into());
        }
        Ok(naming)
    }
}

impl<E: Readable> Step for Read<E> {
    fn prepare(&mut self, setup: &mut Setup) {
        let origin = self.resolve(setup);
        self.origin.set(setup.check(origin));
        // In a window, it must not overtake another step's writes to the same place.
        setup.uses(Shared::Destination(self.uri.clone()));
        // Stubs and diagrams find the endpoint by this. Reading has no effect outside the process.
        setup.note(Fact::Send(SendFact {
            position: setup.position,
            uri: self.uri.clone(),
            to: Address::Inside,
            is_repeated: setup.is_repeated,
            in_cycle: std::sync::Arc::default(),
        }));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        exchange.input = Box::pin(self.fetch(exchange, false)).await?.unwrap_or_default();
        Ok(())
    }
}
