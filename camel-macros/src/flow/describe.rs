//! A checked tree to an outline.

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::{Expr, ExprLit, Lit};

use super::rules::outline::{
    self, Branch, ChildKind, Children, Consumer, Content, Format, Handler, Kind, Merge, Name, Op,
    Outline, Pattern, Selection, Site, Usage,
};
use super::{claim_check, endpoints, reads};
use crate::table::effects::Effect;
use crate::table::steps::{Body, Place};
use crate::tree::{self, Combine, Endpoint, Fragment, Step, Value};

/// Gives the site of a span in a step. A warning needs the span, and `start()` the step.
pub(crate) type Locate<'a> = &'a dyn Fn(&Step, Span) -> Site;

/// The parts of one macro call.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    /// `None` in a `steps!` or an `error_handler!`.
    pub(crate) source: Option<&'a Step>,
    pub(crate) options: &'a [Step],
    pub(crate) steps: &'a [Step],
    pub(crate) warnings: &'a tree::Warnings,
}

impl<'a> Parts<'a> {
    pub(crate) fn of_route(route: &'a tree::Route) -> Self {
        let steps = Self::of_fragment(&route.fragment);
        Self { source: Some(&route.source), options: &route.options, ..steps }
    }

    pub(crate) fn of_fragment(fragment: &'a Fragment) -> Self {
        Self { source: None, options: &[], steps: &fragment.steps, warnings: &fragment.warnings }
    }

    pub(crate) fn of_policy(policy: &'a Fragment) -> Self {
        Self { options: &policy.steps, steps: &[], ..Self::of_fragment(policy) }
    }

    pub(crate) fn option(self, name: &str) -> Option<&'a Step> {
        self.options.iter().find(|option| option.spec.name == name)
    }
}

pub(crate) fn outline(parts: Parts<'_>, locate: Locate<'_>) -> Outline {
    let describer = Describer { locate };
    let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
    let mut entry: Vec<Op> = parts.options.iter().flat_map(declarations).collect();
    for step in parts.source.into_iter().chain(parts.option("threads")) {
        entry.extend(reads::of_step(step, locate).into_iter().filter(|op| *op != Op::MayFail));
    }
    let handlers = parts.options.iter().filter(|option| option.spec.selects_errors());
    Outline {
        is_strict: parts.option("strict").is_some(),
        allowed: owned(&parts.warnings.allowed),
        reported: owned(&parts.warnings.reported),
        given: parts.source.map(endpoints::given).unwrap_or_default(),
        entry,
        steps: describer.block(parts.steps),
        handlers: handlers.map(|handler| describer.handler(handler)).collect(),
        has_unseen_handlers: parts.source.is_none() || parts.option("error_handler").is_some(),
        dead_letter: parts.option("dead_letter").map(|option| describer.step(option)),
    }
}

fn declarations(option: &Step) -> Vec<Op> {
    let Effect::Declares(kind) = option.spec.effect else { return Vec::new() };
    let required = names(option.arguments.first(), kind).map(Op::Require);
    required.chain(names(value_of(option, "optional"), kind).map(Op::SetOptional)).collect()
}

fn names(list: Option<&Value>, kind: Kind) -> impl Iterator<Item = Name> {
    let names = if let Some(Value::Names(names)) = list { names.as_slice() } else { &[] };
    names.iter().map(move |name| Name::new(kind, name))
}

pub(super) fn value_of<'a>(step: &'a Step, option: &str) -> Option<&'a Value> {
    step.option(option).map(|(_, value)| value)
}

/// The value of a flag, or `None` if Rust code computes it.
fn flag(step: &Step, option: &str, default: bool) -> Option<bool> {
    if step.option(option).is_none() {
        return Some(default);
    }
    [true, false].into_iter().find(|value| step.flag_set_to(option, *value).is_some())
}

pub(crate) fn literal_count(count: &Value) -> Option<usize> {
    let Value::Number(_, Expr::Lit(ExprLit { lit: Lit::Int(count), .. })) = count else {
        return None;
    };
    count.base10_parse().ok()
}

struct Describer<'a> {
    locate: Locate<'a>,
}

