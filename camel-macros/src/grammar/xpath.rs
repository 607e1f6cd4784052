//! The part of `XPath` 1.0 that picks values: downward paths, filters, a comparison and `count`.

use super::{Cursor, Fault, Parsed};

const MAX_FILTER_DEPTH: usize = 4;
const SUPPORTED: &str = "a path has names, `*`, `@name`, `text()`, `/`, `//` and filters such as `[1]`, `[last()]` and `[@id = '7']`";

pub(crate) struct XPath {
    pub(crate) test: Test,
    pub(crate) counts: bool,
    pub(crate) written: String,
}

pub(crate) struct Test {
    pub(crate) path: Vec<Step>,
    pub(crate) relation: Option<Relation>,
}

pub(crate) struct Step {
    pub(crate) anywhere: bool,
    pub(crate) node: Node,
    pub(crate) filters: Vec<Filter>,
}

/// What a step of a path selects. Elements and attributes have a namespace and a local name, where
/// `None` matches any.
pub(crate) enum Node {
    Element(Option<String>, Option<String>),
    Attribute(Option<String>, Option<String>),
    Text,
}

pub(crate) enum Filter {
    Position(usize),
    Last,
    Holds(Test),
}

pub(crate) struct Relation {
    /// The names of the variants of `Ordering` for which the comparison holds.
    pub(crate) accepts: &'static [&'static str],
    pub(crate) value: String,
    pub(crate) is_numeric: bool,
}

struct Parser<'a> {
    rest: Cursor<'a>,
    /// The declared namespace prefixes, each with its URI.
    namespaces: &'a [(String, String)],
}

pub(crate) fn parse(text: &str, namespaces: &[(String, String)]) -> Parsed<XPath> {
    let mut parser = Parser { rest: Cursor::new(text), namespaces };
    let counts = parser.eat("count(");
    let path = parser.path(0)?;
    if counts && !parser.eat(")") {
        return Err(parser.rest.fault("expected the `)` of `count(`").into());
    }
    let relation = parser.relation()?;
    parser.rest.skip_spaces();
    if !parser.rest.is_empty() {
        return Err(parser.rest.fault(format!("this is not supported; {SUPPORTED}")).into());
    }
    Ok(XPath { test: Test { path, relation }, counts, written: text.to_owned() })
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.skip_spaces();
        self.rest.eat(token)
    }

    fn path(&mut self, depth: usize) -> Result<Vec<Step>, Fault> {
        self.rest.skip_spaces();
        if depth > 0 && self.rest.text.starts_with('/') {
            return Err(self
                .rest
                .take(1)
                .fault("a path in a filter starts at its element, as in `name` or `.//name`"));
        }
        let mut steps = Vec::new();
        if self.rest.text.starts_with("..") || !self.eat(".") {
            let anywhere = self.separator().unwrap_or(false);
            steps.push(self.step(anywhere, depth)?);
        }
        while let (here, Some(anywhere)) = (self.rest, self.separator()) {
            if steps.last().is_some_and(|last: &Step| !matches!(last.node, Node::Element(..))) {
                return Err(here.fault("nothing lies within an attribute or text"));
            }
            steps.push(self.step(anywhere, depth)?);
        }
        Ok(steps)
    }

    /// Consumes a `/` or `//` if one comes next, and returns whether it was `//`.
    fn separator(&mut self) -> Option<bool> {
        self.eat("/").then(|| self.rest.eat("/"))
    }

    fn step(&mut self, anywhere: bool, depth: usize) -> Result<Step, Fault> {
        let node = if self.eat("text()") {
            Node::Text
        } else if self.eat("@") {
            self.name().map(|(namespace, name)| Node::Attribute(namespace, name))?
        } else {
            self.name().map(|(namespace, name)| Node::Element(namespace, name))?
        };
        let mut filters = Vec::new();
        while let (here, true) = (self.rest, self.eat("[")) {
            if depth == MAX_FILTER_DEPTH {
                return Err(here.fault(format!("filters nest at most {MAX_FILTER_DEPTH} deep")));
            }
            let filter = self.filter(depth + 1)?;
            if matches!((&node, &filter), (Node::Attribute(..), Filter::Holds(_))) {
                return Err(
                    here.fault("put this filter on the element, as in `item[@id = '7']/@id`")
                );
            }
            filters.push(filter);
            if !self.eat("]") {
                return Err(self
                    .rest
                    .fault("expected `]`; for `and`, write two filters: `[a][b]`"));
            }
        }
        Ok(Step { anywhere, node, filters })
    }

    fn name(&mut self) -> Result<(Option<String>, Option<String>), Fault> {
        if self.eat("*") {
            return Ok((None, None));
        }
        let first = self.word()?;
        if !self.rest.eat(":") {
            return Ok((None, Some(first.text.to_owned())));
        }
        let local = self.word()?.text.to_owned();
        let Some((_, uri)) = self.namespaces.iter().find(|(prefix, _)| prefix == first.text) else {
            return Err(first.fault(format!(
                "unknown prefix; leave it out to match any namespace, or add `namespaces = [(\"{}\", \"URI\")]`",
                first.text
            )));
        };
        Ok((Some(uri.clone()), Some(local)))
    }

    fn word(&mut self) -> Result<Cursor<'a>, Fault> {
        if !self
            .rest
            .text
            .starts_with(|character: char| character.is_alphabetic() || character == '_')
        {
            return Err(self.rest.fault(format!("expected a name; {SUPPORTED}")));
        }
        let word = self
            .rest
            .take_while(|character| character.is_alphanumeric() || "_-.".contains(character));
        if self.rest.text.starts_with('(') || self.rest.text.starts_with("::") {
            return Err(word.fault(format!("this function or axis is not supported; {SUPPORTED}")));
        }
        Ok(word)
    }

    fn filter(&mut self, depth: usize) -> Result<Filter, Fault> {
        if self.eat("last()") {
            return Ok(Filter::Last);
        }
        let digits = self.rest.take_while(|character| character.is_ascii_digit());
        if digits.is_empty() {
            return Ok(Filter::Holds(Test { path: self.path(depth)?, relation: self.relation()? }));
        }
        let position = digits.text.parse().ok().filter(|position| *position > 0);
        position.map(Filter::Position).ok_or_else(|| digits.fault("positions count from 1"))
    }

    fn relation(&mut self) -> Result<Option<Relation>, Fault> {
        const OPERATORS: [(&str, &[&str]); 6] = [
            ("=", &["Equal"]),
            ("!=", &["Less", "Greater"]),
            ("<=", &["Less", "Equal"]),
            (">=", &["Equal", "Greater"]),
            ("<", &["Less"]),
            (">", &["Greater"]),
        ];
        let Some((operator, accepts)) =
            OPERATORS.into_iter().find(|(operator, _)| self.eat(operator))
        else {
            return Ok(None);
        };
        self.rest.skip_spaces();
        let here = self.rest;
        if matches!(operator, "=" | "!=")
            && let Some(text) = self.rest.take_quoted()?
        {
            return Ok(Some(Relation { accepts, value: text.text.to_owned(), is_numeric: false }));
        }
        let number = self
            .rest
            .take_while(|character| character.is_ascii_digit() || "-.".contains(character));
        if number.text.parse::<f64>().is_err() {
            return Err(here.fault("expected a number, or after `=` or `!=` quoted text"));
        }
        Ok(Some(Relation { accepts, value: number.text.to_owned(), is_numeric: true }))
    }
}
