//! The URL of `to_url`: a base or a `${..}`, then a path, then a query.

use super::uri::{self, Located, Part};
use super::{Cursor, Fault, Parsed, unless_faulty, web};

const SEVERAL: &str = "${*";

#[derive(Debug)]
pub(crate) struct Url {
    /// The scheme, host and port, or the placeholder that holds them and perhaps a path. It is empty
    /// if the URL comes from the message.
    pub(crate) base: Vec<Part>,
    /// What follows the base. With no base it starts with the `${..}` that gives the URL.
    pub(crate) path: Vec<Part>,
    pub(crate) query: Vec<(Located<String>, Vec<Part>)>,
}

pub(crate) fn parse(text: &str) -> Parsed<Url> {
    // A space in place of each `*` leaves a plain `${..}` with the same range.
    let plain = text.replace(SEVERAL, "${ ");
    let mut rest = Cursor::new(&plain);
    let mut address = uri::parts(&mut rest, Some('?'), |text| Ok(text.text.to_owned()))?;
    for part in &mut address.value {
        if let Part::Function(_, written) = part {
            text[written.range.clone()].clone_into(&mut written.value);
        }
    }
    let (base, path) = split_base(&address)?;
    let mut faults = Vec::new();
    if let Some(offset) = text[address.range.end..].find(SEVERAL) {
        let start = address.range.end + offset;
        faults.push(Fault::new(
            start..start + SEVERAL.len(),
            "`${*..}` is for segments of the path; for a whole query, write `query = \"${..}\"`",
        ));
    }
    let mut query = Vec::new();
    let mut has_more = rest.eat("?");
    while has_more {
        let name = rest.take_while(|character| !matches!(character, '=' | '&'));
        if name.is_empty() || name.text.contains('{') || !rest.eat("=") {
            let problem = "expected a parameter with a fixed name, written `name=value`; for any other query, write `query = \"..\"`";
            faults.push(name.fault(problem));
            rest.take_while(|character| character != '&');
        } else {
            let name = Located { value: unescape_form(name)?, range: name.range() };
            query.push((name, uri::parts(&mut rest, Some('&'), unescape_form)?.value));
        }
        has_more = rest.eat("&");
    }
    unless_faulty(Url { base, path, query }, faults)
}

/// Parses an item of `under`.
pub(crate) fn parse_base(text: &str) -> Parsed<Vec<Part>> {
    if text.contains("${") || text.contains('?') {
        let problem = "a base is fixed when the route starts, so it has no `${..}` and no query";
        return Err(Cursor::new(text).fault(problem).into());
    }
    let Url { base, path, .. } = parse(text)?;
    Ok([base, path].concat())
}

fn split_base(address: &Located<Vec<Part>>) -> Result<(Vec<Part>, Vec<Part>), Fault> {
    let mut path = address.value.clone();
    let mut base = Vec::new();
    match path.first() {
        Some(Part::Function(_, written)) if written.value.starts_with(SEVERAL) => {
            return Err(written.fault(
                "`${*..}` is for segments behind a base, as in \"{{api}}/${*header.path}\"; for a whole URL, leave out the `*`",
            ));
        }
        Some(Part::Function(..)) => {
            check_path(&path[1..]).map_err(|problem| address.fault(problem))?;
            return Ok((base, path));
        }
        Some(Part::Text(text)) if text.starts_with("http://") || text.starts_with("https://") => {}
        Some(Part::Placeholder { .. }) => {}
        _ => {
            return Err(address.fault(
                "expected a URL that starts with its base, as \"{{api}}/orders\" and \"https://example.com/orders\" do, or one from the message, such as \"${body.next}\"",
            ));
        }
    }
    while let Some(first) = path.first_mut() {
        match first {
            Part::Function(_, written) => {
                return Err(written.fault(
                    "a message cannot choose the host; put a `/` between the base and this",
                ));
            }
            Part::Text(text) if let Some(slash) = first_slash(text) => {
                let before: String = text.drain(..slash).collect();
                base.extend((!before.is_empty()).then_some(Part::Text(before)));
                break;
            }
            _ => base.push(path.remove(0)),
        }
    }
    let host = sample(&base);
    let host = host.split_once("://").map_or(host.as_str(), |(_, host)| host);
    web::check_url(&format!("//{host}")).map_err(|_| {
        address.fault("expected a host and perhaps a port; give credentials with `request_headers`")
    })?;
    check_path(&path).map_err(|problem| address.fault(problem))?;
    Ok((base, path))
}

/// Where the path starts, in text that may hold the `://` of a URL.
fn first_slash(text: &str) -> Option<usize> {
    let first = text.find('/')?;
    if !text[..first].ends_with(':') || !text[first..].starts_with("//") {
        return Some(first);
    }
    Some(first + 2 + text[first + 2..].find('/')?)
}

fn check_path(path: &[Part]) -> Result<(), &'static str> {
    let path = sample(path);
    if path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err("`.` and `..` cannot be part of a URL's path");
    }
    web::check_url(&format!("//x/{path}")).map_err(
        |_| "a path cannot hold a space or any of `{ } # \\`; a placeholder is `{{name}}`, and a value `${header.name}`",
    )
}

fn sample(parts: &[Part]) -> String {
    parts.iter().map(|part| if let Part::Text(text) = part { text } else { "x" }).collect()
}

/// In a query, `+` is a space.
fn unescape_form(escaped: Cursor<'_>) -> Result<String, Fault> {
    uri::unescape(Cursor { text: &escaped.text.replace('+', " "), start: escaped.start })
}
