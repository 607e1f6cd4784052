//! The core, through its public API, with no server.

mod article;
mod claim_check;
mod context;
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
mod repositories;
mod simple;
mod steps;
mod testing;
mod threads;