impl Describer<'_> {
    fn at(&self, step: &Step) -> Site {
        (self.locate)(step, step.span)
    }

    fn block(&self, steps: &[Step]) -> Vec<outline::Step> {
        steps.iter().map(|step| self.step(step)).collect()
    }

    fn clause(&self, owner: &Step, name: &str) -> Option<Vec<outline::Step>> {
        let clause = owner.clauses.iter().find(|clause| clause.spec.name == name)?;
        Some(self.block(&clause.block))
    }

    fn step(&self, step: &Step) -> outline::Step {
        let mut ops = self.effect(step, reads::of_step(step, self.locate));
        for (option, kind) in [("sets", Kind::Header), ("sets_properties", Kind::Property)] {
            if let Some((option, list)) = step.option(option) {
                let at = (self.locate)(step, option.span());
                ops.extend(names(Some(list), kind).map(|name| Op::Promise(at, name)));
            }
        }
        outline::Step { at: self.at(step), ops }
    }

    /// Adds what the step does to `ops`, which hold what it reads.
    fn effect(&self, step: &Step, mut ops: Vec<Op>) -> Vec<Op> {
        let at = self.at(step);
        let first = step.arguments.first();
        match step.spec.effect {
            Effect::None | Effect::Declares(_) => ops.push(Op::Block(self.block(&step.block))),
            Effect::Logs => ops.retain(|op| *op != Op::MayFail),
            Effect::Limits => ops.extend([Op::MayFail, Op::Block(self.block(&step.block))]),
            Effect::Validates => ops.push(Op::Validate),
            Effect::Stops => ops.push(Op::Stop),
            Effect::Fails => ops.push(Op::Fail),
            Effect::Sets(kind) => ops.push(match first {
                Some(Value::Name(tree::Name::Literal(name))) => Op::Set(Name::new(kind, name)),
                _ => Op::ChangeComputed(kind),
            }),
            Effect::RemovesHeaders => ops.extend(removal(step, at)),
            Effect::RemovesProperty => ops.extend(property_removal(first, at)),
            Effect::SetsBody => ops.extend(reads::content(first).map(Op::SetBody)),
            Effect::Decodes => {
                ops.extend(reads::of_decoding(step, at));
                ops.extend([Op::MayFail, Op::SetBody(Content::Unknown)]);
            }
            Effect::Transforms => ops.extend([Op::MayFail, Op::SetBody(Content::Unknown)]),
            Effect::Marshals | Effect::Unmarshals => ops.extend(conversion(step, at)),
            Effect::Replies => {
                let headers = patterns(value_of(step, "headers"));
                ops.extend(mentions(&headers, Usage::Value, at));
                ops.push(Op::ReadAnything);
            }
            Effect::RunsCode => ops.push(Op::Code),
            Effect::RunsFragment => ops.push(Op::Fragment(None)),
            Effect::Sends => ops = self.sends(step).into_iter().flat_map(|it| it.ops).collect(),
            Effect::Enriches => {
                let merge = match (step.option("reply"), step.option("combine")) {
                    (Some(_), _) => Merge::Body,
                    (None, Some(_)) => Merge::Code,
                    (None, None) => Merge::Reply,
                };
                ops = vec![Op::MayFail, Op::Enrich { send: self.sends(step), merge }];
            }
            Effect::ChecksClaim => ops.extend(claim_check::describe(step, at).map(Op::ClaimCheck)),
            Effect::SkipsDuplicates => ops.extend([Op::MayFail, self.consumer(step)]),
            Effect::Chooses => ops = vec![self.choice(step)],
            Effect::Loops => ops = self.rounds(step, ops),
            Effect::Spawns(kind) => {
                if kind == ChildKind::Batch {
                    ops.extend(reads::plain_text(first).map(|text| Op::ConstantKey(at, text)));
                }
                ops.push(Op::Children(self.children(step, kind)));
            }
            Effect::Tries => {
                let catches = step.clauses.iter().filter(|clause| clause.spec.selects_errors());
                ops.push(Op::Try {
                    steps: self.block(&step.block),
                    catches: catches.map(|catch| self.handler(catch)).collect(),
                    finally: self.clause(step, "do_finally"),
                });
            }
            Effect::BreaksCircuit => ops.push(Op::Breaker {
                steps: self.block(&step.block),
                fallback: self.clause(step, "on_fallback"),
            }),
        }
        ops
    }

    /// A step for each of the step's sinks, which fills in its URI and sends.
    fn sends(&self, step: &Step) -> Vec<outline::Step> {
        let sinks = step.arguments.iter().flat_map(|argument| match argument {
            Value::Endpoint(sink) => std::slice::from_ref(sink),
            Value::Endpoints(sinks) => sinks,
            _ => &[],
        });
        let send = |sink: &Endpoint| {
            let span = if let Endpoint::Uri { span, .. } = sink { *span } else { step.span };
            let at = (self.locate)(step, span);
            let mut ops = reads::unless_typed(step, reads::of_endpoint(sink, at));
            let listed = endpoints::listed_headers(sink).into_iter();
            ops.extend(listed.map(|name| Op::Read { at, name, usage: Usage::Mention }));
            ops.push(Op::Send(endpoints::send(sink, at)));
            if sink.is_to_url() {
                ops.push(Op::SetOptional(Name::new(Kind::Header, "Location")));
            }
            outline::Step { at: self.at(step), ops }
        };
        sinks.map(send).collect()
    }

    fn branch(&self, step: &Step) -> Branch {
        Branch { test: reads::of_step(step, self.locate), steps: self.block(&step.block) }
    }

    fn choice(&self, step: &Step) -> Op {
        let branches = match step.spec.body {
            Body::Branches => step.block.as_slice(),
            _ => std::slice::from_ref(step),
        };
        Op::Choice {
            branches: branches.iter().map(|branch| self.branch(branch)).collect(),
            is_complete: branches
                .last()
                .is_some_and(|last| last.spec.place == Place::Branch && last.arguments.is_empty()),
        }
    }

    fn rounds(&self, step: &Step, test: Vec<Op>) -> Vec<Op> {
        let is_counted = matches!(step.arguments.first(), Some(Value::Number(..)));
        let count = step.arguments.first().and_then(literal_count);
        let rounds = Op::Loop {
            test,
            steps: self.block(&step.block),
            always_runs: count.is_some_and(|count| count > 0),
            repeats: !is_counted || count.is_some_and(|count| count > 1),
        };
        // A `loop_while` fails when it passes its `max`.
        if is_counted { vec![rounds] } else { vec![rounds, Op::MayFail] }
    }

    fn handler(&self, step: &Step) -> Handler {
        let last_word = match step.arguments.first() {
            Some(Value::Rust(error)) => error.to_token_stream().into_iter().last(),
            _ => None,
        };
        let span = step.option("continued").map_or(step.span, |(option, _)| option.span());
        Handler {
            at: (self.locate)(step, span),
            is_catch_all: step.option("matches").is_none()
                && last_word.is_some_and(|word| word.to_string() == "CamelError"),
            continues: flag(step, "continued", false),
            branch: self.branch(step),
        }
    }

    fn consumer(&self, step: &Step) -> Op {
        let site = |span: Option<Span>| span.map(|span| (self.locate)(step, span));
        let skips = step.option("in_flight").filter(|(_, choice)| choice.as_word() == Some("Skip"));
        let skips = skips.map(|(option, _)| Ident::span(option));
        Op::Consumer(Consumer {
            not_eager: site(step.flag_set_to("eager", false)),
            completion_eager: site(step.flag_set_to("completion_eager", true)),
            transactional: site(step.flag_set_to("transactional", true)),
            discards_retries: site(step.flag_set_to("remove_on_failure", false).or(skips)),
            skips_duplicates: flag(step, "skip_duplicate", true),
            steps: self.block(&step.block),
            on_duplicate: self.clause(step, "on_duplicate").unwrap_or_default(),
        })
    }

    /// What `split(form_files())` sets on each part, as if by a first step of its block.
    fn file_properties(&self, split: &Step) -> Option<outline::Step> {
        let Some(Value::Splitter(tree::Splitter::Form(form))) = split.arguments.first() else {
            return None;
        };
        let set = |name: &&str| Op::Set(Name::new(Kind::Property, name));
        let ops = super::rules::built_in::FORM_FILE.iter().map(set).collect();
        (form.spec.name == "form_files").then(|| outline::Step { at: self.at(split), ops })
    }

    fn children(&self, step: &Step, kind: ChildKind) -> Children {
        let one_each = |steps: Vec<outline::Step>| steps.into_iter().map(|it| vec![it]).collect();
        let blocks = match kind {
            ChildKind::Parts => {
                vec![
                    self.file_properties(step).into_iter().chain(self.block(&step.block)).collect(),
                ]
            }
            ChildKind::Batch => vec![self.block(&step.block)],
            ChildKind::Copies => one_each(self.block(&step.block)),
            ChildKind::Recipients | ChildKind::Tap => one_each(self.sends(step)),
        };
        let combine = match value_of(step, "collect").or(value_of(step, "combine")) {
            None if kind == ChildKind::Batch => Some(outline::Combine::JsonArray),
            None | Some(Value::Combine(Combine::Nothing)) => None,
            Some(Value::Combine(Combine::Named("JsonArray"))) => Some(outline::Combine::JsonArray),
            Some(Value::Combine(Combine::Named(_))) => Some(outline::Combine::Lines),
            Some(_) => Some(outline::Combine::Code),
        };
        let settles_with_parent = flag(step, "settle_with_parent", false) != Some(false);
        Children { kind, blocks, combine, settles_with_parent }
    }
}

