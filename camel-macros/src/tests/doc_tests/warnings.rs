//! The warnings that the routes in a page of the manual get. Its doc tests would pass with them.

use proc_macro2::{TokenStream, TokenTree};

use crate::diagnostics::Diagnostics;
use crate::{check, syntax};

pub(super) fn of_page(page: &str) -> Vec<&'static str> {
    let blocks = page.split("```").skip(1).step_by(2).filter(|block| block.starts_with("rust"));
    let code = blocks.filter_map(|block| block.split_once('\n')?.1.parse().ok());
    code.flat_map(of_code).collect()
}

pub(super) fn of_code(code: TokenStream) -> Vec<&'static str> {
    let tokens: Vec<TokenTree> = code.into_iter().collect();
    let mut words = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        if let [.., TokenTree::Ident(name), TokenTree::Punct(_)] = &tokens[..index] {
            let diagnostics = &mut Diagnostics::default();
            let calls =
                |diagnostics: &mut Diagnostics| syntax::parse_chain(group.stream(), diagnostics);
            let fragment = match name.to_string().as_str() {
                "route" => Some(check::route(calls(diagnostics), diagnostics).fragment),
                "steps" => Some(check::fragment(calls(diagnostics), diagnostics)),
                "error_handler" => Some(check::policy(calls(diagnostics), diagnostics)),
                _ => None,
            };
            words.extend(fragment.into_iter().flat_map(|it| it.warnings.reported));
        }
        words.extend(of_code(group.stream()));
    }
    words
}
