//! Routes, the messages to send them, and the differences that may show.

use std::collections::BTreeMap;

use crate::code::Code;

/// The id of a row in `docs/apache-camel.md`.
pub type Id = &'static str;

/// `body` and the headers, each as `TYPE:TEXT`.
pub type Input = BTreeMap<&'static str, String>;

/// What the probes saw of one input, and then how it ended.
pub type Outcome = Vec<String>;

/// An outcome for each input and one for stopping, or why the routes were refused.
pub type Answer = Result<Vec<Outcome>, Vec<String>>;

/// From an input and Camel's outcome, to a difference and what it makes of our outcome.
pub type Rule = dyn Fn(&Input, &Outcome) -> Option<(Id, Outcome)>;

pub struct Case {
    pub rust: Vec<String>,
    /// First the same routes in Camel's XML. Then, fewest differences first, routes that make
    /// Camel behave as those differences say that we do.
    pub xml: Vec<(Vec<Id>, String)>,
    pub inputs: Vec<Input>,
    /// Differences that may make the macro refuse, each with words from its error.
    pub refusals: Vec<(Id, &'static str)>,
    pub rule: Box<Rule>,
}

impl Case {
    pub fn new(inputs: Vec<Input>, routes: &[Code]) -> Self {
        Self::rewritten(inputs, &[], |_| routes.to_vec())
    }

    /// `routes` is called with each subset of `differences`, and rewrites Camel's side for those.
    pub fn rewritten(
        inputs: Vec<Input>,
        differences: &[Id],
        routes: impl Fn(&[Id]) -> Vec<Code>,
    ) -> Self {
        let mut subsets = vec![Vec::new()];
        for id in differences {
            subsets.extend(subsets.clone().into_iter().map(|subset| [subset, vec![*id]].concat()));
        }
        subsets.sort_by_key(Vec::len);
        let mut xml: Vec<(Vec<Id>, String)> = Vec::new();
        for subset in subsets {
            let text =
                format!("<routes>{}</routes>", routes(&subset).into_iter().sum::<Code>().xml);
            if xml.iter().all(|(_, earlier)| *earlier != text) {
                xml.push((subset, text));
            }
        }
        let rust = routes(&[]).into_iter().map(|route| route.rust).collect();
        Self { rust, xml, inputs, refusals: Vec::new(), rule: Box::new(|_, _| None) }
    }

    pub fn refused_as(self, refusals: impl IntoIterator<Item = (Id, &'static str)>) -> Self {
        Self { refusals: refusals.into_iter().collect(), ..self }
    }

    pub fn ruled_by(
        self,
        rule: impl Fn(&Input, &Outcome) -> Option<(Id, Outcome)> + 'static,
    ) -> Self {
        Self { rule: Box::new(rule), ..self }
    }
}

/// A value of `null` leaves its name out.
pub fn input(values: &[(&'static str, &str)]) -> Input {
    let present = values.iter().filter(|(_, value)| *value != "null");
    present.map(|(name, value)| (*name, (*value).to_owned())).collect()
}

pub fn outcome(events: &[&str]) -> Outcome {
    events.iter().map(ToString::to_string).collect()
}