fn patterns(value: Option<&Value>) -> Vec<Pattern> {
    match value {
        Some(Value::Pattern(pattern)) => claim_check::patterns(std::slice::from_ref(pattern)),
        Some(Value::Patterns(patterns)) => claim_check::patterns(patterns),
        Some(Value::Name(tree::Name::Literal(name))) => vec![Pattern::Exact(name.clone())],
        _ => Vec::new(),
    }
}

/// A read of each header that one of `patterns` names in full.
fn mentions(patterns: &[Pattern], usage: Usage, at: Site) -> impl Iterator<Item = Op> {
    let names = patterns.iter().filter_map(Pattern::as_name);
    names.map(move |name| Op::Read { at, name: Name::new(Kind::Header, name), usage })
}

fn removal(step: &Step, at: Site) -> Vec<Op> {
    let except = patterns(value_of(step, "except"));
    let patterns = patterns(step.arguments.first());
    if patterns.is_empty() {
        return vec![Op::ChangeComputed(Kind::Header)];
    }
    let named = [&patterns, &except].into_iter().flat_map(|it| mentions(it, Usage::Mention, at));
    let mut ops: Vec<Op> = named.collect();
    ops.push(Op::Remove(Selection { patterns, except }));
    ops
}

fn property_removal(name: Option<&Value>, at: Site) -> Vec<Op> {
    let Some(Value::Name(tree::Name::Literal(name))) = name else {
        return vec![Op::ChangeComputed(Kind::Property)];
    };
    let mention = Op::Read { at, name: Name::new(Kind::Property, name), usage: Usage::Mention };
    vec![mention, Op::RemoveProperty(name.clone())]
}

fn conversion(step: &Step, at: Site) -> Vec<Op> {
    let Some(Value::Format(form)) = step.arguments.first() else { return Vec::new() };
    let what = format!("{}({}())", step.spec.name, form.spec.name);
    let read = |format| Some(Op::ReadBody { at, format, what });
    let (read, content) = match (step.spec.effect, form.spec.name) {
        // Any body can be written as JSON: text becomes a string.
        (Effect::Marshals, "json") => (None, Content::Json),
        // These hold any bytes, and a reader of text unpacks gzip by itself.
        (Effect::Marshals, "base64") => (None, Content::Text),
        (Effect::Marshals, "gzip") => (None, Content::Unknown),
        (_, "base64" | "gzip") => (read(Format::Other), Content::Unknown),
        (Effect::Marshals, "xml") => (read(Format::Json), Content::Xml),
        (Effect::Marshals, _) => (read(Format::Json), Content::Text),
        (_, "xml") => (read(Format::Xml), Content::Xml),
        (_, "json") => (read(Format::Json), Content::Json),
        _ => (read(Format::Other), Content::Json),
    };
    read.into_iter().chain([Op::MayFail, Op::SetBody(content)]).collect()
}
