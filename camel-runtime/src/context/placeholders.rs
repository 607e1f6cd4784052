//! Route options whose arguments have placeholders.

use super::route::{RouteHead, RouteOption};
use crate::setup::{Fill, Placeholders};
use crate::{Location, Setup};

/// A route option that can be changed after it has been applied, so that it can take placeholders.
pub trait HeldOption: RouteOption + Sized + 'static {
    fn change(head: &mut RouteHead, change: impl FnOnce(Self) -> Self);
}

/// The [`Fill`] of one option, and where that option is written.
pub(super) type OptionFill =
    (&'static Location, Box<dyn Fn(&mut RouteHead, &mut Placeholders<'_>) + Send + Sync>);

/// Has `fill` set the values of a route option at `start()`.
pub fn configured_option<O: HeldOption>(option: O, fill: Fill<O>) -> impl RouteOption {
    ConfiguredOption(option, fill)
}

struct ConfiguredOption<O>(O, Fill<O>);

impl<O: HeldOption> RouteOption for ConfiguredOption<O> {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        let Self(option, fill) = self;
        option.apply(location, head);
        head.fills.push((
            location,
            Box::new(move |head, values| O::change(head, |option| fill(option, values))),
        ));
    }
}

impl RouteHead {
    /// Returns whether every placeholder has a valid value.
    pub(super) fn fill_placeholders(&mut self, setup: &mut Setup) -> bool {
        let start = setup.position;
        let faults = setup.faults.len();
        let fills = std::mem::take(&mut self.fills);
        for (location, fill) in &fills {
            setup.move_to(location);
            setup.fill_placeholders(|values| fill(self, values));
        }
        self.fills = fills;
        setup.position = start;
        setup.faults.len() == faults
    }
}
