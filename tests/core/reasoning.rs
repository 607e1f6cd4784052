//! The compiler's reasoning about predicates, held to what the runtime's comparisons really give.

#[path = "../../camel-macros/src/check/slips/logic.rs"]
mod logic;

use camel_runtime::Json;
use camel_runtime::prelude::*;
use logic::{Constant, Formula, Test, may_hold};
use support::Running;

/// Gives the predicates, and a route that sets a property named after each one that holds.
macro_rules! predicates {
    ($($predicate:literal)+) => {{
        let mut index = 0..;
        let route = route! {
            from("direct:in")
                $(.filter($predicate) { .set_property(index.next().unwrap().to_string(), true) })+
        };
        ([$($predicate),+], route)
    }};
}

/// Reads `${header.v} OPERATOR CONSTANT` as the macro does.
fn formula(predicate: &str) -> Formula {
    let Some((operator, constant)) = predicate["${header.v}".len()..].trim().split_once(' ') else {
        return Formula::Atom("v".to_owned(), Test::Truthy);
    };
    let operator = match operator {
        "==" => "Equal",
        "=~" => "EqualIgnoringCase",
        ">" => "Greater",
        ">=" => "GreaterOrEqual",
        "<" => "Less",
        "<=" => "LessOrEqual",
        "startsWith" => "StartsWith",
        "endsWith" => "EndsWith",
        _ => "Contains",
    };
    let constant = match constant {
        "null" => Constant::Null,
        "true" | "false" => Constant::Text(constant),
        quoted if quoted.starts_with('\'') => Constant::Text(quoted.trim_matches('\'')),
        number => Constant::Number(number),
    };
    Formula::compare("v", operator, constant)
}

fn values() -> Vec<Value> {
    let texts = [
        "",
        " ",
        "a",
        "A",
        "ab",
        "aB",
        "b",
        "ba",
        "5",
        "+5",
        "05.0",
        "5.",
        "5a",
        "5.25",
        "-0",
        "1e3",
        "1000",
        "5.0000000000000001",
        "true",
        "false",
        "FALSE",
        "null",
        "[]",
        r#"["ab"]"#,
        "2024-01-01",
    ];
    let json = ["1e3", "5.0", "[]", "{}", r#"["ab"]"#, r#"["a",5]"#, "[5]", "false", "null"];
    let mut values: Vec<Value> = texts.map(Value::from).into();
    values.extend(json.map(|json| Value::Json(json.parse::<Json>().unwrap())));
    values.extend([-1, 0, 5, 6, 1000].map(Value::from));
    values.extend([5.0, 5.5, f64::NAN, f64::INFINITY].map(Value::from));
    values.extend([b"a".as_slice(), b"5", b"a\xff"].map(Value::from));
    values.extend([Value::Null, true.into(), false.into()]);
    values
}

#[tokio::test]
async fn what_the_compiler_calls_impossible_holds_of_no_value() {
    let (predicates, route) = predicates!(
        "${header.v}" "${header.v} == null" "${header.v} == true" "${header.v} == false" "${header.v} == ''"
        "${header.v} == 'a'" "${header.v} == 'ab'" "${header.v} == 5" "${header.v} == '+5.0'" "${header.v} == '5.'"
        "${header.v} == 0" "${header.v} == 1000" "${header.v} == '1e3'" "${header.v} == '[]'"
        "${header.v} == '[\"ab\"]'" "${header.v} == '2024-01-01'" "${header.v} == '5.0000000000000001'"
        "${header.v} =~ 'A'" "${header.v} =~ 'ab'" "${header.v} =~ '5'"
        "${header.v} > 5" "${header.v} >= 5" "${header.v} < 5.5" "${header.v} <= -0" "${header.v} > '5'"
        "${header.v} startsWith 'a'" "${header.v} startsWith 'ab'" "${header.v} startsWith '5'"
        "${header.v} endsWith 'a'" "${header.v} endsWith 'ba'" "${header.v} contains 'a'" "${header.v} contains 'ab'"
    );
    let running = Running::route(route).await;
    let mut answers = Vec::new();
    for value in values() {
        let done = running.send(Message::new("").with_header("v", value.clone())).await.unwrap();
        let holds = |index: usize| done.property(&index.to_string()).is_some();
        answers.push((value, (0..predicates.len()).map(holds).collect::<Vec<_>>()));
    }

    let formulas = predicates.map(|predicate| [formula(predicate).negated(), formula(predicate)]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut impossible = 0;
    for _ in 0..20_000 {
        // The predicate is `(a || b) && c && ..`, in which any term may be negated.
        let mut term = || (random.usize(..predicates.len()), random.bool());
        let groups = [vec![term()], vec![term()], vec![term(), term()]];
        let groups = &groups[..random.usize(2..=3)];
        let any = |group: &Vec<(usize, bool)>| {
            Formula::Any(
                group
                    .iter()
                    .map(|&(index, wanted)| formulas[index][usize::from(wanted)].clone())
                    .collect(),
            )
        };
        let all = Formula::All(groups.iter().map(any).collect());
        if may_hold(&[(&all, true)]) {
            continue;
        }
        impossible += 1;
        for (value, holds) in &answers {
            let passes = |group: &Vec<(usize, bool)>| {
                group.iter().any(|&(index, wanted)| holds[index] == wanted)
            };
            assert!(!groups.iter().all(passes), "{value:?} passes {all:?}");
        }
    }
    assert!(impossible > 2000, "only {impossible} were found impossible");
}
