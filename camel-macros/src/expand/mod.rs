//! A checked tree to Rust. The output only builds values: the logic is in the runtime.

mod endpoint;
mod expression;
mod flow;
mod process;
mod value;
mod xpath;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::table::steps::{Body, HAZARDS, Place};
use crate::tree::{Fragment, Route, Step, Value};

/// The runtime implements its traits for tuples up to this long.
const WIDEST_TUPLE: usize = 12;

/// How many futures may nest before a block is boxed. The compiler gives up at about 25, and the
/// steps' own futures and the user's need some of those.
const TALLEST_BLOCK: usize = 10;

/// The same for a fragment, which is placed inside a route that cannot see its height.
const TALLEST_FRAGMENT: usize = 4;

pub(crate) struct Expander {
    runtime: TokenStream,
}

/// Whether steps are wrapped, so that an error policy can act on them.
#[derive(Clone, Copy, PartialEq)]
enum Guards {
    On,
    Off,
}

/// Code, with how deep the futures of its blocks nest.
struct Built {
    code: TokenStream,
    height: usize,
}

impl Expander {
    pub(crate) fn new(runtime: TokenStream) -> Self {
        Self { runtime }
    }

    /// An item of the runtime's hidden module. Errors in a call of it point at `span`.
    fn item(&self, name: &str, span: Span) -> TokenStream {
        let place = |mut token: proc_macro2::TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        let (runtime, name): (TokenStream, _) = (
            self.runtime.clone().into_iter().map(place).collect(),
            if name == "loop" { Ident::new_raw(name, span) } else { Ident::new(name, span) },
        );
        quote_spanned!(span=> #runtime::__private::#name)
    }

    /// An item that stands for no token of the user's.
    fn private(&self) -> TokenStream {
        let runtime = &self.runtime;
        quote!(#runtime::__private)
    }

    pub(crate) fn route(&self, route: &Route) -> TokenStream {
        let source = self.step(&route.source, Guards::Off).code;
        let options = route.options.iter().map(|option| self.step(option, Guards::Off).code);
        let acts_at_steps = |option: &Step| {
            matches!(option.spec.name, "redelivery" | "on_exception" | "error_handler")
        };
        let guards = if route.options.iter().any(acts_at_steps) { Guards::On } else { Guards::Off };
        let private = self.private();
        let reported =
            route.reported.iter().map(|hazard| self.word(&HAZARDS, hazard, Span::call_site()));
        let steps = self.block(&route.fragment.steps, guards).code;
        self.with_strays(&route.fragment, quote!(#source #(.with(#options))* #(.with(#private::allow(#reported)))* .steps(#steps)))
    }

    pub(crate) fn fragment(&self, fragment: &Fragment) -> TokenStream {
        let steps =
            self.boxed_above(TALLEST_FRAGMENT, self.block(&fragment.steps, Guards::On)).code;
        let private = self.private();
        self.with_strays(fragment, quote!(#private::fragment(#steps)))
    }

    pub(crate) fn policy(&self, policy: &Fragment) -> TokenStream {
        let (private, parts) =
            (self.private(), policy.steps.iter().map(|part| self.step(part, Guards::Off).code));
        let parts = self.with_strays(
            policy,
            quote!(<#private::Policy as ::core::default::Default>::default() #(.with(#parts))*),
        );
        quote!(#private::shared_policy(move || #parts))
    }

    fn with_strays(&self, fragment: &Fragment, value: TokenStream) -> TokenStream {
        if fragment.stray_closures.is_empty() && fragment.stray_steps.is_empty() {
            return value;
        }
        let closures = fragment.stray_closures.iter().map(|closure| {
            let helper = self.item(
                if closure.is_async { "salvage_async" } else { "salvage" },
                Span::call_site(),
            );
            let closure = &closure.expression;
            quote!(#helper(#closure))
        });
        let steps = fragment.stray_steps.iter().map(|step| self.step(step, Guards::Off).code);
        quote!({ #(#closures;)* #(let _ = #steps;)* #value })
    }

    fn block(&self, steps: &[Step], guards: Guards) -> Built {
        self.block_after(None, steps, guards)
    }

    fn block_after(&self, first: Option<TokenStream>, steps: &[Step], guards: Guards) -> Built {
        let private = self.private();
        let mut items: Vec<Built> =
            first.into_iter().map(|code| Built { code, height: 0 }).collect();
        for step in steps {
            if reads_body(step) {
                items.push(Built { code: quote!(#private::LoadBody), height: 0 });
            }
            items.push(self.step(step, guards));
        }
        if guards == Guards::On {
            for Built { code, height } in &mut items {
                (*code, *height) = (quote!(#private::guarded(#code)), *height + 1);
            }
        }
        nest(items)
    }

    fn boxed_above(&self, tallest: usize, block: Built) -> Built {
        let Built { code, height } = block;
        let private = self.private();
        if height > tallest {
            Built { code: quote!(#private::Boxed::new(#code)), height: 1 }
        } else {
            Built { code, height }
        }
    }

    fn step(&self, step: &Step, guards: Guards) -> Built {
        let guards = if step.spec.name == "do_try" { Guards::Off } else { guards };
        let private = self.private();
        match step.spec.name {
            "process" => return Built { code: self.process(step), height: 0 },
            "map_body" => return Built { code: self.map_body(step), height: 0 },
            _ => {}
        }
        let inner = match step.spec.body {
            Body::None => None,
            Body::Branches if step.block.is_empty() => {
                return Built { code: quote!(()), height: 0 };
            }
            Body::Branches => {
                Some(nest(step.block.iter().map(|branch| self.step(branch, guards)).collect()))
            }
            Body::Copies => {
                let copies = step.block.chunks(1).map(|copy| self.block(copy, guards).code);
                Some(Built {
                    code: quote!(#private::list([#(#private::Boxed::new(#copies)),*])),
                    height: 1,
                })
            }
            // These box their blocks.
            _ if matches!(step.spec.name, "split" | "aggregate") => {
                let first = (step.spec.name == "split").then(|| quote!(#private::CheckPart));
                Some(Built { height: 1, ..self.block_after(first, &step.block, guards) })
            }
            Body::Braces | Body::BracesOrRest => {
                Some(self.boxed_above(TALLEST_BLOCK, self.block(&step.block, guards)))
            }
        };
        let parameters = step.spec.parameters.iter().zip(&step.arguments);
        let mut arguments: Vec<TokenStream> =
            parameters.map(|(parameter, value)| self.argument(parameter.kind, value)).collect();
        if step.spec.selects_errors() {
            arguments = vec![self.selector(step)];
        }
        // `.step(..)` may be a fragment, so one that holds another is boxed, and none grows taller.
        let mut height = if step.spec.name == "step" { TALLEST_FRAGMENT + 2 } else { 0 };
        if let Some(inner) = inner {
            height = inner.height + usize::from(step.spec.place == Place::Step);
            arguments.push(inner.code);
        }

        let name = Ident::new(step.spec.name, step.span);
        let function = if matches!(step.spec.place, Place::ClauseOf(_)) {
            quote!(.#name)
        } else {
            self.item(step.spec.name, step.span)
        };
        let mut code = quote_spanned!(step.span=> #function(#(#arguments),*));
        code.extend(self.options(step));
        for clause in step.clauses.iter().map(|clause| self.step(clause, guards)) {
            height = height.max(clause.height + 1);
            code.extend(clause.code);
        }
        Built { code, height }
    }

    /// `matches` is part of a selector.
    fn options(&self, step: &Step) -> TokenStream {
        let options =
            step.options.iter().filter(|(option, _)| option != "matches").map(|(option, value)| {
                let value = self.value(value);
                quote!(.#option(#value))
            });
        options.collect()
    }
}

/// `log` shows a stream as such, so that logging never reads a large file.
fn reads_body(step: &Step) -> bool {
    let in_branches = step.spec.body == Body::Branches && step.block.iter().any(reads_body);
    in_branches
        || step.spec.name == "map_body"
        || (step.spec.name != "log" && step.arguments.iter().any(Value::reads_body))
}

fn nest(items: Vec<Built>) -> Built {
    nest_with(items, |tuple| tuple)
}

/// Items as one tuple, or as a balanced tree of them, with `wrap` around each.
fn nest_with(mut items: Vec<Built>, wrap: impl Fn(TokenStream) -> TokenStream) -> Built {
    let tuple = |items: &[Built]| {
        let codes = items.iter().map(|item| &item.code);
        Built {
            code: wrap(quote!((#(#codes,)*))),
            height: 1 + items.iter().map(|item| item.height).max().unwrap_or(0),
        }
    };
    while items.len() > WIDEST_TUPLE {
        items = items.chunks(WIDEST_TUPLE).map(tuple).collect();
    }
    tuple(&items)
}
