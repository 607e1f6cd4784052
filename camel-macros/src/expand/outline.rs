//! The outline of a macro call, from which `start()` checks routes together.

use proc_macro2::{Span, TokenStream};
use quote::quote;

use super::{Expander, location};
use crate::flow::describe::{self, Parts};
use crate::flow::rules::outline::Site;
use crate::flow::rules::pack::pack;
use crate::tree::Step;

impl Expander {
    /// Call this once the steps have been expanded, since that gives them their locations.
    pub(super) fn outline(&self, parts: Parts<'_>) -> TokenStream {
        let locate = |step: &Step, _: Span| Site(self.locations.index_of(step));
        let packed = pack(&describe::outline(parts, &locate));
        let private = self.private();
        let list = location::list();
        quote!(#private::PackedOutline::new(&#list, #packed))
    }
}
