use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Expander;
use super::value::optional;
use crate::grammar::xpath::{Filter, Node, Relation, Step, Test, XPath};

impl Expander {
    pub(super) fn xpath(&self, XPath { test, counts, written }: &XPath) -> TokenStream {
        let private = self.private();
        let test = self.xpath_test(test);
        quote!(#private::XPath { test: #test, counts: #counts, written: #written })
    }

    fn xpath_test(&self, test: &Test) -> TokenStream {
        let private = self.private();
        let steps = test.path.iter().map(|step| self.xpath_step(step));
        let relation = test.relation.as_ref().map(|Relation { accepts, value, is_numeric }| {
            let accepts = accepts.iter().map(|ordering| format_ident!("{ordering}"));
            quote!(#private::Relation { accepts: &[#(::core::cmp::Ordering::#accepts),*], value: #value, is_numeric: #is_numeric })
        });
        let relation = optional(relation.as_ref());
        quote!(#private::XPathTest { path: &[#(#steps),*], relation: #relation })
    }

    fn xpath_step(&self, Step { anywhere, node, filters }: &Step) -> TokenStream {
        let private = self.private();
        let named = |namespace: &Option<String>, name: &Option<String>| {
            let namespace = optional(namespace.as_ref());
            let name = optional(name.as_ref());
            quote!(#namespace, #name)
        };
        let node = match node {
            Node::Text => quote!(Text),
            Node::Element(namespace, name) => {
                let name = named(namespace, name);
                quote!(Element(#name))
            }
            Node::Attribute(namespace, name) => {
                let name = named(namespace, name);
                quote!(Attribute(#name))
            }
        };
        let filters = filters.iter().map(|filter| match filter {
            Filter::Position(position) => quote!(Position(#position)),
            Filter::Last => quote!(Last),
            Filter::Holds(test) => {
                let test = self.xpath_test(test);
                quote!(Holds(#test))
            }
        });
        quote!(#private::XPathStep { anywhere: #anywhere, test: #private::NodeTest::#node, filters: &[#(#private::XPathFilter::#filters),*] })
    }
}
