//! A route as the rules see it: what each step reads, sets and does to the body.
//!
//! The macro fills in what literals show. Where it cannot tell, it records the choice that raises
//! no finding, and `start()` puts the real value in its place.

/// A place in the user's source. It indexes a list that belongs to whoever built the outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Site(pub(crate) usize);

/// The outline of one `route!`, `steps!` or `error_handler!`.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outline {
    pub(crate) is_strict: bool,
    /// The words of its `allow(..)`.
    pub(crate) allowed: Vec<String>,
    /// The words of the warnings that the compiler has given for it.
    pub(crate) reported: Vec<String>,
    /// What the source gives. A `direct:` call brings the caller's message instead.
    pub(crate) given: Vec<Op>,
    /// The declarations, and then what the route's options read of a message that enters.
    pub(crate) entry: Vec<Op>,
    pub(crate) steps: Vec<Step>,
    pub(crate) handlers: Vec<Handler>,
    /// Whether it may run under an `on_exception` that is written elsewhere.
    pub(crate) has_unseen_handlers: bool,
    pub(crate) dead_letter: Option<Step>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) at: Site,
    pub(crate) ops: Vec<Op>,
}

/// One thing that a step does.
#[derive(Debug, PartialEq)]
pub(crate) enum Op {
    Read {
        at: Site,
        name: Name,
        usage: Usage,
    },
    /// Rust code that may read anything, and changes nothing.
    ReadAnything,
    /// `${header.a.b}`, with the text `a.b`. It reads the header of that name, or else `a`.
    ReadDotted(Site, String),
    /// `${exception}`, or one of its fields.
    ReadError(Site),
    /// Looks inside the body. `what` is the user's spelling of the read.
    ReadBody {
        at: Site,
        format: Format,
        what: String,
    },
    /// The key of an `aggregate`, when it is plain text.
    ConstantKey(Site, String),
    Set(Name),
    /// Sets a name for some messages, by a rule that users know.
    SetOptional(Name),
    /// Sets or removes a name that Rust code computes.
    ChangeComputed(Kind),
    /// An entry of `headers(..)` or `properties(..)` that is not optional.
    Require(Name),
    /// An entry of `sets` or `sets_properties`.
    Promise(Site, Name),
    /// The source gives no names of this kind but those that it lists.
    Close(Kind),
    Remove(Selection),
    RemoveProperty(String),
    SetBody(Content),
    MayFail,
    /// Fails the messages that do not pass a test.
    Validate,
    /// Rust code that may do anything to the exchange.
    Code,
    /// A `.step(..)`. Only `start()` can see inside it.
    Fragment(Option<Box<Outline>>),
    Send(Send),
    /// Chooses a reply that a broker sends once the steps have ended.
    Reply(Site),
    Enrich {
        send: Vec<Step>,
        merge: Merge,
    },
    ClaimCheck(ClaimCheck),
    Consumer(Consumer),
    /// The step's block is a transaction, which commits at its end.
    Commits,
    Stop,
    Fail,
    /// Steps that run in order.
    Block(Vec<Step>),
    /// Runs the first branch that holds. If `is_complete`, the last one always does.
    Choice {
        branches: Vec<Branch>,
        is_complete: bool,
    },
    Loop {
        test: Vec<Op>,
        steps: Vec<Step>,
        always_runs: bool,
        repeats: bool,
    },
    Children(Children),
    Try {
        steps: Vec<Step>,
        catches: Vec<Handler>,
        finally: Option<Vec<Step>>,
    },
    Breaker {
        steps: Vec<Step>,
        fallback: Option<Vec<Step>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Header,
    Property,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Name {
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// The step needs the value.
    Value,
    /// The step removes the name or spares it, which does no harm if it is not there.
    Mention,
    /// A route that is called declares it.
    Required,
    /// A filter restores it from a payload that the route has stored.
    Restored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Xml,
    /// Lines, records, or a Rust type that could be read from more than one format.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Unknown,
    /// Text that is neither JSON nor XML.
    Text,
    Json,
    Xml,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    Exact(String),
    Prefix(String),
    Regex(String),
}

/// The headers that match one of `patterns`, and none of `except`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Selection {
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) except: Vec<Pattern>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Send {
    pub(crate) at: Site,
    /// There are several if a user's sink wraps others.
    pub(crate) targets: Vec<Target>,
    pub(crate) answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Unknown,
    Direct(String),
    Seda,
    /// Inside the process, and not to a route.
    Inside,
    Outside,
}

/// What a sink does to the message that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    /// It only logs the message.
    Logged,
    Unchanged,
    /// An HTTP response replaces the body, and adds headers.
    Response,
    /// The reply to a `request` replaces the body, and adds headers.
    Reply,
    Unknown,
}

/// How `enrich` joins the original message and the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Merge {
    Reply,
    /// The original keeps its headers, and gets a new body.
    Body,
    Code,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ClaimCheck {
    pub(crate) at: Site,
    pub(crate) action: Action,
    pub(crate) slot: Slot,
    pub(crate) is_in_memory: bool,
    /// With `min_size` or `ticket()`, the step passes over small messages.
    pub(crate) only_if_large: bool,
    pub(crate) removes_on_success: bool,
    pub(crate) body: BodyRule,
    pub(crate) restored: Selection,
    pub(crate) removed: Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Store,
    Read,
    Take,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BodyRule {
    Restore,
    Keep,
    Remove,
}

/// Where a claim check keeps a payload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    /// `None` with `scope = Exchange`.
    pub(crate) repository: Option<Identity>,
    pub(crate) key: Identity,
    pub(crate) key_kind: KeyKind,
    pub(crate) is_stack: bool,
}

