//! Compiles the back ends as if a stranger had written them, so that a back end which names
//! anything private fails `scripts/lint`. Here `crate::` leads only to the public API and the kit.

#![allow(dead_code, unused_imports, reason = "nothing uses the back ends here")]
#![allow(clippy::all, clippy::pedantic, reason = "they are linted as part of the library")]

use camel_runtime::*;

#[path = "../src/backends/mod.rs"]
mod backends;
