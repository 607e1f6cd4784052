//! The language as data. Names, did-you-mean and the checks of options all come from here.

pub(crate) mod effects;
pub(crate) mod endpoints;
pub(crate) mod forms;
pub(crate) mod java;
pub(crate) mod steps;
