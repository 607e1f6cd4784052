//! Evaluates an `xpath` path over a parsed document.

use std::cmp::Ordering;

use roxmltree::{Attribute, Node};

use crate::expression::decimal::Decimal;

/// A path and an optional comparison. It holds if the path finds an item that passes the
/// comparison.
pub struct XPathTest {
    pub path: &'static [XPathStep],
    pub relation: Option<Relation>,
}

pub struct XPathStep {
    /// Whether the step comes after `//`, and so matches at any depth.
    pub anywhere: bool,
    pub test: NodeTest,
    pub filters: &'static [XPathFilter],
}

/// Elements and attributes are matched by a namespace and a local name. `None` is a wildcard,
/// except that a named attribute with no namespace matches only attributes that have none.
pub enum NodeTest {
    Element(Option<&'static str>, Option<&'static str>),
    Attribute(Option<&'static str>, Option<&'static str>),
    Text,
}

pub enum XPathFilter {
    /// A position, counting from one.
    Position(usize),
    Last,
    Holds(XPathTest),
}

#[derive(Clone, Copy)]
pub struct Relation {
    /// The orderings of a found item against `value` that pass. `<=` is `[Less, Equal]`.
    pub accepts: &'static [Ordering],
    pub value: &'static str,
    pub is_numeric: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Item<'a, 'input> {
    Node(Node<'a, 'input>),
    Attribute(Attribute<'a, 'input>),
}

impl Item<'_, '_> {
    pub(super) fn text(self) -> String {
        match self {
            Self::Attribute(attribute) => attribute.value().to_owned(),
            Self::Node(node) => {
                node.descendants().filter(Node::is_text).filter_map(|text| text.text()).collect()
            }
        }
    }

    fn start(self) -> usize {
        match self {
            Self::Node(node) => node.range().start,
            Self::Attribute(attribute) => attribute.range().start,
        }
    }
}

impl Relation {
    pub(super) fn holds(self, found: &str) -> bool {
        if !self.is_numeric {
            return self.accepts.contains(&found.cmp(self.value));
        }
        let numbers = Decimal::parse(found.trim(), false).zip(Decimal::parse(self.value, false));
        let is_inequality = self.accepts == [Ordering::Less, Ordering::Greater];
        numbers
            .map_or(is_inequality, |(found, value)| self.accepts.contains(&found.compare(&value)))
    }
}

impl XPathTest {
    pub(super) fn holds(&self, from: Node<'_, '_>) -> bool {
        let found = find(self.path, from);
        self.relation.map_or(!found.is_empty(), |relation| {
            found.iter().any(|item| relation.holds(&item.text()))
        })
    }
}

/// The items that `path` selects, starting at `from`, in document order.
pub(super) fn find<'a, 'input>(
    path: &[XPathStep],
    from: Node<'a, 'input>,
) -> Vec<Item<'a, 'input>> {
    let mut found = vec![Item::Node(from)];
    for step in path {
        let mut next = Vec::new();
        let mut covered = 0;
        for item in found {
            let Item::Node(node) = item else { continue };
            if !step.anywhere {
                step.apply(node, &mut next);
            } else if node.range().start >= covered {
                covered = node.range().end;
                node.descendants().for_each(|inner| step.apply(inner, &mut next));
            }
        }
        next.sort_by_key(|item| item.start());
        found = next;
    }
    found
}

impl XPathStep {
    fn apply<'a, 'input>(&self, parent: Node<'a, 'input>, found: &mut Vec<Item<'a, 'input>>) {
        let fits = |wanted: Option<&str>, has: Option<&str>| wanted.is_none() || wanted == has;
        let mut items: Vec<Item<'_, '_>> = match self.test {
            NodeTest::Text => parent.children().filter(Node::is_text).map(Item::Node).collect(),
            NodeTest::Element(namespace, name) => parent
                .children()
                .filter(|child| {
                    child.is_element()
                        && fits(namespace, child.tag_name().namespace())
                        && fits(name, Some(child.tag_name().name()))
                })
                .map(Item::Node)
                .collect(),
            NodeTest::Attribute(namespace, name) => parent
                .attributes()
                .filter(|held| {
                    name.is_none() || (held.namespace() == namespace && Some(held.name()) == name)
                })
                .map(Item::Attribute)
                .collect(),
        };
        for filter in self.filters {
            match filter {
                XPathFilter::Position(place) => {
                    items = Vec::from_iter(items.get(place.wrapping_sub(1)).copied());
                }
                XPathFilter::Last => items = Vec::from_iter(items.pop()),
                XPathFilter::Holds(test) => {
                    items.retain(|item| matches!(item, Item::Node(node) if test.holds(*node)));
                }
            }
        }
        found.append(&mut items);
    }
}
