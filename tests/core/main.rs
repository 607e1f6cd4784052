//! The core, through its public API, with no server.

mod article;
mod claim_check;
mod context;
mod dead_letter;
mod do_try;
mod endpoints;
mod faults;
mod filters;
mod functions;
mod hazards;
mod idempotent;
mod keys;
mod large_routes;
mod leases;
mod messages;
mod on_exception;
mod outcomes;
mod redelivery;
mod repositories;
mod simple;
mod steps;
mod testing;
mod threads;
