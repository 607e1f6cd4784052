//! A body as an XML document. No DTD is read, so no entity can reach outside or expand.

use std::borrow::Cow;
use std::fmt::Write;

use encoding_rs::Encoding;
use roxmltree::{Document, Node};

use crate::format::decoding::decode_whole;
use crate::{Body, CamelError};

/// The parser recurses for each level, and compares an element's attributes pair by pair.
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
    // What could be read so far is not UTF-16, whatever it says.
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
        let (mut quote, mut attributes) = (None, 0);
        let end = tag.bytes().position(|byte| {
            if quote == Some(byte) {
                (quote, attributes) = (None, attributes + 1);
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

/// An element as it was written, with the namespaces that it inherits.
pub(super) fn alone(element: Node<'_, '_>) -> String {
    let written = &element.document().input_text()[element.range()];
    let name_ends =
        written.find(|letter: char| letter.is_ascii_whitespace() || "/>".contains(letter));
    let (name, rest) = written.split_at(name_ends.unwrap_or(0));
    // Outside quotes, as far as the end of the start tag.
    let mut quote = None;
    let bare: String = rest
        .chars()
        .filter(|letter| {
            let was_quoted = quote.is_some();
            quote = if quote == Some(*letter) {
                None
            } else {
                quote.or(Some(*letter).filter(|letter| "\"'".contains(*letter)))
            };
            !was_quoted
        })
        .take_while(|letter| *letter != '>')
        .collect();
    let mut text = name.to_owned();
    for namespace in element.namespaces() {
        let attribute =
            namespace.name().map_or("xmlns".to_owned(), |prefix| format!("xmlns:{prefix}"));
        if !bare
            .split(|letter: char| letter.is_ascii_whitespace() || letter == '=')
            .any(|own| own == attribute)
        {
            let uri =
                namespace.uri().replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            _ = write!(text, " {attribute}=\"{uri}\"");
        }
    }
    text + rest
}
