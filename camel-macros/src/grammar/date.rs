//! Java's date patterns, as `${date:now:..}` takes them, turned into `strftime`.

use super::{Cursor, Fault};

const FIELDS: &[(&str, &str)] = &[
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("dd", "%d"),
    ("d", "%-d"),
    ("EEEE", "%A"),
    ("EEE", "%a"),
    ("HH", "%H"),
    ("H", "%-H"),
    ("hh", "%I"),
    ("h", "%-I"),
    ("a", "%p"),
    ("mm", "%M"),
    ("m", "%-M"),
    ("ss", "%S"),
    ("s", "%-S"),
    ("SSS", "%3f"),
    // `${date:now:..}` is always in UTC, so the zone fields are constants.
    ("Z", "+0000"),
    ("X", "Z"),
    ("XX", "Z"),
    ("XXX", "Z"),
];

pub(super) fn to_strftime(mut pattern: Cursor<'_>) -> Result<String, Fault> {
    if pattern.is_empty() {
        return Err(pattern.fault("expected a pattern, as in `${date:now:yyyy-MM-dd}`"));
    }
    let mut format = String::new();
    while let Some(first) = pattern.text.chars().next() {
        if first.is_ascii_alphabetic() {
            let run = pattern.take_while(|character| character == first);
            let field = FIELDS.iter().find(|(java, _)| *java == run.text);
            format.push_str(field.ok_or_else(|| run.fault(unknown_field(run.text)))?.1);
        } else if pattern.eat("''") {
            format.push('\'');
        } else {
            let quoted = if first == '\'' { pattern.take_quoted()? } else { None };
            format.push_str(
                &quoted.unwrap_or_else(|| pattern.take(first.len_utf8())).text.replace('%', "%%"),
            );
        }
    }
    Ok(format)
}

fn unknown_field(field: &str) -> String {
    match field {
        "YYYY" | "YY" => format!(
            "`{field}` is the year of the week, which is wrong around New Year; write `{}`",
            field.to_lowercase()
        ),
        "DD" | "D" => format!(
            "`{field}` is the day of the year; write `{}` for the day of the month",
            field.to_lowercase()
        ),
        _ => {
            let known: Vec<&str> = FIELDS.iter().map(|(java, _)| *java).collect();
            format!(
                "unknown date field `{field}`; put plain text in single quotes, or use one of {}",
                known.join(" ")
            )
        }
    }
}
