//! Explains each difference between two answers, and holds the explanations against the manual.

use std::collections::BTreeSet;

use crate::case::{Answer, Case, Id, Outcome};

/// The differences that explain our answer, which are none if it is Camel's.
pub fn explain(case: &Case, camel: &[Answer], ours: &Answer) -> Result<BTreeSet<Id>, String> {
    let ours = match ours {
        Ok(outcomes) => outcomes,
        Err(_) if is_refusal(&camel[0]) => return Ok(BTreeSet::new()),
        Err(errors) => return errors.iter().map(|error| refusal(case, error)).collect(),
    };
    let mut nearest: Option<Vec<String>> = None;
    for ((rewrites, _), answer) in case.xml.iter().zip(camel) {
        let Ok(outcomes) = answer else { continue };
        let (ids, mismatches) = compare(case, outcomes, ours);
        if mismatches.is_empty() {
            return Ok(ids.into_iter().chain(rewrites.iter().copied()).collect());
        }
        if nearest.as_ref().is_none_or(|nearest| mismatches.len() < nearest.len()) {
            nearest = Some(mismatches);
        }
    }
    Err(nearest.map_or_else(|| format!("  only Camel refuses: {:?}", camel[0]), |it| it.join("\n")))
}

/// Camel finds some mistakes only when a message comes.
fn is_refusal(camel: &Answer) -> bool {
    let Ok(outcomes) = camel else { return true };
    let mut endings = outcomes.iter().filter_map(|outcome| outcome.last()).peekable();
    endings.peek().is_some() && endings.all(|end| end == "failed otherwise")
}

fn refusal(case: &Case, error: &str) -> Result<Id, String> {
    let expected = case.refusals.iter().find(|(_, words)| error.contains(words));
    expected.map(|(id, _)| *id).ok_or_else(|| format!("  only we refuse: {error}"))
}

fn compare(case: &Case, camel: &[Outcome], ours: &[Outcome]) -> (BTreeSet<Id>, Vec<String>) {
    let (mut ids, mut mismatches) = (BTreeSet::new(), Vec::new());
    if camel.len() != ours.len() || ours.is_empty() {
        mismatches.push(format!("  Camel has {} outcomes, and we {}", camel.len(), ours.len()));
    }
    for (index, (camel, ours)) in camel.iter().zip(ours).enumerate() {
        let input = case.inputs.get(index);
        match input.and_then(|input| (case.rule)(input, camel)) {
            _ if camel == ours => {}
            Some((id, predicted)) if predicted == *ours => _ = ids.insert(id),
            _ => mismatches.push(format!("  {input:?}\n    Camel {camel:?}\n    here  {ours:?}")),
        }
    }
    (ids, mismatches)
}

/// The ids in the first column of the manual's tables that have one.
pub fn listed(manual: &str) -> BTreeSet<&str> {
    let tables = manual.split("\n\n").filter(|block| block.starts_with("| Id |"));
    tables
        .flat_map(str::lines)
        .filter_map(|row| row.strip_prefix("| `")?.split('`').next())
        .collect()
}

pub fn disagreements(seen: &BTreeSet<&str>, listed: &BTreeSet<&str>) -> Vec<String> {
    let unlisted = seen.difference(listed).map(|id| format!("`{id}` is not in the manual"));
    let gone = listed.difference(seen).map(|id| format!("`{id}` is in the manual, and has gone"));
    unlisted.chain(gone).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::{input, outcome};
    use crate::code::probe;

    fn case() -> Case {
        Case::rewritten(vec![input(&[])], &["rewritten"], |ids| vec![probe(&ids.concat())])
            .refused_as([("strict", "must be quoted")])
            .ruled_by(|_, _| Some(("ruled", outcome(&["held"]))))
    }

    fn explained(ours: &Answer) -> Option<Vec<Id>> {
        let camel = ["ok", "failed io"].map(|end| Ok(vec![outcome(&[end])]));
        explain(&case(), &camel, ours).ok().map(Vec::from_iter)
    }

    #[test]
    fn a_difference_is_explained_only_by_what_predicts_it() {
        let ending = |end| explained(&Ok(vec![outcome(&[end])]));
        assert_eq!(ending("ok"), Some(vec![]));
        assert_eq!(ending("held"), Some(vec!["ruled"]));
        assert_eq!(ending("failed io"), Some(vec!["rewritten"]));
        assert_eq!(ending("failed format"), None);
    }

    #[test]
    fn a_missing_outcome_is_a_difference() {
        assert_eq!(explained(&Ok(vec![])), None);
        assert_eq!(explained(&Ok(vec![outcome(&["ok"]); 2])), None);
    }

    #[test]
    fn each_error_of_a_refusal_must_be_expected() {
        assert_eq!(explained(&Err(outcome(&["text must be quoted"]))), Some(vec!["strict"]));
        assert_eq!(explained(&Err(outcome(&["text must be quoted", "unknown operator"]))), None);
    }

    #[test]
    fn the_manual_lists_all_that_was_seen_and_no_more() {
        let listed =
            listed("| Camel |\n|---|\n| `other` |\n\n| Id |\n|---|\n| `old` |\n| `kept` |");
        assert_eq!(
            disagreements(&["kept", "new"].into(), &listed),
            ["`new` is not in the manual", "`old` is in the manual, and has gone"]
        );
    }
}
