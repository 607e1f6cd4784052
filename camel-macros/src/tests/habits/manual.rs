//! The manual has each of Camel's names, and what it shows for them is right.

use super::all_names;
use super::forms::Checker;
use crate::tests::doc_tests::{read, repository};

pub(super) const PAGE: &str = "camel-names.md";

/// A row of a table: the heading above it, Camel's names, and our way.
struct Row {
    heading: String,
    names: Vec<String>,
    answer: String,
}

fn rows(page: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut heading = "";
    for line in page.lines() {
        if line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']);
        } else if line.starts_with("| `") {
            let cells: Vec<_> = line.split(" | ").map(|cell| cell.replace("\\|", "|")).collect();
            let names = cells[0].split('`').skip(1).step_by(2).map(str::to_owned).collect();
            rows.push(Row { heading: heading.to_owned(), names, answer: cells[1].clone() });
        }
    }
    rows
}

fn heading_of(kind: &str) -> String {
    match kind {
        "step" => "Steps",
        "route" => "Route options",
        "step option" => "Options of steps",
        "function" => "Simple functions",
        "operator" => "Simple operators",
        "format" => "Formats",
        "scheme" => "Schemes",
        "option of any" => "Of any scheme",
        other => return format!("Of `{}`", other.trim_start_matches("option of ")),
    }
    .to_owned()
}

#[test]
fn the_manual_has_a_row_for_each_name() {
    let Some(root) = repository() else { return };
    let rows = rows(&read(&root.join("docs").join(PAGE)));
    let has_row = |kind: &str, name: &str| {
        // A function is listed by its first word, so `a2a` stands for `a2a:card.name`.
        let ends_word = |character| kind == "function" && ".:(".contains(character);
        let name = name.split(ends_word).next().unwrap_or_default();
        let heading = heading_of(kind);
        rows.iter().any(|row| row.heading == heading && row.names.iter().any(|it| it == name))
    };
    let missing: Vec<_> = all_names().filter(|(kind, name)| !has_row(kind, name)).collect();
    assert!(missing.is_empty(), "docs/{PAGE} lacks {missing:?}");
}

#[test]
fn each_form_in_those_rows_is_right() {
    let Some(root) = repository() else { return };
    let checker = Checker::new(&root);
    let mut faults = Vec::new();
    for row in rows(&read(&root.join("docs").join(PAGE))) {
        let scheme = row.heading.strip_prefix("Of `").map(|scheme| scheme.trim_end_matches('`'));
        faults.extend(checker.faults(scheme, &row.answer));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
