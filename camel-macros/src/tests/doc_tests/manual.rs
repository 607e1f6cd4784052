//! What the manual's reference tables list, as entries.

use super::Entries;
use super::language::{self, split_scheme};

/// Tables of URI options: the page, the heading above, and the schemes that the rows are for.
const ENDPOINT_TABLES: &[(&str, &str, &[&str])] = &[
    ("brokers.md", "Brokers", &["jms:", "kafka:", "rabbitmq:"]),
    ("files.md", "Source", &["file:"]),
    ("files.md", "Sink", &["file:"]),
    ("http.md", "The source", &["http:"]),
    ("http-sinks.md", "HTTP sinks", &["http://", "https://"]),
    ("jms.md", "JMS", &["jms:"]),
    ("kafka.md", "Kafka", &["kafka:"]),
    ("postgres.md", "The outbox", &["outbox:"]),
    ("rabbitmq.md", "RabbitMQ", &["rabbitmq:"]),
    // Each row names its scheme.
    ("time.md", "Sources", &[]),
];

/// Tables that explain the options of a step or form. They may leave one out, but not add one.
const STEP_TABLES: &[(&str, &str, &[&str])] = &[
    ("claim-check.md", "Claim check", &["claim_check"]),
    ("data.md", "Text", &["split(lines)", "split(delimiter)", "split(csv_records)"]),
    ("csv.md", "Reading", &["unmarshal(csv)"]),
    ("csv.md", "Writing", &["marshal(csv)"]),
    ("failure-handling.md", "`on_exception`", &["on_exception"]),
    ("idempotent-consumer.md", "Idempotent consumer", &["idempotent_consumer"]),
    ("splitting-and-batching.md", "`split`", &["split"]),
    ("splitting-and-batching.md", "`aggregate`", &["aggregate"]),
];

/// Tables whose rows start with steps, as they are called.
const CALL_TABLES: &[(&str, &str, &str)] = &[
    ("syntax.md", "Route options", "Option"),
    ("syntax.md", "Steps", "Step"),
    ("splitting-and-batching.md", "Copies", "Step"),
    ("time.md", "Steps", "Step"),
];

pub(super) struct Listed {
    /// The entries in `syntax.md`, `simple.md` or an endpoint's page.
    pub(super) documented: Entries,
    /// The entries in `documented`, and those that the other pages list.
    pub(super) all: Entries,
}

type Pages<'a> = &'a dyn Fn(&str) -> String;

pub(super) fn entries(pages: Pages<'_>) -> Listed {
    let known = language::entries();
    let mut documented = Entries::new();
    let mut others = Entries::new();
    let syntax = pages("syntax.md");
    if syntax.contains("`route! { from(SOURCE)") {
        documented.insert("from".to_owned());
    }
    for (page, heading, column) in CALL_TABLES {
        for row in table(&pages(page), heading, column) {
            for (step, options) in code(&row[0]).flat_map(calls) {
                others.extend(options.iter().map(|option| format!("{step} {option}")));
                if *page == "syntax.md" { &mut documented } else { &mut others }.insert(step);
            }
        }
    }
    documented.extend(options_and_words(&syntax));
    documented.extend(arguments(&syntax));
    documented.extend(schemes(&syntax));
    documented.extend(endpoint_options(pages, &known));
    documented.extend(simple(&pages("simple.md")));

    for (page, heading, owners) in STEP_TABLES {
        for row in table(&pages(page), heading, "Option") {
            for name in code(&row[0]).map(|name| name.trim_end_matches(" = true")) {
                let entries = owners.iter().map(|owner| format!("{owner} {name}"));
                others
                    .extend(entries.clone().find(|entry| known.contains(entry)).or(entries.min()));
            }
        }
    }
    Listed { all: &documented | &others, documented }
}

fn options_and_words(syntax: &str) -> Entries {
    let mut entries = Entries::new();
    for row in table(syntax, "Options and words", "Step") {
        for owner in code(&row[0]).map(|written| written.replace("()", "")) {
            // A form such as `split(lines)` counts as documented by this row. A step needs its own
            // row in the table of steps.
            entries.extend(owner.contains('(').then(|| owner.clone()));
            entries.extend(code(&row[1]).map(|word| format!("{owner} {word}")));
            entries.extend(options(&owner, &row[2]));
        }
    }
    for row in table(syntax, "Endpoints", "Endpoint") {
        entries.extend(code(&row[0]).flat_map(|owner| options(owner, &row[1])));
    }
    entries
}

