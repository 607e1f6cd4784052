//! A body as an XML document. No DTD is read, so no entity can reach outside or expand.

use std::borrow::Cow;
use std::fmt::Write;

use encoding_rs::Encoding;
use roxmltree::{Document, Node};

use crate::format::decoding::decode_whole;
use crate::{Body, CamelError};

/// These limits bound the parser's stack and time: it recurses for each level, and compares an
/// element's attributes pair by pair.
const MAX_ELEMENT_DEPTH: usize = 128;
const MAX_ATTRIBUTES: usize = 1024;

/// Bytes are in the encoding of their byte-order mark, else of their declaration, else UTF-8.
pub(super) fn text(body: &Body) -> Result<Cow<'_, str>, CamelError> {
    if !matches!(body, Body::Bytes(_) | Body::Stream(_)) {
        return body.to_text();
    }
    decode_whole(body.as_slice()?, "the XML", declared)
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    // The declaration was readable as ASCII, so if it names UTF-16 it is wrong, and UTF-8 is used.
    Encoding::for_label(rest.split(['"', '\'']).nth(1)?.as_bytes()).map(Encoding::output_encoding)
}

pub(super) fn parse(text: &str) -> Result<Document<'_>, CamelError> {
    check_limits(text).map_err(|limit| CamelError::LimitExceeded(limit.into()))?;
    Document::parse(text).map_err(|error| {
        CamelError::InvalidMessage(match error {
            roxmltree::Error::DtdDetected => "the XML has a DTD, which is refused".into(),
            other => format!("the body is not XML: {other}").into(),
        })
    })
}

fn check_limits(mut rest: &str) -> Result<(), String> {
    let mut depth = 0_usize;
    while let Some((_, tag)) = rest.split_once('<') {
        let opaque = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")]
            .into_iter()
            .find_map(|(start, end)| Some(tag.strip_prefix(start)?.split_once(end)));
        if let Some(passed) = opaque {
            rest = passed.map_or("", |(_, after)| after);
            continue;
        }
        let mut quote = None;
        let mut attributes = 0;
        let end = tag.bytes().position(|byte| {
            if quote == Some(byte) {
                quote = None;
                attributes += 1;
            } else if quote.is_none() && matches!(byte, b'"' | b'\'') {
                quote = Some(byte);
            }
            quote.is_none() && byte == b'>'
        });
        if attributes > MAX_ATTRIBUTES {
            return Err(format!("an XML element has more than {MAX_ATTRIBUTES} attributes"));
        }
        let Some(end) = end else { break };
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag[..end].ends_with('/') {
            depth += 1;
        }
        if depth > MAX_ELEMENT_DEPTH {
            return Err(format!("the XML is nested more than {MAX_ELEMENT_DEPTH} deep"));
        }
        rest = &tag[end..];
    }
    Ok(())
}

/// An element's original text, with the namespace declarations that it inherits added to its start
/// tag.
pub(super) fn standalone(element: Node<'_, '_>) -> String {
    let written = &element.document().input_text()[element.range()];
    let name_ends =
        written.find(|character: char| character.is_ascii_whitespace() || "/>".contains(character));
    let (name, rest) = written.split_at(name_ends.unwrap_or(0));
    // The rest of the start tag without its quoted values, which leaves the names of its
    // attributes.
    let mut quote = None;
    let bare: String = rest
        .chars()
        .filter(|character| {
            let was_quoted = quote.is_some();
            quote = if quote == Some(*character) {
                None
            } else {
                quote.or(Some(*character).filter(|character| "\"'".contains(*character)))
            };
            !was_quoted
        })
        .take_while(|character| *character != '>')
        .collect();
    let mut text = name.to_owned();
    for namespace in element.namespaces() {
        let attribute =
            namespace.name().map_or("xmlns".to_owned(), |prefix| format!("xmlns:{prefix}"));
        if !bare
            .split(|character: char| character.is_ascii_whitespace() || character == '=')
            .any(|own| own == attribute)
        {
            let uri =
                namespace.uri().replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            _ = write!(text, " {attribute}=\"{uri}\"");
        }
    }
    text + rest
}
