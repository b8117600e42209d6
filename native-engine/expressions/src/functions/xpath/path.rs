//! The part of XPath that has a kernel. `Xml.scala` has its grammar.

use roxmltree::{Document, Node};

pub struct XPath {
    pub function: Option<Function>,
    steps: Vec<LocationStep>,
}

#[derive(Clone, Copy)]
pub enum Function {
    Sum,
    Count,
}

struct LocationStep {
    /// Whether the step comes after `//`.
    at_any_depth: bool,
    test: NodeTest,
    predicate: Option<Predicate>,
}

enum NodeTest {
    Element(String),
    AnyElement,
    Text,
    Attribute(String),
}

enum Predicate {
    /// The position, counted from 1, among one parent's children that pass the node test.
    Position(usize),
    /// The element has such a child or attribute, with this text if there is one.
    Has(NodeTest, Option<String>),
}

#[derive(Clone, Copy)]
pub struct MatchedNode<'a> {
    node: Node<'a, 'a>,
    /// If the match is an attribute of `node`, this is its value.
    attribute: Option<&'a str>,
}

impl<'a> MatchedNode<'a> {
    pub fn node_value(&self) -> Option<&'a str> {
        self.attribute.or_else(|| self.node.is_text().then(|| self.node.text()).flatten())
    }

    /// XPath's string value: the attribute's value, or all the text inside the node.
    pub fn text(&self) -> String {
        let within = || self.node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect();
        self.attribute.map_or_else(within, str::to_owned)
    }
}

impl NodeTest {
    fn parse(text: &str) -> Self {
        match (text, text.strip_prefix('@')) {
            (_, Some(name)) => Self::Attribute(name.into()),
            ("*", _) => Self::AnyElement,
            ("text()", _) => Self::Text,
            _ => Self::Element(text.into()),
        }
    }

    fn select<'a>(&self, parent: Node<'a, 'a>) -> impl Iterator<Item = MatchedNode<'a>> {
        let value = if let Self::Attribute(name) = self { parent.attribute(name.as_str()) } else { None };
        let children = parent.children().filter(|child| match self {
            Self::Element(name) => child.is_element() && child.tag_name().name() == name,
            Self::AnyElement => child.is_element(),
            Self::Text => child.is_text(),
            Self::Attribute(_) => false,
        });
        let attribute = value.map(|_| MatchedNode { node: parent, attribute: value });
        children.map(|node| MatchedNode { node, attribute: None }).chain(attribute)
    }
}

impl Predicate {
    fn parse(text: &str) -> Option<Self> {
        Some(match (text.parse(), text.split_once('=')) {
            (Ok(position), _) => Self::Position(position),
            (_, Some((test, quoted))) => {
                let quoted = quoted.trim();
                Self::Has(NodeTest::parse(test.trim()), Some(quoted.get(1..quoted.len().checked_sub(1)?)?.into()))
            }
            _ => Self::Has(NodeTest::parse(text), None),
        })
    }

    fn holds(&self, position: usize, found: &MatchedNode) -> bool {
        match self {
            Self::Position(wanted) => position == *wanted,
            Self::Has(test, text) => {
                test.select(found.node).any(|inner| text.as_ref().is_none_or(|text| inner.text() == *text))
            }
        }
    }
}

impl LocationStep {
    /// Takes one step off the front. A predicate's text holds no bracket, but may hold a slash.
    fn parse(rest: &mut &str) -> Option<Self> {
        let at_any_depth = rest.starts_with("//");
        let text = rest.trim_start_matches('/');
        let (test, after) = text.split_at(text.find(['/', '[']).unwrap_or(text.len()));
        let (predicate, after) = match after.strip_prefix('[').and_then(|open| open.split_once(']')) {
            Some((inside, after)) => (Some(Predicate::parse(inside)?), after),
            None => (None, after),
        };
        *rest = after;
        (!test.is_empty()).then(|| Self { at_any_depth, test: NodeTest::parse(test), predicate })
    }

    /// Takes and gives nodes in the document's order.
    fn follow<'a>(&self, from: &[MatchedNode<'a>]) -> Vec<MatchedNode<'a>> {
        let mut parents: Vec<Node> = Vec::new();
        for node in from.iter().map(|found| found.node) {
            if !self.at_any_depth {
                parents.push(node);
            } else if parents.last().is_none_or(|last| last.id().get() < node.id().get()) {
                parents.extend(node.descendants());
            }
        }
        let mut found = Vec::new();
        for parent in parents {
            let passes = |(position, one): &(usize, MatchedNode)| {
                self.predicate.as_ref().is_none_or(|p| p.holds(*position, one))
            };
            found.extend((1..).zip(self.test.select(parent)).filter(passes).map(|(_, one)| one));
        }
        found.sort_by_key(|one| one.node.id().get());
        found
    }
}

impl XPath {
    pub fn parse(text: &str) -> Option<Self> {
        let argument = |name: &str| text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')');
        let (function, mut rest) = match (argument("sum"), argument("count")) {
            (Some(inner), _) => (Some(Function::Sum), inner),
            (_, Some(inner)) => (Some(Function::Count), inner),
            _ => (None, text),
        };
        let mut steps = Vec::new();
        while !rest.is_empty() {
            steps.push(LocationStep::parse(&mut rest)?);
        }
        Some(Self { function, steps })
    }

    pub fn find<'a>(&self, document: &'a Document) -> Vec<MatchedNode<'a>> {
        let root = vec![MatchedNode { node: document.root(), attribute: None }];
        self.steps.iter().fold(root, |found, step| step.follow(&found))
    }
}
