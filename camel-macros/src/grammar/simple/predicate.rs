//! Simple predicates: `${header.total} > 100 && ${header.tier} in 'gold,silver'`.

use super::{Function, Piece, Template, camel, function, template};
use crate::grammar::pattern::whole_match;
use crate::grammar::{Cursor, Fault, Parsed, lookalike, unless_faulty};
use crate::suggest::{nearest, one_of};

const MAX_PARENTHESIS_DEPTH: usize = 16;

#[derive(Debug, PartialEq)]
pub(crate) enum Predicate {
    Truthy(Operand),
    /// A comparison. The text names a variant of the runtime's `Operator`.
    Compare(Operand, &'static str, Operand),
    Regex(Operand, String),
    OneOf(Operand, Vec<String>),
    Within(Operand, String, String),
    Not(Box<Predicate>),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Operand {
    Template(Template),
    /// A number, as its source text.
    Number(String),
    Bool(bool),
}

/// The symbolic operators, each with the name of its variant of the runtime's `Operator`.
const SYMBOLS: [(&str, &str); 7] = [
    ("==", "Equal"),
    ("=~", "EqualIgnoringCase"),
    (">=", "GreaterOrEqual"),
    (">", "Greater"),
    ("<=", "LessOrEqual"),
    ("<", "Less"),
    ("~~", "ContainsIgnoringCase"),
];
const WORDS: [(&str, &str); 7] = [
    ("equals", "EqualText"),
    ("contains", "Contains"),
    ("startsWith", "StartsWith"),
    ("endsWith", "EndsWith"),
    ("in", "In"),
    ("regex", "Regex"),
    ("range", "Range"),
];

impl Predicate {
    pub(crate) fn any_source(&self, test: fn(&Function) -> bool) -> bool {
        let has = |operand: &Operand| matches!(operand, Operand::Template(template) if template.sources().any(test));
        match self {
            Self::Truthy(value)
            | Self::Regex(value, _)
            | Self::OneOf(value, _)
            | Self::Within(value, ..) => has(value),
            Self::Compare(left, _, right) => has(left) || has(right),
            Self::Not(inner) => inner.any_source(test),
            Self::All(terms) | Self::Any(terms) => terms.iter().any(|term| term.any_source(test)),
        }
    }
}

pub(crate) fn parse(text: &str) -> Parsed<Predicate> {
    let mut parser = Parser { rest: Cursor::new(text), faults: Vec::new() };
    let parsed = parser.junction(0).and_then(|predicate| {
        if parser.rest.is_empty() {
            Ok(predicate)
        } else {
            Err(parser.rest.take(1).fault("this `)` closes nothing"))
        }
    });
    match parsed {
        Ok(predicate) => unless_faulty(predicate, parser.faults),
        Err(fault) => Err(parser.faults.into_iter().chain([fault]).collect()),
    }
}

/// A method returns a fault if parsing cannot go on. If the rest can still be parsed, it adds the
/// fault to `faults` and continues.
struct Parser<'a> {
    rest: Cursor<'a>,
    faults: Vec<Fault>,
}

impl<'a> Parser<'a> {
    /// Parses terms joined by `&&` or `||`, up to a `)` or the end.
    fn junction(&mut self, depth: usize) -> Result<Predicate, Fault> {
        let mut terms = vec![self.term(depth)?];
        let mut connective: Option<&str> = None;
        while !self.is_at_end_of_group() {
            let next = self.connective()?;
            if connective.replace(next.text).is_some_and(|earlier| earlier != next.text) {
                return Err(next.fault("`&&` and `||` cannot be mixed without parentheses; write `(a && b) || c` or `a && (b || c)`"));
            }
            terms.push(self.term(depth)?);
        }
        Ok(match connective {
            Some("&&") => Predicate::All(terms),
            Some(_) => Predicate::Any(terms),
            None => terms.remove(0),
        })
    }

    fn is_at_end_of_group(&mut self) -> bool {
        self.rest.skip_spaces();
        self.rest.is_empty() || self.rest.text.starts_with(')')
    }

    fn is_at_connective(&self) -> bool {
        self.rest.text.starts_with(['&', '|'])
            || matches!({ self.rest }.take_while(char::is_alphabetic).text, "and" | "or")
    }

