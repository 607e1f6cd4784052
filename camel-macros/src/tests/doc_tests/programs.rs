//! What programs use inside our macros, as entries. Comments and other Rust count for nothing.
//!
//! It reads syntax and not the checked tree, which has no URIs of features that are off.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Lit};

use super::Entries;
use super::language::{self, COMBINERS, MACROS, forms_of, is_literal_or_rust, split_scheme};
use crate::diagnostics::Diagnostics;
use crate::grammar::uri::{self, Part};
use crate::syntax::{self, Argument, Call};
use crate::table::steps::{self, Kind, StepSpec};
use crate::tree::TO_URL;

pub(super) fn entries(files: impl Iterator<Item = String>) -> Entries {
    let mut reader = Reader { used: Entries::new(), forms: language::expression_forms() };
    files.for_each(|file| reader.rust(file.parse().unwrap()));
    reader.used
}

/// An entry for each `${name..}`.
pub(super) fn functions(text: &str) -> impl Iterator<Item = String> {
    text.split("${").skip(1).map(|rest| {
        let name: String = rest.chars().take_while(char::is_ascii_alphabetic).collect();
        format!("Simple ${{{name}}}")
    })
}

struct Reader {
    used: Entries,
    forms: Vec<String>,
}

impl Reader {
    fn rust(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let TokenTree::Group(group) = token else { continue };
            if let [.., TokenTree::Ident(name), TokenTree::Punct(bang)] = &tokens[..index]
                && bang.as_char() == '!'
                && MACROS.iter().any(|ours| name == ours)
            {
                self.used.insert(format!("{name}!"));
                match syn::parse2::<syn::LitStr>(group.stream()) {
                    Ok(_) if name == "template" => {}
                    Ok(written) => self.uri(&written.value(), None),
                    Err(_) => {
                        self.calls(syntax::parse_chain(
                            group.stream(),
                            &mut Diagnostics::default(),
                        ));
                    }
                }
            }
            self.rust(group.stream());
        }
    }

    fn calls(&mut self, calls: Vec<Call>) {
        for Call { name, arguments, block, .. } in calls {
            if let Some(spec) = steps::find(&name.to_string()) {
                self.call(spec.name, spec, &arguments);
            }
            self.calls(block.map(|block| block.calls).unwrap_or_default());
        }
    }

    fn call(&mut self, owner: &str, spec: &StepSpec, arguments: &[Argument]) {
        self.used.insert(owner.to_owned());
        let positional = arguments.iter().filter(|argument| argument.name.is_none());
        let has_all = positional.clone().count() == spec.parameters.len();
        let parameters = spec.parameters.iter().filter(|it| has_all || !it.is_optional);
        for (parameter, argument) in parameters.zip(positional) {
            self.value(owner, parameter.kind, &argument.value);
        }
        for (name, kind) in spec.options {
            if let Some(argument) = arguments
                .iter()
                .find(|argument| argument.name.as_ref().is_some_and(|it| it == name))
            {
                let slot = format!("{owner} {name}");
                self.value(&slot, *kind, &argument.value);
                self.used.insert(slot);
            }
        }
    }

    fn value(&mut self, slot: &str, kind: Kind, expr: &Expr) {
        if is_literal_or_rust(kind) {
            let way = if matches!(expr, Expr::Lit(_)) { "a literal" } else { "Rust" };
            self.used.insert(format!("{slot} as {way}"));
        }
        let (called, arguments) = as_call(expr).unwrap_or_default();
        if let Some(form) = forms_of(kind).iter().find(|form| form.name == called) {
            let step = slot.split(' ').next().unwrap_or(slot);
            return self.call(&format!("{step}({called})"), form, &arguments);
        }
        match (kind, text(expr)) {
            (Kind::Word(_), _) => {
                _ = self.used.insert(format!("{slot} {}", expr.to_token_stream()));
            }
            (Kind::Source, Some(written)) => self.uri(&written, Some("source")),
            (Kind::Sink, Some(written)) => self.uri(&written, Some("sink")),
            (Kind::Sink, None) if called == TO_URL => {
                self.call(TO_URL, steps::find(TO_URL).unwrap(), &arguments);
            }
            (Kind::Combine, _) if COMBINERS.contains(&called.as_str()) => {
                self.used.insert(format!("combine {called}"));
            }
            (Kind::Predicate | Kind::Assertion, Some(predicate)) => {
                let unquoted = predicate.split('\'').step_by(2).flat_map(str::split_whitespace);
                self.used.extend(unquoted.map(|word| format!("Simple {word}")));
            }
            (Kind::Expression, Some(template)) => self.used.extend(functions(&template)),
            (Kind::Expression | Kind::ClaimKey, _) if self.forms.contains(&called) => {
                self.used.insert(format!("expression {called}"));
            }
            _ => {}
        }
    }

    fn uri(&mut self, written: &str, role: Option<&str>) {
        let (scheme, path) = split_scheme(written).unwrap();
        self.used.insert(scheme.to_owned());
        self.used.extend(role.map(|role| format!("{scheme} as a {role}")));
        self.used.extend(path.split_once(':').map(|(kind, _)| format!("{scheme}{kind}")));
        for (name, value) in uri::parse(written).unwrap().options {
            let name = name.value.split_inclusive('.').next().unwrap_or_default();
            let option = format!("{scheme} {name}");
            if let [Part::Text(word)] = value.value.as_slice() {
                self.used.insert(format!("{option} {}", word.to_lowercase()));
            } else if value.value.iter().any(|part| matches!(part, Part::Function(..))) {
                self.used.insert(format!("{option} with ${{..}}"));
            }
            self.used.insert(option);
        }
    }
}

fn text(expr: &Expr) -> Option<String> {
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = expr else { return None };
    Some(text.value())
}

/// Parses a form such as `lines()`, which has the syntax of a step with no dot.
fn as_call(expr: &Expr) -> Option<(String, Vec<Argument>)> {
    let Expr::Call(call) = expr else { return None };
    let form = syntax::parse_chain(call.to_token_stream(), &mut Diagnostics::default()).pop()?;
    Some((form.name.to_string(), form.arguments))
}