/// The entries in a table cell that lists options, each followed by its words in parentheses.
fn options(owner: &str, cell: &str) -> Vec<String> {
    let mut entries = Vec::new();
    let mut option = "";
    for (index, part) in cell.split(['(', ')']).enumerate() {
        for name in code(part) {
            if index % 2 == 0 {
                option = name;
                entries.push(format!("{owner} {option}"));
            } else {
                entries.push(format!("{owner} {option} {name}"));
            }
        }
    }
    entries
}

fn arguments(syntax: &str) -> Entries {
    let mut entries = Entries::new();
    for row in table(syntax, "Arguments", "Kind") {
        let owner = match row[0].as_str() {
            "Expression" => "expression",
            "Way to combine" => "combine",
            _ => continue,
        };
        let forms = code(&row[1]).filter_map(|written| written.split_once('('));
        entries.extend(forms.map(|(name, _)| format!("{owner} {name}")));
    }
    entries
}

fn schemes(syntax: &str) -> Entries {
    let mut entries = Entries::new();
    for row in table(syntax, "Endpoints", "URI") {
        for (scheme, rest) in code(&row[0]).filter_map(split_scheme) {
            let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
            entries.insert(scheme.to_owned());
            entries.extend(path.split_once(':').map(|(kind, _)| format!("{scheme}{kind}")));
            let options = query.split('&').filter_map(|option| option.split_once('='));
            entries.extend(options.map(|(name, _)| format!("{scheme} {name}")));
        }
    }
    entries
}

/// The entries in the tables of URI options. A row mixes an option's words with other code, so only
/// words that are in `known` are taken.
fn endpoint_options(pages: Pages<'_>, known: &Entries) -> Entries {
    let mut entries = Entries::new();
    for (page, heading, schemes) in ENDPOINT_TABLES {
        for row in table(&pages(page), heading, "Option") {
            let (in_row, names): (Vec<_>, Vec<_>) =
                code(&row[0]).partition(|name| name.ends_with(':'));
            for scheme in schemes.iter().chain(&in_row) {
                for name in &names {
                    let option = format!("{scheme} {}", name.trim_end_matches("NAME"));
                    let words = row[1..].iter().flat_map(|cell| code(cell));
                    let words = words.map(|word| format!("{option} {}", word.to_lowercase()));
                    entries.extend(words.filter(|word| known.contains(word)));
                    entries.insert(option);
                }
            }
        }
    }
    entries
}

fn simple(page: &str) -> Entries {
    let mut entries = Entries::new();
    for row in table(page, "Functions", "Function") {
        entries.extend(code(&row[0]).flat_map(super::programs::functions));
    }
    for row in table(page, "Predicates", "Operators") {
        let operators = code(&row[0]).filter_map(|written| written.split(' ').next());
        let operators = operators.filter(|operator| !["!", "("].contains(operator));
        entries.extend(operators.map(|operator| format!("Simple {operator}")));
    }
    entries
}

/// Each step in text such as `choice() { when(predicate) { } }`, with the options that it shows.
fn calls(written: &str) -> Vec<(String, Vec<String>)> {
    let call = |text: &str| {
        let (name, arguments) = text.split_once('(').unwrap_or((text, ""));
        let options = arguments.split(',').filter_map(|argument| argument.split_once(" = "));
        (name.to_owned(), options.map(|(option, _)| option.trim().to_owned()).collect())
    };
    written.split(['{', '}']).map(str::trim).filter(|text| !text.is_empty()).map(call).collect()
}

/// The rows of the table under `heading` whose first column is `column`.
fn table(page: &str, heading: &str, column: &str) -> Vec<Vec<String>> {
    let title = |line: &str| line.split_once("# ").is_some_and(|(_, title)| title == heading);
    let rows: Vec<Vec<String>> = page
        .lines()
        .skip_while(|line| !title(line))
        .skip(1)
        .take_while(|line| !line.starts_with("##"))
        .skip_while(|line| !line.starts_with(&format!("| {column} |")))
        .skip(2)
        .take_while(|line| line.starts_with('|'))
        .map(|line| {
            let line = line.replace("\\|", "¦");
            line.split('|').skip(1).map(|cell| cell.trim().replace('¦', "|")).collect()
        })
        .collect();
    assert!(!rows.is_empty(), "there is no table of `{column}` under the heading `{heading}`");
    rows
}

/// What stands between backticks.
fn code(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}
