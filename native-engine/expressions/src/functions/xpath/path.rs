//! The part of XPath that has a kernel. `Xml.scala` has its grammar.

use roxmltree::{Document, Node};

pub struct Path {
    pub function: Option<Function>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub enum Function {
    Sum,
    Count,
}

struct Step {
    /// It follows `//`.
    at_any_depth: bool,
    test: Test,
    predicate: Option<Predicate>,
}

enum Test {
    Element(String),
    AnyElement,
    Text,
    Attribute(String),
}

enum Predicate {
    /// Among the children of one parent that pass the test, from 1.
    Position(usize),
    /// The element has such a child or attribute, with this text if there is one.
    Has(Test, Option<String>),
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    node: Node<'a, 'a>,
    /// The value, if it is one of the node's attributes that was found.
    attribute: Option<&'a str>,
}

impl<'a> Found<'a> {
    pub fn own_value(&self) -> Option<&'a str> {
        self.attribute.or_else(|| self.node.is_text().then(|| self.node.text()).flatten())
    }

    /// All the text within.
    pub fn text(&self) -> String {
        let within = || self.node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect();
        self.attribute.map_or_else(within, str::to_owned)
    }
}

impl Test {
    fn parse(text: &str) -> Self {
        match (text, text.strip_prefix('@')) {
            (_, Some(name)) => Self::Attribute(name.into()),
            ("*", _) => Self::AnyElement,
            ("text()", _) => Self::Text,
            _ => Self::Element(text.into()),
        }
    }

    fn below<'a>(&self, parent: Node<'a, 'a>) -> impl Iterator<Item = Found<'a>> {
        let value = if let Self::Attribute(name) = self { parent.attribute(name.as_str()) } else { None };
        let children = parent.children().filter(|child| match self {
            Self::Element(name) => child.is_element() && child.tag_name().name() == name,
            Self::AnyElement => child.is_element(),
            Self::Text => child.is_text(),
            Self::Attribute(_) => false,
        });
        let attribute = value.map(|_| Found { node: parent, attribute: value });
        children.map(|node| Found { node, attribute: None }).chain(attribute)
    }
}

impl Predicate {
    fn parse(text: &str) -> Option<Self> {
        Some(match (text.parse(), text.split_once('=')) {
            (Ok(position), _) => Self::Position(position),
            (_, Some((test, quoted))) => {
                let quoted = quoted.trim();
                Self::Has(Test::parse(test.trim()), Some(quoted.get(1..quoted.len().checked_sub(1)?)?.into()))
            }
            _ => Self::Has(Test::parse(text), None),
        })
    }

    fn holds(&self, position: usize, found: &Found) -> bool {
        match self {
            Self::Position(wanted) => position == *wanted,
            Self::Has(test, text) => {
                test.below(found.node).any(|inner| text.as_ref().is_none_or(|text| inner.text() == *text))
            }
        }
    }
}

impl Step {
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
        (!test.is_empty()).then(|| Self { at_any_depth, test: Test::parse(test), predicate })
    }

    /// Takes and gives nodes in the document's order.
    fn follow<'a>(&self, from: &[Found<'a>]) -> Vec<Found<'a>> {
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
            let passes =
                |(position, one): &(usize, Found)| self.predicate.as_ref().is_none_or(|p| p.holds(*position, one));
            found.extend((1..).zip(self.test.below(parent)).filter(passes).map(|(_, one)| one));
        }
        found.sort_by_key(|one| one.node.id().get());
        found
    }
}

impl Path {
    pub fn parse(text: &str) -> Option<Self> {
        let argument = |name: &str| text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')');
        let (function, mut rest) = match (argument("sum"), argument("count")) {
            (Some(inner), _) => (Some(Function::Sum), inner),
            (_, Some(inner)) => (Some(Function::Count), inner),
            _ => (None, text),
        };
        let mut steps = Vec::new();
        while !rest.is_empty() {
            steps.push(Step::parse(&mut rest)?);
        }
        Some(Self { function, steps })
    }

    pub fn find<'a>(&self, document: &'a Document) -> Vec<Found<'a>> {
        let root = vec![Found { node: document.root(), attribute: None }];
        self.steps.iter().fold(root, |found, step| step.follow(&found))
    }
}
