//! Tests of the macros as a whole. A test of one module stays in that module.

mod doc_tests;
mod flow;
mod habits;
mod never_panics;
mod simple;
mod to_url;
