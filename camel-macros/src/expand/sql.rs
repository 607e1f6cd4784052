//! SQL statements, with an expression for each parameter.

use proc_macro2::TokenStream;
use quote::quote;

use super::Expander;
use super::function::Place;
use super::value::optional;
use crate::grammar::simple::Function;
use crate::grammar::sql::{Rows, Statement, first_field};

impl Expander {
    pub(super) fn statement(&self, statement: &Statement) -> TokenStream {
        let private = self.private();
        let functions = statement.parameters.functions();
        let parameters = functions.zip(&statement.written).zip(&statement.picks_rows);
        let parameters = parameters.map(|((function, written), picks_rows)| {
            let value = self.function(function, Place::Step);
            let is_whole = is_whole(function);
            let field = optional(first_field(function));
            quote!(#private::SqlParameter::new(#value, #written, #is_whole, #field, #picks_rows))
        });
        let Statement { text, may_write, needs_transaction, .. } = statement;
        let gives_rows = statement.rows == Rows::Always;
        quote!(#private::SqlStatement::new(#text, #private::list([#(#parameters),*]), #gives_rows, #may_write, #needs_transaction))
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