    fn connective(&mut self) -> Result<Cursor<'a>, Fault> {
        if self.rest.text.starts_with("&&") || self.rest.text.starts_with("||") {
            return Ok(self.rest.take(2));
        }
        if let Some(fault) = camel::operator_at(self.rest) {
            return Err(fault);
        }
        let word = self.word();
        Err(word.fault(match word.text {
            "and" | "&" => format!("write `&&` for `{}`", word.text),
            "or" | "|" => format!("write `||` for `{}`", word.text),
            _ => "expected `&&`, `||` or the end of the predicate".to_owned(),
        }))
    }

    fn word(&mut self) -> Cursor<'a> {
        self.rest
            .take_while(|character| !character.is_whitespace() && !matches!(character, '(' | ')'))
    }

    fn term(&mut self, depth: usize) -> Result<Predicate, Fault> {
        self.rest.skip_spaces();
        let beginning = self.rest;
        if self.rest.eat("(") {
            if depth == MAX_PARENTHESIS_DEPTH {
                return Err(self
                    .rest
                    .since(beginning)
                    .fault(format!("parentheses nest at most {MAX_PARENTHESIS_DEPTH} deep")));
            }
            let opening = self.rest.since(beginning);
            let inner = self.junction(depth + 1)?;
            return if self.rest.eat(")") {
                Ok(inner)
            } else {
                Err(opening.fault("this `(` is never closed; add `)`"))
            };
        }
        if self.rest.eat("!") {
            return Err(self
                .rest
                .since(beginning)
                .fault("`!` goes on an operator, as in `!=` or `!contains`"));
        }
        let left = self.operand()?;
        let written = self.rest.since(beginning);
        if self.is_at_end_of_group() || self.is_at_connective() {
            if !written.text.starts_with("${")
                && !matches!(left, Operand::Bool(_))
                && self.faults.is_empty()
            {
                self.faults.push(
                    written.fault("this is the same for every message; compare it with something"),
                );
            }
            return Ok(Predicate::Truthy(left));
        }
        let (is_negated, operator) = self.operator()?;
        self.rest.skip_spaces();
        let comparison = self.comparison(left, operator)?;
        Ok(if is_negated { Predicate::Not(Box::new(comparison)) } else { comparison })
    }

    fn operand(&mut self) -> Result<Operand, Fault> {
        let placeholder = || Operand::Template(Template::default());
        if self.rest.text.starts_with("${") {
            let is_closed = self.rest.text.contains('}');
            return match function::take(&mut self.rest) {
                Ok(function) => Ok(Operand::Template(Template::of(function))),
                Err(fault) if is_closed => {
                    self.faults.push(fault);
                    Ok(placeholder())
                }
                Err(fault) => Err(fault),
            };
        }
        if let Some(quoted) = self.rest.take_quoted()? {
            return Ok(Operand::Template(
                template(quoted).map_err(|faults| self.faults.extend(faults)).unwrap_or_default(),
            ));
        }
        let word = self
            .rest
            .take_while(|character| !character.is_whitespace() && !"()&|=!<>~".contains(character));
        Ok(match word.text {
            "" => {
                return Err(word.fault(
                    "expected a value: `${..}`, quoted text, a number, `true`, `false` or `null`",
                ));
            }
            "true" | "false" => Operand::Bool(word.text == "true"),
            "null" => Operand::Template(Template::of(Function::Null)),
            text if is_number(text) => Operand::Number(text.to_owned()),
            text => {
                let is_function = ["body", "header.", "headers.", "exchangeProperty."]
                    .iter()
                    .any(|start| text.starts_with(start));
                let lookalike =
                    lookalike::json_path_as_function(text).or_else(|| lookalike::function_in(text));
                let fix = if let Some(found) = lookalike {
                    format!("did you mean `{}`?", found.meant)
                } else if is_function {
                    format!("did you mean `${{{text}}}`?")
                } else {
                    format!("write `'{text}'`")
                };
                self.faults.push(word.fault(format!("text must be quoted; {fix}")));
                placeholder()
            }
        })
    }

    /// Parses an operator, and returns whether it is negated and the runtime's name for it.
    fn operator(&mut self) -> Result<(bool, &'static str), Fault> {
        let beginning = self.rest;
        let symbols = self.rest.take_while(|character| "=!<>~".contains(character)).text;
        let word = if matches!(symbols, "" | "!") {
            self.rest.take_while(|character| character.is_alphabetic() || character == '_').text
        } else {
            ""
        };
        let written = self.rest.since(beginning);
        let find = |table: &[(&str, &'static str)], text: &str| {
            table.iter().find(|(spelt, _)| *spelt == text).map(|(_, name)| *name)
        };
        let found = match symbols {
            "!=" => Some((true, "Equal")),
            "" | "!" => find(&WORDS, word).map(|name| (symbols == "!", name)),
            "!=~" | "!~~" => find(&SYMBOLS, &symbols[1..]).map(|name| (true, name)),
            _ => find(&SYMBOLS, symbols).map(|name| (false, name)),
        };
        found.ok_or_else(|| {
            camel::operator_at(beginning).unwrap_or_else(|| self.unknown_operator(written, word))
        })
    }

    fn unknown_operator(&mut self, written: Cursor<'a>, word: &str) -> Fault {
        let words = WORDS.map(|(spelt, _)| spelt);
        if matches!(word, "not" | "starts" | "ends") {
            self.rest.skip_spaces();
            let second = self.rest.take_while(char::is_alphabetic);
            let meant = if word == "not" {
                format!("!{}", second.text)
            } else {
                format!("{}With", written.text)
            };
            let range = written.start..second.range().end;
            return Fault::new(
                range,
                format!("write `{meant}` for `{} {}`", written.text, second.text),
            );
        }
        let negation = if written.text.starts_with('!') { "!" } else { "" };
        let advice = match (written.text, nearest(word, words)) {
            ("=" | "===", _) => "did you mean `==`?".to_owned(),
            ("<>" | "!==", _) => "did you mean `!=`?".to_owned(),
            ("equalsIgnoreCase", _) => "did you mean `=~`?".to_owned(),
            ("=>", _) => "did you mean `>=`?".to_owned(),
            ("=<", _) => "did you mean `<=`?".to_owned(),
            (_, Some(meant)) => format!("did you mean `{negation}{meant}`?"),
            _ => format!(
                "expected {}",
                one_of(["!="].into_iter().chain(SYMBOLS.map(|(spelt, _)| spelt)).chain(words))
            ),
        };
        let written = if written.is_empty() { self.word() } else { written };
        written.fault(format!("unknown operator `{}`; {advice}", written.text))
    }

    fn comparison(&mut self, left: Operand, operator: &'static str) -> Result<Predicate, Fault> {
        match operator {
            "Regex" => {
                let regex = self.fixed_text("a regex in quotes, as in `regex '\\d+'`")?;
                Ok(Predicate::Regex(
                    left,
                    whole_match(regex, "")
                        .map_err(|fault| self.faults.push(fault))
                        .unwrap_or_default(),
                ))
            }
            "Range" => {
                let (low, high) =
                    range(self.fixed_text("a range in quotes, as in `range '100..200'`")?)?;
                Ok(Predicate::Within(left, low, high))
            }
            _ => Ok(match (operator, self.operand()?) {
                ("In", Operand::Template(Template(ref pieces)))
                    if let [Piece::Text(list)] = pieces.as_slice() =>
                {
                    Predicate::OneOf(
                        left,
                        list.split(',').map(|item| item.trim().to_owned()).collect(),
                    )
                }
                (_, right) => Predicate::Compare(left, operator, right),
            }),
        }
    }

    /// Parses quoted text that is checked at compile time, and so cannot hold `${..}`.
    fn fixed_text(&mut self, expected: &str) -> Result<Cursor<'a>, Fault> {
        match self.rest.take_quoted()? {
            Some(quoted) if !quoted.text.contains("${") => Ok(quoted),
            Some(quoted) => Err(quoted.fault(
                "this is checked at compile time, so it cannot hold `${..}`; use a closure",
            )),
            None => Err(self.word().fault(format!("expected {expected}"))),
        }
    }
}

fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    unsigned
        .splitn(2, '.')
        .all(|digits| !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()))
}

fn range(written: Cursor<'_>) -> Result<(String, String), Fault> {
    let ends =
        written.text.split_once("..").filter(|(low, high)| is_number(low) && is_number(high));
    let (low, high) = ends.ok_or_else(|| {
        written.fault("a range is two numbers with `..` between, as in '100..200'")
    })?;
    if low.parse::<f64>().ok() > high.parse::<f64>().ok() {
        return Err(written.fault(format!("this range is empty; did you mean '{high}..{low}'?")));
    }
    Ok((low.to_owned(), high.to_owned()))
}
