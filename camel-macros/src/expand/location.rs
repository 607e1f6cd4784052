//! The list of a macro call's steps, from which errors get their lines and diagrams their boxes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote};

use super::Expander;
use crate::table::steps::{Body, Kind, Place};
use crate::tree::Step;

#[derive(Default)]
pub(super) struct Locations {
    entries: RefCell<Vec<TokenStream>>,
    /// The index of each step in `entries`, by the step's address in the tree.
    indexes: RefCell<HashMap<*const Step, usize>>,
    depth: Cell<u8>,
}

impl Locations {
    pub(super) fn index_of(&self, step: &Step) -> usize {
        self.indexes.borrow().get(&std::ptr::from_ref(step)).copied().unwrap_or_default()
    }
}

impl Expander {
    /// Adds `step` to the list of locations, then calls `build` with its index. Steps that `build`
    /// adds are recorded one level deeper.
    pub(super) fn record_location<T>(&self, step: &Step, build: impl FnOnce(usize) -> T) -> T {
        let private = self.private();
        let Locations { entries, indexes, depth } = &self.locations;
        let name = step.written_name();
        let label = &step.label;
        let outer = depth.get();
        let shape = Ident::new(shape(step), Span::call_site());
        let (file, line) = file_and_line(step.span);
        let index = entries.borrow().len();
        indexes.borrow_mut().insert(step, index);
        entries.borrow_mut().push(
            quote!(#private::Location::new(#name, #label, #private::Shape::#shape, #outer, #file, #line)),
        );
        depth.set(outer.saturating_add(1));
        let code = build(index);
        depth.set(outer);
        code
    }

    /// Runs `build` one level further out. A clause such as `do_catch` is expanded inside the step
    /// that owns it, but is listed at that step's depth.
    pub(super) fn at_owner_depth<T>(&self, build: impl FnOnce() -> T) -> T {
        let inner = self.locations.depth.replace(self.locations.depth.get().saturating_sub(1));
        let code = build();
        self.locations.depth.set(inner);
        code
    }

    /// Wraps `value` in a block that defines the static list of locations to which it refers.
    pub(super) fn with_locations(&self, value: &TokenStream) -> TokenStream {
        let private = self.private();
        let list = list();
        let entries = self.locations.entries.take();
        let count = entries.len();
        quote!({
            use #private::typed::methods::*;
            #[allow(dead_code)]
            static #list: [#private::Location; #count] = [#(#entries),*];
            #value
        })
    }
}

pub(super) fn list() -> Ident {
    Ident::new("__CAMEL_LOCATIONS", Span::call_site())
}

pub(super) fn reference(index: usize) -> TokenStream {
    let list = list();
    let index = Literal::usize_unsuffixed(index).into_token_stream();
    quote!(&#list[#index])
}

fn shape(step: &Step) -> &'static str {
    let spec = step.spec;
    let sends = spec.parameters.first().is_some_and(|first| matches!(first.kind, Kind::Sink));
    match spec.place {
        Place::Source => "Source",
        Place::Policy { .. } if sends => "DeadLetter",
        Place::Policy { .. } | Place::ClauseOf(_) if spec.body != Body::None => "Aside",
        Place::RouteOption { .. } | Place::Policy { .. } => "Setting",
        _ if sends => "Send",
        _ if matches!(spec.body, Body::Branches | Body::Copies) => "Fork",
        Place::Step | Place::Branch | Place::ClauseOf(_) => "Step",
    }
}

/// The file and line of `span`. Only the compiler knows them, so they are empty in this crate's
/// unit tests, which run outside it.
fn file_and_line(span: Span) -> (String, u32) {
    if !proc_macro::is_available() {
        return (String::new(), 0);
    }
    (span.unwrap().file(), span.unwrap().line().try_into().unwrap_or(0))
}
