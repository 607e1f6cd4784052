//! A piece of a route, written twice: for `route!`, and in Camel's XML.

use std::iter::Sum;
use std::ops::Add;

#[derive(Clone, Default)]
pub struct Code {
    pub rust: String,
    pub xml: String,
}

impl Code {
    pub fn new(rust: impl Into<String>, xml: impl Into<String>) -> Self {
        Self { rust: rust.into(), xml: xml.into() }
    }

    /// A block step. `xml` is all that comes before the steps, from the opening tag on.
    pub fn block(rust: &str, xml: &str, inside: &Self) -> Self {
        let tag = xml[1..].split([' ', '>']).next().unwrap_or_default();
        Self::new(format!("{rust} {{ {} }}", inside.rust), format!("{xml}{}</{tag}>", inside.xml))
    }

    pub fn only_if(self, is_wanted: bool) -> Self {
        if is_wanted { self } else { Self::default() }
    }
}

impl Add for Code {
    type Output = Self;

    fn add(self, next: Self) -> Self {
        Self { rust: self.rust + &next.rust, xml: self.xml + &next.xml }
    }
}

impl Sum for Code {
    fn sum<I: Iterator<Item = Self>>(pieces: I) -> Self {
        pieces.fold(Self::default(), Self::add)
    }
}

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\n', "&#10;")
}

pub fn simple(text: &str) -> String {
    format!("<simple>{}</simple>", escaped(text))
}

pub fn route(name: &str, steps: &Code) -> Code {
    Code::new(
        format!(r#"from("direct:{name}").route_id("{name}"){}"#, steps.rust),
        format!(r#"<route id="{name}"><from uri="direct:{name}"/>{}</route>"#, steps.xml),
    )
}

/// See `subject::Probe` for the script.
pub fn probe(script: &str) -> Code {
    Code::new(
        format!(".process(probe, state = Probe::new({script:?}))"),
        format!(r#"<process ref="{script}"/>"#),
    )
}

pub fn to(name: &str) -> Code {
    Code::new(format!(r#".to("direct:{name}")"#), format!(r#"<to uri="direct:{name}"/>"#))
}

pub fn stop() -> Code {
    Code::new(".stop()", "<stop/>")
}

pub fn set_body(template: &str) -> Code {
    Code::new(
        format!(".set_body({template:?})"),
        format!("<setBody>{}</setBody>", simple(template)),
    )
}

pub fn set_header(name: &str, template: &str) -> Code {
    Code::new(
        format!(".set_header({name:?}, {template:?})"),
        format!(r#"<setHeader name="{name}">{}</setHeader>"#, simple(template)),
    )
}

pub fn set_property(name: &str, template: &str) -> Code {
    Code::new(
        format!(".set_property({name:?}, {template:?})"),
        format!(r#"<setProperty name="{name}">{}</setProperty>"#, simple(template)),
    )
}

pub fn filter(predicate: &str, inside: &Code) -> Code {
    let xml = format!("<filter>{}", simple(predicate));
    Code::block(&format!(".filter({predicate:?})"), &xml, inside)
}