/// A repository or a key. Two with equal `text` are the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) text: String,
    /// Whether it also follows that another `text` means another thing. It does not for the name of
    /// a Rust variable.
    pub(crate) is_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyKind {
    Constant,
    /// `body()` or `ticket()`: whichever payload the message is a ticket for.
    Ticket,
    Template,
    Code,
}

/// An idempotent consumer. Each site is that of a risky option, if the consumer has it.
#[derive(Debug, PartialEq)]
pub(crate) struct Consumer {
    pub(crate) not_eager: Option<Site>,
    pub(crate) completion_eager: Option<Site>,
    pub(crate) transactional: Option<Site>,
    pub(crate) discards_retries: Option<Site>,
    pub(crate) skips_duplicates: Option<bool>,
    pub(crate) steps: Vec<Step>,
    pub(crate) on_duplicate: Vec<Step>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Branch {
    pub(crate) test: Vec<Op>,
    pub(crate) steps: Vec<Step>,
}

/// An `on_exception` or a `do_catch`.
#[derive(Debug, PartialEq)]
pub(crate) struct Handler {
    pub(crate) at: Site,
    pub(crate) is_catch_all: bool,
    pub(crate) continues: Option<bool>,
    pub(crate) branch: Branch,
}

/// Blocks that run on exchanges of their own.
#[derive(Debug, PartialEq)]
pub(crate) struct Children {
    pub(crate) kind: ChildKind,
    pub(crate) blocks: Vec<Vec<Step>>,
    /// How the parts or copies are collected, or the inputs of a batch combined.
    pub(crate) combine: Option<Combine>,
    pub(crate) settles_with_parent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChildKind {
    Parts,
    Copies,
    Recipients,
    Batch,
    Tap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Combine {
    JsonArray,
    Lines,
    Code,
}

/// What the rules need to know of a route's source.
#[derive(Debug, Default)]
#[allow(clippy::struct_excessive_bools)]
pub(crate) struct Source {
    pub(crate) at: Site,
    /// The name by which `direct:` calls reach the route.
    pub(crate) direct: Option<String>,
    /// Whether a handler, of this route or another, may be what sends to it.
    pub(crate) may_bring_error: bool,
    pub(crate) is_concurrent: bool,
    pub(crate) redelivers: bool,
    /// Whether it is a queue or topic that hands a failed message back, and has no dead letter.
    pub(crate) repeats_failures: bool,
    /// Whether it is a queue or topic that keeps a message until its exchange has succeeded.
    pub(crate) is_acknowledged_queue: bool,
    pub(crate) acks_on_receipt: bool,
    /// The route's `ordered_by`, if that order has to last through the source's redeliveries.
    pub(crate) ordered_by: Option<Site>,
    /// Whether it keeps an order of its own through failures, as Kafka does in a partition.
    pub(crate) has_own_order: bool,
    pub(crate) has_dead_letter: bool,
}

pub(crate) struct Route<'a> {
    pub(crate) source: Source,
    pub(crate) outline: &'a Outline,
}

/// The routes that are checked together: one in the macro, and all of a context in `start()`.
pub(crate) struct Program<'a> {
    pub(crate) routes: Vec<Route<'a>>,
    /// Whether a regex matches a header's name, or `None` if the caller cannot tell.
    pub(crate) regex_matches: RegexMatches,
}

pub(crate) type RegexMatches = fn(&str, &str) -> Option<bool>;

impl Program<'_> {
    pub(crate) fn reader_of(&self, target: &Target) -> Option<usize> {
        let Target::Direct(name) = target else { return None };
        self.routes.iter().position(|route| route.source.direct.as_ref() == Some(name))
    }
}

impl Name {
    pub(crate) fn new(kind: Kind, text: &str) -> Self {
        Self { kind, text: text.to_owned() }
    }
}

impl Selection {
    pub(crate) fn all_but(except: Vec<Pattern>) -> Self {
        Self { patterns: vec![Pattern::Prefix(String::new())], except }
    }

    /// Whether it includes the header `name`, or `None` if that depends on a regex that cannot be run.
    pub(super) fn includes(&self, name: &str, regex_matches: RegexMatches) -> Option<bool> {
        let any = |patterns: &[Pattern]| {
            let mut answer = Some(false);
            for pattern in patterns {
                match pattern.matches(name, regex_matches) {
                    Some(true) => return Some(true),
                    Some(false) => {}
                    None => answer = None,
                }
            }
            answer
        };
        match (any(&self.patterns), any(&self.except)) {
            (Some(false), _) | (_, Some(true)) => Some(false),
            (Some(true), Some(false)) => Some(true),
            _ => None,
        }
    }

    /// The headers that it includes by their whole names.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().filter_map(Pattern::as_name)
    }

    pub(super) fn has_only_names(&self) -> bool {
        self.names().count() == self.patterns.len()
    }
}

impl Pattern {
    pub(crate) fn as_name(&self) -> Option<&str> {
        if let Self::Exact(name) = self { Some(name) } else { None }
    }

    fn matches(&self, name: &str, regex_matches: RegexMatches) -> Option<bool> {
        match self {
            Self::Exact(exact) => Some(name.eq_ignore_ascii_case(exact)),
            Self::Prefix(prefix) => {
                Some(name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix)))
            }
            Self::Regex(regex) => regex_matches(regex, name),
        }
    }
}

impl Identity {
    pub(super) fn may_equal(&self, other: &Self) -> bool {
        self.text == other.text || !self.is_exact || !other.is_exact
    }
}

impl Slot {
    /// Whether the two may be in one repository, and both be values or both be stacks.
    pub(super) fn may_be_beside(&self, other: &Self) -> bool {
        self.is_stack == other.is_stack
            && match (&self.repository, &other.repository) {
                (Some(own), Some(other)) => own.may_equal(other),
                (own, other) => own == other,
            }
    }
}
