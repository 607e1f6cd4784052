//! What steps and endpoints do to a message, for the flow checks. What a step reads needs no entry:
//! it follows from the expressions among its arguments.

use crate::flow::rules::outline::{ChildKind, Kind};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// It changes nothing, and runs its block, if it has one, in order.
    None,
    /// Like `None`, but it never fails, even if an expression does.
    Logs,
    /// Like `None`, but it can fail at any point of its block.
    Limits,
    /// It changes nothing, and can fail only if it takes its wait from the message.
    Waits,
    Validates,
    Stops,
    Fails,
    /// Its arguments name headers or properties that come with the message.
    Declares(Kind),
    /// It sets the header or property that its first argument names.
    Sets(Kind),
    RemovesHeaders,
    RemovesProperty,
    /// Its first argument becomes the body.
    SetsBody,
    /// It reads the body as a Rust type, and replaces it.
    Decodes,
    /// It replaces a typed body, which rustc checks.
    Transforms,
    /// It writes the body in the format that its first argument names.
    Marshals,
    /// It reads the format that its first argument names.
    Unmarshals,
    Replies,
    RunsCode,
    RunsFragment,
    Sends,
    Enriches,
    /// It runs an SQL statement, whose rows become the body if it gives any.
    RunsStatement,
    /// Like `Limits`, and what its block has done is committed at the end.
    Commits,
    /// It reads a file or an object into the body.
    ReadsEndpoint,
    /// It sends, and goes on with the reply.
    Requests,
    ChecksClaim,
    SkipsDuplicates,
    /// It runs its block if its predicate holds, or the first of its branches that holds.
    Chooses,
    Loops,
    /// It runs its block, or sends, on exchanges of their own.
    Spawns(ChildKind),
    Tries,
    BreaksCircuit,
}

/// Who makes the messages that a source delivers, and so which names they can have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// The source itself, so there are no headers but its own.
    Source,
    /// An HTTP client, which can send any header but the library's.
    Client,
    /// Any program, which may be another route with its dead letters and tickets.
    Program,
    /// A route of this process, whose properties come too.
    Route,
}
