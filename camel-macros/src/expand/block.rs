//! Steps and their blocks, kept shallow enough for the compiler.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{quote, quote_spanned};

use super::{Expander, location};
use crate::table::steps::{Body, PROMISES, Parameter, Place};
use crate::tree::{Step, Value};
use crate::typing::Role;

/// The length of the longest tuple for which the runtime implements its traits.
const MAX_TUPLE_LENGTH: usize = 12;

/// How many futures may nest before a block is boxed. The compiler gives up at about 25, and the
/// steps' own futures and the user's need some of those.
const MAX_BLOCK_HEIGHT: usize = 10;

/// How many futures may nest before a `steps!` fragment is boxed. It is low because the route that
/// uses the fragment cannot see the fragment's height.
pub(super) const MAX_FRAGMENT_HEIGHT: usize = 4;

/// Whether steps are wrapped, so that an error policy can act on them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guards {
    On,
    Off,
}

pub(super) struct Built {
    pub(super) code: TokenStream,
    /// How deep the futures in `code` nest.
    height: usize,
    /// The step's index in the list of locations.
    pub(super) location: usize,
}

impl Built {
    pub(super) fn flat(code: TokenStream) -> Self {
        Self { code, height: 0, location: 0 }
    }
}

impl Expander {
    pub(super) fn block(&self, steps: &[Step], guards: Guards) -> Built {
        self.block_after(Vec::new(), steps, guards)
    }

