//! Finding a call's name in the table of steps, and explaining a name that is not there.

use crate::suggest::{nearest, normalized};
use crate::syntax::Call;
use crate::table::java;
use crate::table::steps::{self, Place, STEPS, StepSpec};

/// A call with its entry in the table. A misspelt call gets the nearest entry, so that the calls
/// around it are checked as the author meant them.
pub(super) struct Resolved {
    pub(super) call: Call,
    pub(super) spec: Option<&'static StepSpec>,
}

impl Resolved {
    pub(super) fn new(call: Call) -> Self {
        let name = call.name.to_string();
        let has_better_advice =
            java::step_advice(&name).is_some() || owner_of_option(&name).is_some();
        let guess =
            || nearest(&name, STEPS.iter().map(|spec| spec.name)).filter(|_| !has_better_advice);
        Self { spec: steps::find(&name).or_else(|| steps::find(guess()?)), call }
    }

    pub(super) fn place(&self) -> Option<Place> {
        self.spec.map(|spec| spec.place)
    }

    pub(super) fn is_exact_match(&self) -> bool {
        self.spec.is_some_and(|spec| self.call.name == spec.name)
    }
}

/// Finds a step that has an option called `name`, and returns the step's name and the option's
/// correct spelling.
fn owner_of_option(name: &str) -> Option<(&'static str, &'static str)> {
    let name = normalized(name);
    let option_of = |spec: &StepSpec| {
        spec.options
            .iter()
            .find(|(option, _)| normalized(option) == name)
            .map(|(option, _)| (spec.name, *option))
    };
    STEPS.iter().find_map(option_of)
}

pub(super) fn unknown_step(name: &str, guess: Option<&StepSpec>) -> String {
    if let Some(advice) = java::step_advice(name) {
        return format!("there is no `.{name}(..)`: {advice}");
    }
    if let Some((owner, option)) = owner_of_option(name).filter(|_| guess.is_none()) {
        return format!("`{option}` is an option, not a step: write `.{owner}(.., {option} = ..)`");
    }
    match guess {
        Some(spec) if normalized(name) == normalized(spec.name) => {
            format!("`{name}` is spelt `{}` here", spec.name)
        }
        Some(spec) => format!("unknown step `{name}`; did you mean `{}`?", spec.name),
        None => {
            let steps: Vec<&str> = STEPS
                .iter()
                .filter(|spec| spec.place == Place::Step)
                .map(|spec| spec.name)
                .collect();
            format!("unknown step `{name}`; the steps are {}", steps.join(", "))
        }
    }
}
