//! Each name that a user of Apache Camel may write is accepted, or gets an answer of its own.

mod forms;
mod manual;

use crate::diagnostics::Diagnostics;
use crate::suggest::normalized;
use crate::{check, syntax};

/// For each scheme that has options, routes with `OPTION` in a URI: as a source, then as a sink.
const PLACES_OF_OPTIONS: &[(&str, &[&str])] = &[
    ("direct:", &[r#"from("direct:a?OPTION")"#]),
    ("seda:", &[r#"from("seda:a?OPTION")"#]),
    ("log:", &[r#".to("log:a?OPTION")"#]),
    ("timer:", &[r#"from("timer:a?OPTION")"#]),
    ("cron:", &[r#"from("cron:a?schedule=@daily&OPTION")"#, r#"from("cron:a?OPTION")"#]),
    ("file:", &[r#"from("file:a?OPTION")"#, r#".to("file:a?OPTION")"#]),
    ("jms:", &[r#"from("jms:topic:a?OPTION")"#, r#".to("jms:queue:a?OPTION")"#]),
    (
        "kafka:",
        &[
            r#"from("kafka:a?group=b&OPTION")"#,
            r#"from("kafka:a?OPTION")"#,
            r#".to("kafka:a?OPTION")"#,
        ],
    ),
    ("rabbitmq:", &[r#"from("rabbitmq:queue:a?OPTION")"#, r#".to("rabbitmq:exchange:a?OPTION")"#]),
    ("http://", &[r#".to("https://host/a?OPTION")"#]),
    ("http:", &[r#"from("http:/a?OPTION")"#]),
    (
        "s3:",
        &[
            r#"from("s3:a?repository=b&OPTION")"#,
            r#"from("s3:a?repository=b&keep=true&OPTION")"#,
            r#".to("s3:a?OPTION")"#,
        ],
    ),
    (
        "sql:",
        &[
            r#"from("sql:a?key=id&query=SELECT id FROM a&on_consume=DELETE FROM a WHERE id = ${body.id}&OPTION")"#,
        ],
    ),
];

/// The routes of [`PLACES_OF_OPTIONS`] for one scheme, or for all.
fn routes_with_option(scheme: Option<&str>, option: &str) -> Vec<String> {
    let rows = PLACES_OF_OPTIONS.iter().filter(|(start, _)| scheme.is_none_or(|it| it == *start));
    rows.flat_map(|(_, routes)| *routes).map(|route| route.replace("OPTION", option)).collect()
}

/// Each kind in `names.txt` with each of its names.
fn all_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("names.txt").lines().filter(|line| !line.starts_with('#'));
    let rows = lines.filter_map(|line| line.split_once(" = "));
    rows.flat_map(|(kind, names)| names.split(' ').map(move |name| (kind, name)))
}

/// The names of one kind, each as Camel spells it and in snake case.
fn spellings(kind: &str) -> Vec<String> {
    let names = all_names().filter(|(its_kind, _)| *its_kind == kind);
    let spellings: Vec<_> =
        names.flat_map(|(_, name)| [name.to_owned(), snake_case(name)]).collect();
    assert!(!spellings.is_empty(), "names.txt has no {kind}");
    spellings
}

fn snake_case(name: &str) -> String {
    let piece = |character: char| match character {
        '-' => "_".to_owned(),
        upper if upper.is_uppercase() => format!("_{}", upper.to_lowercase()),
        other => other.to_string(),
    };
    name.chars().map(piece).collect()
}

/// The errors of a route, which starts at `direct:in` unless it says `from`. An error about a cargo
/// feature is left out, so that these tests pass with any set of features.
fn errors(route: &str) -> Vec<String> {
    let source = if route.starts_with("from(") { "" } else { r#"from("direct:in")"# };
    let Ok(tokens) = format!("{source}{route}").parse() else {
        return vec!["this is not Rust".to_owned()];
    };
    let mut diagnostics = Diagnostics::default();
    check::route(syntax::parse_chain(tokens, &mut diagnostics), &mut diagnostics);
    diagnostics.into_messages().filter(|error| !error.contains("needs the cargo feature")).collect()
}

/// Whether an error about `name` leaves the user with no answer, or suggests another thing.
fn is_unhelpful(name: &str, error: &str) -> bool {
    const GENERIC: [&str; 6] = [
        "unknown ",
        "has no options",
        "cannot hold another",
        "closes nothing",
        "expected `&&`",
        "outside the braces",
    ];
    // The later lines quote the route.
    let error = error.lines().next().unwrap_or_default();
    match error.split_once("did you mean `") {
        Some((_, meant)) => !normalized(meant).contains(&normalized(name)),
        None => GENERIC.iter().any(|words| error.contains(words)),
    }
}

/// Asserts that none of the routes that `routes` makes of a name gets an unhelpful error.
#[track_caller]
fn assert_answered(kind: &str, routes: impl Fn(&str) -> Vec<String>) {
    let mut faults = Vec::new();
    for name in spellings(kind) {
        for route in routes(&name) {
            let unhelpful = errors(&route).into_iter().filter(|error| is_unhelpful(&name, error));
            faults.extend(unhelpful.map(|error| format!("{route}: {error}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn an_unknown_name_and_a_wrong_suggestion_count_as_no_answer() {
    for (name, route) in [
        ("teleport", ".teleport()"),
        ("stomp", ".stomp()"),
        ("pigeon", r#".to("pigeon:a")"#),
        ("colour", r#".to("direct:a?colour=1")"#),
        ("cube", r#".log("${cube(${body})}")"#),
        ("like", r#".validate("${body} like 'a'")"#),
    ] {
        assert!(errors(route).iter().any(|error| is_unhelpful(name, error)), "{route}");
    }
}

#[test]
fn each_step_and_route_option_is_answered() {
    for kind in ["step", "route"] {
        assert_answered(kind, |name| {
            vec![format!(".{name}()"), format!(r#".to("log:a").{name}() {{ .stop() }}"#)]
        });
    }
}

#[test]
fn each_option_of_a_step_is_answered_as_a_method_and_as_an_option() {
    assert_answered("step option", |name| {
        vec![format!(".{name}(1)"), format!(".split(lines(), {name} = 1) {{ .stop() }}")]
    });
}

#[test]
fn each_format_is_answered_as_a_method_and_as_an_argument() {
    assert_answered("format", |name| {
        vec![format!(".marshal().{name}()"), format!(".unmarshal({name}())")]
    });
}

#[test]
fn each_function_is_answered_also_with_a_function_as_its_argument() {
    assert_answered("function", |name| {
        let calls = [name.to_owned(), name.replace("()", "(${body}, ${header.a})")];
        let routes =
            |call| [format!(r#".log("${{{call}}}")"#), format!(r#".validate("${{{call}}} == 1")"#)];
        calls.into_iter().flat_map(routes).collect()
    });
}

#[test]
fn each_operator_is_answered() {
    for (_, operator) in all_names().filter(|(kind, _)| *kind == "operator") {
        let predicate = match operator {
            "++" | "--" => format!("${{header.a}}{operator} > 1"),
            "?" => "${header.a} > 1 ? 'x' : 'y'".to_owned(),
            "range" | "!range" => format!("${{header.a}} {operator} '1..9'"),
            "&&" | "||" | "~>" | "?~>" => format!("${{header.a}} {operator} ${{body}}"),
            _ => format!("${{header.a}} {operator} 'x'"),
        };
        let answer = format!("`{operator}` is not an operator here, as it is in Camel: ");
        let errors = errors(&format!(".validate({predicate:?})"));
        assert!(errors.iter().all(|error| error.starts_with(&answer)), "{predicate}: {errors:#?}");
    }
}

#[test]
fn a_condition_inside_the_braces_is_not_told_to_move_out_of_them() {
    for text in ["${header.a > 1 ? 'x' : 'y'}", "${body ? 'x' : 'y'}", "${header.a ?: 'x'}"] {
        let errors = errors(&format!(".set_body({text:?})"));
        assert!(matches!(&errors[..], [only] if only.contains("of a `choice`")), "{errors:#?}");
    }
    let quoted = errors(r#".set_body("${body.replace(' ? ')}")"#);
    assert!(quoted[0].contains("wrong number of arguments"), "{quoted:#?}");
}

#[test]
fn each_scheme_is_answered() {
    assert_answered("scheme", |name| {
        vec![format!(r#"from("{name}:a")"#), format!(r#".to("{name}://a:b/c")"#)]
    });
}

#[test]
fn each_option_of_a_uri_is_answered() {
    let schemes = PLACES_OF_OPTIONS.iter().map(|(scheme, _)| Some(*scheme));
    for scheme in schemes.chain([None]) {
        let kind = format!("option of {}", scheme.unwrap_or("any"));
        if all_names().any(|(its_kind, _)| its_kind == kind) {
            assert_answered(&kind, |name| routes_with_option(scheme, &format!("{name}=1")));
        }
    }
}

#[test]
#[cfg(feature = "postgres")]
fn sql_in_camels_forms_is_shown_ours() {
    for (route, said) in [
        (r#".to("sql:DELETE FROM a WHERE id = :#id")"#, "`.sql("),
        (r#"from("sql:SELECT * FROM a?onConsume=DELETE FROM a WHERE id = :#id")"#, "&on_consume="),
        (r#".sql("DELETE FROM a WHERE id = :#id")"#, "`${header.id}`"),
    ] {
        let errors = errors(route);
        assert!(matches!(&errors[..], [only] if only.contains(said)), "{route}: {errors:#?}");
    }
}

#[test]
fn a_step_with_a_name_is_told_how_to_group_steps() {
    assert!(errors(r#".step("pricing")"#)[0].contains("`.pipeline() { .. }`"));
}

#[test]
fn what_applications_use_most_is_accepted() {
    let routes = r#"
        .validate("${body.size()} > 0 && ${body.lines.size} > 0 && ${header.name.length} > 0")
        .log("${body.trim()} ${header.a.toUpperCase()} ${header.a.substring(0, 3)}")
        .on_exception(CamelError) { .log("${exception} ${exception.cause.message} ${exception.statusCode}") }
        .set_body(json_path("$.items[?(@.price > 5)].sku"))
        .set_body(json_path("$.items[*].sku"))
        .set_body(json_path("$.items.length()"))
        .log("${header.order.lines[0].sku} of ${headers}")
        .marshal(base64()).unmarshal(base64())
        .set_property("a", 1).remove_property("a")
        .set_body(xpath("concat(local-name(/*), count(//item), normalize-space(/a/b))"))
        .body_as(Order, format = xml()).marshal(xml(root = "order"))
    "#;
    for route in routes.trim().lines().map(str::trim) {
        assert_eq!(errors(route), [""; 0], "{route}");
    }
}
