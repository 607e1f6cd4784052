//! SQL statements, with an expression for each parameter.

use proc_macro2::TokenStream;
use quote::quote;

use super::Expander;
use super::function::Place;
use super::value::optional;
use crate::grammar::json_path::Segment;
use crate::grammar::simple::Function;
use crate::grammar::sql::{Rows, Statement};

impl Expander {
    pub(super) fn statement(&self, statement: &Statement) -> TokenStream {
        let private = self.private();
        let functions = statement.parameters.functions();
        let parameters = functions.zip(&statement.written).map(|(function, written)| {
            let value = self.function(function, Place::Step);
            let is_whole = is_whole(function);
            let field = optional(first_field(function));
            quote!(#private::SqlParameter::new(#value, #written, #is_whole, #field))
        });
        let Statement { text, may_write, .. } = statement;
        let gives_rows = statement.rows == Rows::Always;
        quote!(#private::SqlStatement::new(#text, #private::list([#(#parameters),*]), #gives_rows, #may_write))
    }
}

/// Whether it gives text as it came, which may spell JSON. Text that a path finds is a JSON string.
fn is_whole(function: &Function) -> bool {
    match function {
        Function::Body(path) | Function::Property(_, path) => path.is_empty(),
        Function::Header(_) | Function::Setting { .. } | Function::Environment(_) => true,
        _ => false,
    }
}

/// The `a` of `${body.a.b}`.
fn first_field(function: &Function) -> Option<&String> {
    let Function::Body(path) = function.source() else { return None };
    if let Segment::Field(name) = path.first()? { Some(&name.text) } else { None }
}