    /// A block that starts with `items`, which the macro has added.
    pub(super) fn block_after(
        &self,
        mut items: Vec<Built>,
        steps: &[Step],
        guards: Guards,
    ) -> Built {
        let private = self.private();
        for step in steps {
            let built = self.located_step(step, guards);
            if reads_body(step) {
                items.push(Built {
                    location: built.location,
                    ..Built::flat(quote!(#private::LoadBody))
                });
            }
            let location = built.location;
            items.push(built);
            items.extend(
                self.typed_follower(step).map(|code| Built { location, ..Built::flat(code) }),
            );
        }
        if guards == Guards::On {
            for Built { code, height, .. } in &mut items {
                *code = quote!(#private::guarded(#code));
                *height += 1;
            }
        }
        let list = location::list();
        nest(items, |items, tuple| {
            let locations = items.iter().map(|item| Literal::usize_unsuffixed(item.location));
            if items.is_empty() {
                tuple
            } else {
                quote!(#private::block(&#list, [#(#locations),*], #tuple))
            }
        })
    }

    pub(super) fn boxed_above(&self, max_height: usize, block: Built) -> Built {
        let private = self.private();
        let code = &block.code;
        if block.height > max_height {
            Built { code: quote!(#private::Boxed::new(#code)), height: 1, ..block }
        } else {
            block
        }
    }

    pub(super) fn located_step(&self, step: &Step, guards: Guards) -> Built {
        self.record_location(step, |location| {
            let Built { mut code, height, .. } = self.step(step, location, guards);
            // A clause is a method call, so its checks are inside its block.
            if !matches!(step.spec.place, Place::ClauseOf(_)) {
                code = self.with_checks(&step.typing.before, code, &step.typing.after);
            }
            // These calls do nothing. An editor shows their documentation on the names of the options.
            for (option, _) in
                step.options.iter().filter(|(name, _)| PROMISES.iter().any(|it| name == it.0))
            {
                let marker = self.item_at(&option.to_string(), option.span(), step.punctuation);
                code = quote!(#marker(#code));
            }
            Built { code, height, location }
        })
    }

    pub(super) fn step(&self, step: &Step, location: usize, guards: Guards) -> Built {
        let guards = if step.spec.name == "do_try" { Guards::Off } else { guards };
        let private = self.private();
        match step.spec.name {
            "process" => return Built::flat(self.process(step)),
            "map_body" => return Built::flat(self.map_body(step)),
            _ => {}
        }
        if let Some(code) = self.typed_step(step) {
            return Built { code, height: own_height(step), location };
        }
        let check_part = (step.spec.name == "split").then(|| quote!(#private::CheckPart));
        let opening = check_part.into_iter().chain(self.typed_opening(step));
        let opening: Vec<Built> =
            opening.map(|code| Built { location, ..Built::flat(code) }).collect();
        let inner = match step.spec.body {
            Body::None => None,
            Body::Branches if step.block.is_empty() => {
                return Built::flat(quote!(()));
            }
            Body::Branches => {
                let branches = step.block.iter().map(|branch| self.located_step(branch, guards));
                Some(nest(branches.collect(), |_, tuple| tuple))
            }
            Body::Copies => {
                let copies = step.block.chunks(1).map(|copy| self.block(copy, guards).code);
                Some(Built {
                    code: quote!(#private::list([#(#private::Boxed::new(#copies)),*])),
                    height: 1,
                    location,
                })
            }
            // The runtime boxes the blocks of `split` and `aggregate`, so their height starts again
            // at one.
            _ if matches!(step.spec.name, "split" | "aggregate") => {
                Some(Built { height: 1, ..self.block_after(opening, &step.block, guards) })
            }
            Body::Braces | Body::BracesOrRest => Some(
                self.boxed_above(MAX_BLOCK_HEIGHT, self.block_after(opening, &step.block, guards)),
            ),
        };
        let mut arguments = self.arguments(step);
        let mut height = own_height(step);
        let is_clause = matches!(step.spec.place, Place::ClauseOf(_));
        if let Some(inner) = inner {
            height = inner.height + usize::from(step.spec.place == Place::Step);
            let checks = if is_clause { step.typing.before.as_slice() } else { &[] };
            arguments.push(self.with_checks(checks, inner.code, &[]));
        }

        let name = Ident::new(step.spec.name, step.span);
        let function =
            if is_clause { quote!(.#name) } else { self.item_for(step.written_name(), step) };
        let mut code = quote_spanned!(step.span=> #function(#(#arguments),*));
        code.extend(self.options(step));
        code = self.typed_options(step, code);
        for clause in step
            .clauses
            .iter()
            .map(|clause| self.at_owner_depth(|| self.located_step(clause, guards)))
        {
            height = height.max(clause.height + 1);
            code.extend(clause.code);
        }
        Built { code, height, location }
    }

    fn arguments(&self, step: &Step) -> Vec<TokenStream> {
        if step.spec.selects_errors() {
            return vec![self.selector(step)];
        }
        let parameters = step.spec.parameters.iter().zip(step.values()).enumerate();
        let argument = |(index, (parameter, (value, span))): (usize, (&Parameter, _))| {
            let untyped = || self.argument(parameter.kind, value);
            self.reading(step.typing.read, span, || {
                (index == 0)
                    .then(|| self.typed_argument(step, untyped))
                    .flatten()
                    .unwrap_or_else(untyped)
            })
        };
        parameters.map(argument).collect()
    }

    /// A method call for each option, but for those that are expanded with the arguments or the block,
    /// and those that only the flow checks read.
    pub(super) fn options(&self, step: &Step) -> TokenStream {
        let is_method = |option: &Ident| {
            !["matches", "into", "reply"]
                .into_iter()
                .chain(PROMISES.iter().map(|it| it.0))
                .any(|other| option == other)
        };
        let options =
            step.options.iter().filter(|(option, _)| is_method(option)).map(|(option, value)| {
                let span = step.option_span(&option.to_string());
                let value = self.reading(step.typing.read, span, || self.value(value));
                quote!(.#option(#value))
            });
        options.collect()
    }
}

/// How deep the futures of a step nest, apart from its block.
fn own_height(step: &Step) -> usize {
    match step.typing.role {
        // The argument of `.step(..)` may be a fragment of the greatest height allowed. Assuming so
        // boxes a fragment that holds another, so nested fragments never exceed the limit.
        _ if step.spec.name == "step" => MAX_FRAGMENT_HEIGHT + 2,
        Role::Call(..) | Role::Enrich { .. } => 2,
        _ => 0,
    }
}

/// Whether the body must be loaded before `step` runs. `log` is exempt: it shows that the body is a
/// stream, so that logging never reads a large file.
fn reads_body(step: &Step) -> bool {
    if step.typing.read.is_some_and(|body| body.is_surely_typed) {
        return false;
    }
    let in_branches = step.spec.body == Body::Branches && step.block.iter().any(reads_body);
    in_branches
        || step.spec.name == "map_body"
        || (step.spec.name != "log" && step.arguments.iter().any(Value::reads_body))
}

/// Items as one tuple, or as a balanced tree of them, with `wrap` around each.
pub(super) fn nest(
    mut items: Vec<Built>,
    wrap: impl Fn(&[Built], TokenStream) -> TokenStream,
) -> Built {
    let tuple = |items: &[Built]| {
        let codes = items.iter().map(|item| &item.code);
        Built {
            code: wrap(items, quote!((#(#codes,)*))),
            height: 1 + items.iter().map(|item| item.height).max().unwrap_or(0),
            location: items.first().map_or(0, |first| first.location),
        }
    };
    while items.len() > MAX_TUPLE_LENGTH {
        items = items.chunks(MAX_TUPLE_LENGTH).map(tuple).collect();
    }
    tuple(&items)
}
