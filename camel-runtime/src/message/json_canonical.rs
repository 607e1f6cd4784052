//! The text that stands for JSON in a key, which is a stored format: no white space, fields sorted
//! by their UTF-8 bytes, strings escaped one way, and numbers as they were written.
//!
//! The JSON is read once into a tree, so the time is linear however deep it nests. `serde_json`
//! reads the scalars. It cannot build the tree, because its visitors do not get a number's digits.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{deserialize, unreadable};
use crate::CamelError;

/// The deepest JSON that can be a key. It is also `serde_json`'s own limit.
const MAX_DEPTH: usize = 128;

/// Names and scalars are kept as they were written. Errors wait until a node is written, because
/// the value of a repeated name is dropped, whatever it holds.
enum Node<'a> {
    Scalar(&'a str),
    Array(Vec<Self>),
    Object(Vec<(&'a str, Self)>),
    TooDeep,
}

/// `json` must be valid.
pub(super) fn canonical(json: &str) -> Result<String, CamelError> {
    let tree = Reader { rest: json }.node(0)?;
    let mut text = String::with_capacity(json.len());
    write(&tree, &mut text)?;
    Ok(text)
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn node(&mut self, depth: usize) -> Result<Node<'a>, CamelError> {
        if depth > MAX_DEPTH {
            self.raw_value().map(|_| Node::TooDeep)
        } else if self.skip('[') {
            let mut items = Vec::new();
            while !self.skip(']') {
                items.push(self.node(depth + 1)?);
                self.skip(',');
            }
            Ok(Node::Array(items))
        } else if self.skip('{') {
            let mut fields = Vec::new();
            while !self.skip('}') {
                let name = self.raw_value()?;
                self.skip(':');
                fields.push((name, self.node(depth + 1)?));
                self.skip(',');
            }
            Ok(Node::Object(fields))
        } else {
            self.raw_value().map(Node::Scalar)
        }
    }

    /// Moves past `mark` if it comes next, and returns whether it did.
    fn skip(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(mark).inspect(|rest| self.rest = rest).is_some()
    }

    /// Moves past the next value, and returns its text.
    fn raw_value(&mut self) -> Result<&'a str, CamelError> {
        let rest = self.rest.trim_ascii_start();
        let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest))
            .map_err(|error| unreadable(&error))?;
        self.rest = &rest[raw.get().len()..];
        Ok(raw.get())
    }
}

fn write(node: &Node<'_>, out: &mut String) -> Result<(), CamelError> {
    match node {
        Node::Scalar(text) if text.contains('\\') => {
            write_string(deserialize(text.as_bytes())?, out);
        }
        Node::Scalar(text) => out.push_str(text),
        Node::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write(item, out)?;
            }
            out.push(']');
        }
        Node::Object(fields) => {
            let mut sorted: BTreeMap<String, &Node<'_>> = BTreeMap::new();
            for (name, value) in fields {
                sorted.insert(deserialize(name.as_bytes())?, value);
            }
            out.push('{');
            for (index, (name, value)) in sorted.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_string(name, out);
                out.push(':');
                write(value, out)?;
            }
            out.push('}');
        }
        Node::TooDeep => {
            return Err(CamelError::InvalidMessage(
                format!("JSON in a key may nest at most {MAX_DEPTH} deep").into(),
            ));
        }
    }
    Ok(())
}

fn write_string(text: String, out: &mut String) {
    out.push_str(&serde_json::Value::String(text).to_string());
}
