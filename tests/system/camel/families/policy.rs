//! Error policies, and how Camel's is rewritten for each difference.

use crate::case::Id;
use crate::code::{Code, probe, route, set_body, stop, to};

#[derive(Clone, Copy, PartialEq)]
pub enum Clause {
    Absent,
    /// Neither handled nor continued.
    Plain,
    Handled,
    Continued,
}

#[derive(Clone, Copy)]
pub struct Policy {
    pub retries: u8,
    /// It selects the probe's `io` failures.
    pub clause: Clause,
    pub dead_letter: bool,
}

pub const DIFFERENCES: &[Id] =
    &["dead-letter-original", "clause-then-dead-letter", "clause-retries"];

impl Policy {
    pub const NONE: Self = Self { retries: 0, clause: Clause::Absent, dead_letter: false };

    pub fn route(self, name: &str, ids: &[Id], steps: &Code) -> Code {
        let retries = self.redelivery();
        let original = ids.contains(&"dead-letter-original");
        let handler = if self.dead_letter {
            let options = format!(r#"deadLetterUri="direct:dead" useOriginalMessage="{original}""#);
            format!("<deadLetterChannel {options}>{retries}</deadLetterChannel>")
        } else {
            format!("<defaultErrorHandler>{retries}</defaultErrorHandler>")
        };
        let options = Code::new(format!(".redelivery(max = {})", self.retries), "")
            .only_if(self.retries > 0)
            + self.clause(ids)
            + Code::new(r#".dead_letter("direct:dead")"#, "").only_if(self.dead_letter);
        let mut route = route(name, &(options + steps.clone()));
        route.xml =
            route.xml.replacen("<from", &format!("<errorHandler>{handler}</errorHandler><from"), 1);
        route
    }

    fn redelivery(self) -> String {
        format!(r#"<redeliveryPolicy maximumRedeliveries="{}" redeliveryDelay="0"/>"#, self.retries)
    }

    fn clause(self, ids: &[Id]) -> Code {
        let block = probe("clause");
        let mut clause = match self.clause {
            Clause::Absent => Code::default(),
            Clause::Plain if self.dead_letter && ids.contains(&"clause-then-dead-letter") => {
                on_exception(IO, "handled", &(block + set_body("${originalBody}") + to("dead")))
            }
            Clause::Plain => on_exception(IO, "", &block),
            Clause::Handled => on_exception(IO, "handled", &block),
            Clause::Continued => on_exception(IO, "continued", &block),
        };
        if self.retries > 0 && ids.contains(&"clause-retries") {
            clause.xml =
                clause.xml.replace("</exception>", &format!("</exception>{}", self.redelivery()));
        }
        clause
    }
}

/// For Camel: if an error leaves `steps`, runs `restore` and makes a dead letter.
pub fn dead_letter_around(steps: &Code, restore: &Code) -> Code {
    let send = restore.clone() + to("dead") + stop();
    let catch = format!("<doCatch><exception>{}</exception>{}</doCatch>", ANY.1, send.xml);
    Code::new(&steps.rust, format!("<doTry>{}{catch}</doTry>", steps.xml))
}

/// An error's type, here and in Java.
pub type Kind = (&'static str, &'static str);
pub const IO: Kind = ("std::io::Error", "java.io.IOException");
pub const ANY: Kind = ("CamelError", "java.lang.Exception");

pub fn on_exception((rust, java): Kind, flag: &str, block: &Code) -> Code {
    let flag = Code::new(
        format!(", {flag} = true"),
        format!("<{flag}><constant>true</constant></{flag}>"),
    )
    .only_if(!flag.is_empty());
    let xml = format!("<onException><exception>{java}</exception>{}", flag.xml);
    Code::block(&format!(".on_exception({rust}{})", flag.rust), &xml, block)
}

/// With a `do_catch` for the probe's `io` failures, and a `do_finally`.
pub fn do_try(steps: &Code) -> Code {
    let xml = format!("<doCatch><exception>{}</exception>", IO.1);
    let clauses = Code::block(&format!(".do_catch({})", IO.0), &xml, &probe("catch"))
        + Code::block(".do_finally()", "<doFinally>", &probe("finally"));
    Code::new(
        format!(".do_try() {{ {} }}{}", steps.rust, clauses.rust),
        format!("<doTry>{}{}</doTry>", steps.xml, clauses.xml),
    )
}

pub fn dead_letters() -> Code {
    route("dead", &probe("dead"))
}
