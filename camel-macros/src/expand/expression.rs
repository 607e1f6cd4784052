use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Expr;
use syn::spanned::Spanned;

use super::Expander;
use super::block::{Built, nest};
use super::function::Place;
use super::value::borrowed;
use crate::grammar::json_path::{FieldName, Segment};
use crate::grammar::simple::json::JsonTemplate;
use crate::grammar::simple::predicate::{Operand, Predicate};
use crate::grammar::simple::{Piece, Template};
use crate::tree::{Closure, Condition, Expression};

fn tuple_tree(
    items: impl Iterator<Item = TokenStream>,
    wrap: impl Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    nest(items.map(Built::flat).collect(), |_, tuple| wrap(tuple)).code
}

impl Expander {
    pub(super) fn expression(&self, expression: &Expression) -> TokenStream {
        let private = self.private();
        // The expression's source text goes to the runtime too, which uses it to name the
        // expression and to tell whether two keys are the same.
        let with_text = |function: &str, check: &str, argument: &Expr, written: &Expr| {
            let argument = self.checked(check, argument, written.span());
            let function = self.item(function, written.span());
            let text = written.to_token_stream().to_string();
            quote!(#function(#argument, #text))
        };
        let typed = match expression {
            Expression::JsonPath(path) => self.typed_path(path),
            Expression::Closure(Closure { expression: function, .. })
            | Expression::Function(function) => self.typed_expression(function),
            Expression::KeyArgument(key) => self.typed_key(key),
            _ => None,
        };
        if let Some(typed) = typed {
            return typed;
        }
        match expression {
            Expression::Template(template) => self.template(template),
            Expression::JsonTemplate(json) => self.json_template(json),
            Expression::Statement(statement) => self.statement(statement),
            Expression::JsonPath(path) => self.json_path(&quote!(#private::WholeBody), path),
            Expression::JsonQuery(query) => self.json_query(query),
            Expression::XPath(path) => self.xpath(path),
            Expression::Ticket => quote!(#private::Ticket),
            Expression::Header(name) => {
                let name = self.name(name);
                quote!(#private::Header::new(#name))
            }
            Expression::Property(name) => {
                let name = self.name(name);
                quote!(#private::Property(#name))
            }
            Expression::Digits(digits) => quote!(#private::Fixed::number(#digits)),
            Expression::Literal(value) | Expression::Constant(value) => {
                self.call_checked("constant", "constant", value)
            }
            Expression::Closure(closure) => {
                with_text("function", "closure", &closure.expression, &closure.expression)
            }
            Expression::Function(function) => {
                with_text("function", "expression", function, function)
            }
            Expression::KeyArgument(key) => with_text("key_argument", "key", &borrowed(key), key),
        }
    }

    fn template(&self, template: &Template) -> TokenStream {
        let private = self.private();
        match template.0.as_slice() {
            [] => quote!(#private::Fixed::text("")),
            [Piece::Text(text)] => quote!(#private::Fixed::text(#text)),
            [Piece::Function(function)] => self.function(function, Place::Step),
            pieces => {
                let pieces = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => quote!(#private::Verbatim(#text)),
                    Piece::Function(function) => self.function(function, Place::Step),
                });
                tuple_tree(pieces, |tuple| tuple)
            }
        }
    }

    fn json_template(&self, json: &JsonTemplate) -> TokenStream {
        let private = self.private();
        let pieces = json.pieces().map(|(piece, is_quoted)| match piece {
            Piece::Text(text) => quote!(#private::Verbatim(#text)),
            Piece::Function(function) => {
                let value = self.function(function, Place::Step);
                quote!(#private::JsonPart { value: #value, is_quoted: #is_quoted })
            }
        });
        let pieces = tuple_tree(pieces, |tuple| tuple);
        quote!(#private::JsonTemplate(#pieces))
    }

    pub(super) fn json_path(&self, root: &TokenStream, path: &[Segment]) -> TokenStream {
        let private = self.private();
        let segments = self.segments(path);
        quote!(#private::JsonPath(#root, #segments))
    }

    pub(super) fn segments(&self, path: &[Segment]) -> TokenStream {
        let private = self.private();
        let segments = path.iter().map(|segment| match segment {
            Segment::Field(FieldName { text, .. }) => quote!(Field(#text)),
            Segment::Index(index) => quote!(Index(#index)),
            Segment::FromEnd(back) => quote!(FromEnd(#back)),
        });
        quote!(&[#(#private::Segment::#segments),*])
    }

    pub(super) fn condition(&self, condition: &Condition) -> TokenStream {
        match condition {
            Condition::Simple(predicate) => self.predicate(predicate),
            Condition::JsonQuery(query) => self.json_query(query),
            Condition::XPath(path) => self.xpath(path),
            Condition::Closure(Closure { expression, .. }) => self
                .typed_predicate(expression)
                .unwrap_or_else(|| self.call("predicate_closure", expression)),
            Condition::Function(function) => self
                .typed_predicate(function)
                .unwrap_or_else(|| self.call_checked("predicate_function", "predicate", function)),
        }
    }

    fn predicate(&self, predicate: &Predicate) -> TokenStream {
        let test = self.test(predicate);
        match predicate {
            Predicate::OneOf(value, texts) => self.among(test, value, texts),
            Predicate::Compare(
                value,
                "Equal" | "EqualText",
                Operand::Template(Template(pieces)),
            ) if let [Piece::Text(text)] = pieces.as_slice() => {
                self.among(test, value, std::slice::from_ref(text))
            }
            _ => test,
        }
    }

    fn test(&self, predicate: &Predicate) -> TokenStream {
        let private = self.private();
        let test = |name: TokenStream, value: &Operand, rest: TokenStream| {
            let value = self.operand(value);
            quote!(#private::#name(#value, #rest))
        };
        let junction = |name: TokenStream, terms: &[Predicate]| {
            tuple_tree(
                terms.iter().map(|term| self.predicate(term)),
                |tuple| quote!(#private::#name(#tuple)),
            )
        };
        match predicate {
            Predicate::Truthy(value) => test(quote!(Truthy), value, quote!()),
            Predicate::Regex(value, regex) => {
                test(quote!(Matches), value, quote!(#private::LateRegex::new(#regex)))
            }
            Predicate::OneOf(value, items) => test(quote!(OneOf), value, quote!(&[#(#items),*])),
            Predicate::Within(value, low, high) => test(quote!(Within), value, quote!(#low, #high)),
            Predicate::Compare(left, operator, right) => {
                let numbers_only =
                    matches!(left, Operand::Number(_)) || matches!(right, Operand::Number(_));
                let left = self.operand(left);
                let operator = Ident::new(operator, Span::call_site());
                let right = self.operand(right);
                quote!(#private::Compare { left: #left, operator: #private::Operator::#operator, right: #right, numbers_only: #numbers_only })
            }
            Predicate::Not(inner) => {
                let inner = self.predicate(inner);
                quote!(#private::Not(#inner))
            }
            Predicate::All(terms) => junction(quote!(AllOf), terms),
            Predicate::Any(terms) => junction(quote!(AnyOf), terms),
        }
    }

    fn operand(&self, operand: &Operand) -> TokenStream {
        let private = self.private();
        match operand {
            Operand::Template(template) => self.template(template),
            Operand::Bool(value) => quote!(#private::Fixed::new(#value)),
            // An integer is emitted as an `i64`, which compares fastest. Any other number stays
            // text, so that no precision is lost.
            Operand::Number(digits) => match digits.parse::<i64>() {
                Ok(integer) if integer.to_string() == *digits => {
                    quote!(#private::Fixed::new(#integer))
                }
                _ => quote!(#private::Fixed::text(#digits)),
            },
        }
    }
}
