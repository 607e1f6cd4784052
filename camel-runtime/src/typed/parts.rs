//! `split` and `marshal` over the items of a typed body.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::path::Unknown;
use super::{BodyType, BodyValue, Untyped, Witness};
use crate::format::csv::format::Csv;
use crate::format::csv::writing;
use crate::format::{Listed, NotFound, Parts, Splitter};
use crate::steps::marshal::Marshal;
use crate::steps::split::items::{Given, IntoParts};
use crate::steps::{Step, StepResult};
use crate::{Body, BoxError, CamelError, Exchange, Json, Setup};

/// The parts that the user's function gives.
pub fn parts_of<T: BodyType, Part, Kind, R: IntoParts<T, Part, Kind>>(
    _: Witness<T>,
    _: Witness<Part>,
    function: impl Fn(&T::Subject, &Exchange) -> Result<R, BoxError> + Send + Sync + 'static,
) -> Given {
    Given(Box::new(move |exchange| {
        let parts = function(T::subject(exchange)?, exchange);
        parts.map_err(CamelError::from_processor)?.into_parts()
    }))
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be split into parts",
    label = "expected a list whose items are `Clone` and `Serialize`",
    note = "name the field that holds the list, as in \"${{body.lines}}\", or split with a closure"
)]
pub trait IsList<Item> {
    fn items(&self) -> Vec<Item>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: BodyValue + Clone, $($generics)*> IsList<T> for $list {
            fn items(&self) -> Vec<T> {
                self.iter().cloned().collect()
            }
        }
    )+};
}

lists!([] Vec<T>, [] VecDeque<T>, [] Box<[T]>, [const N: usize] [T; N], [] BTreeSet<T>, [S] HashSet<T, S>);

#[diagnostic::do_not_recommend]
impl<Fields> IsList<Untyped> for Unknown<Fields> {
    fn items(&self) -> Vec<Untyped> {
        Vec::new()
    }
}

type ReadItems<Root, Part> = fn(&Root) -> Option<Vec<Part>>;

/// The items of the list at a path. `untyped` is the same splitter for a body with no type.
pub fn items_at<T: BodyType, Fields, Part, S>(
    _: Witness<T>,
    _: Witness<Fields>,
    _: Witness<Part>,
    untyped: S,
    read: ReadItems<T::Root<Fields>, Part>,
) -> ItemsAt<T, Fields, Part, S> {
    ItemsAt { untyped, read }
}

pub struct ItemsAt<T: BodyType, Fields: 'static, Part, S> {
    untyped: S,
    read: ReadItems<T::Root<Fields>, Part>,
}

impl<T: BodyType, Fields, Part: BodyType, S: Splitter> ItemsAt<T, Fields, Part, S> {
    /// `None` if the body has no type.
    fn typed_parts(&self, body: &Body) -> Result<Option<Box<dyn Parts>>, CamelError> {
        let Some(root) = T::root(body).transpose()? else { return Ok(None) };
        // As in JSON, a list that is missing is not taken for an empty one.
        let Some(items) = (self.read)(root) else {
            return Ok(Some(NotFound::boxed("a list that is missing".to_owned())));
        };
        let size = body.known_size() / items.len().max(1);
        let parts: Vec<Body> = items.into_iter().map(|item| item.into_body(size)).collect();
        Ok(Some(Box::new(Listed::from(parts))))
    }
}

impl<T: BodyType, Fields, Part: BodyType, S: Splitter> Splitter for ItemsAt<T, Fields, Part, S> {
    const PARSES_TEXT: bool = !T::IS_TYPED && S::PARSES_TEXT;

    fn prepare(&mut self, setup: &mut Setup) {
        self.untyped.prepare(setup);
    }

    async fn open(&self, exchange: &Exchange) -> Result<Box<dyn Parts>, CamelError> {
        match self.typed_parts(&exchange.input.body)? {
            Some(parts) => Ok(parts),
            None => self.untyped.open(exchange).await,
        }
    }
}

/// The cells of a table, row after row.
type Cells = Vec<Result<Json, CamelError>>;

/// `marshal(csv(columns = ..))`, whose columns are fields of the Rust type, whatever serde calls them.
pub fn marshal_columns<T: BodyType, Fields>(
    _: Witness<T>,
    _: Witness<Fields>,
    untyped: Marshal<Csv>,
    read: fn(&T::Root<Fields>, &mut Cells),
) -> MarshalColumns<T, Fields> {
    MarshalColumns { untyped, read }
}

pub struct MarshalColumns<T: BodyType, Fields: 'static> {
    untyped: Marshal<Csv>,
    read: fn(&T::Root<Fields>, &mut Cells),
}

impl<T: BodyType, Fields> MarshalColumns<T, Fields> {
    #[must_use]
    pub fn form(self, change: impl FnOnce(Csv) -> Csv) -> Self {
        Self { untyped: self.untyped.form(change), ..self }
    }

    /// `None` if the body has no type.
    fn typed_text(&self, body: &Body) -> Result<Option<String>, CamelError> {
        let Some(root) = T::root(body) else { return Ok(None) };
        let mut cells = Cells::default();
        (self.read)(root?, &mut cells);
        let cells: Vec<Json> = cells.into_iter().collect::<Result<_, _>>()?;
        Ok(Some(writing::write_cells(&cells, &self.untyped.0)))
    }
}

impl<T: BodyType, Fields> Step for MarshalColumns<T, Fields> {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let Some(text) = self.typed_text(&exchange.input.body)? else {
            return self.untyped.run(exchange).await;
        };
        exchange.input.body = self.untyped.0.body_of(&text);
        Ok(())
    }
}
