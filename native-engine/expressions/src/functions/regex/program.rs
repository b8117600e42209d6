//! Compiles a pattern into the steps of a backtracking search.

use regex_syntax::hir::{ClassUnicode, Look};

use super::tree::Node;

/// Counted repetitions are spelt out, up to this many steps in all.
const MOST_STEPS: usize = 10_000;

pub struct Set {
    ascii: [bool; 128],
    all: ClassUnicode,
}

impl Set {
    fn new(all: &ClassUnicode) -> Box<Self> {
        let mut set = Box::new(Self { ascii: [false; 128], all: all.clone() });
        set.ascii = std::array::from_fn(|byte| set.contains(char::from(byte as u8)));
        set
    }

    fn contains(&self, character: char) -> bool {
        let ranges = self.all.ranges();
        ranges
            .get(ranges.partition_point(|range| range.end() < character))
            .is_some_and(|range| range.start() <= character)
    }

    /// Where the character at `at` ends, if it is a member.
    #[inline]
    pub fn pass(&self, text: &str, at: usize) -> Option<usize> {
        match self.ascii.get(usize::from(*text.as_bytes().get(at)?)) {
            Some(is_member) => is_member.then_some(at + 1),
            None => text[at..].chars().next().filter(|next| self.contains(*next)).map(|next| at + next.len_utf8()),
        }
    }
}

pub enum Step {
    One(Box<Set>),
    /// Takes up to so many members, and gives them back one by one.
    Run(Box<Set>, usize),
    Look(Look),
    /// Goes on at the first place, and after a failure at the second.
    Fork(usize, usize),
    Jump(usize),
    Save(usize),
    Reference {
        group: usize,
        ignore_case: bool,
    },
    /// The steps that follow are a search of their own. The outer one goes on at the place given.
    Inner(Inner, usize),
    Accept,
}

#[derive(Clone, Copy)]
pub enum Inner {
    Atomic,
    Ahead { negated: bool },
    Behind { negated: bool, lengths: (usize, usize) },
}

pub fn compile(pattern: &Node) -> Option<Vec<Step>> {
    let mut program = Program(Vec::new());
    program.add(pattern)?;
    program.0.push(Step::Accept);
    Some(program.0)
}

struct Program(Vec<Step>);

impl Program {
    fn add(&mut self, node: &Node) -> Option<()> {
        match node {
            _ if self.0.len() > MOST_STEPS => return None,
            Node::Set(set) => self.0.push(Step::One(Set::new(set))),
            Node::Look(look) => self.0.push(Step::Look(*look)),
            Node::Sequence(items) => items.iter().try_for_each(|item| self.add(item))?,
            Node::Alternatives(items) => self.alternatives(items)?,
            Node::Group(index, inner) => {
                self.0.push(Step::Save(2 * index));
                self.add(inner)?;
                self.0.push(Step::Save(2 * index + 1));
            }
            Node::Repeat { min, max, greedy, inner } => {
                (0..*min).try_for_each(|_| self.add(inner))?;
                self.optional_rounds(inner, max.map(|max| (max - min) as usize), *greedy)?;
            }
            Node::Atomic(inner) => self.inner(Inner::Atomic, inner)?,
            Node::Ahead { negated, inner } => self.inner(Inner::Ahead { negated: *negated }, inner)?,
            Node::Behind { negated, inner } => {
                self.inner(Inner::Behind { negated: *negated, lengths: inner.lengths()? }, inner)?;
            }
            Node::Reference { group, ignore_case } => {
                self.0.push(Step::Reference { group: *group, ignore_case: *ignore_case });
            }
        }
        Some(())
    }

    /// Keeps a place for a step whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.0.push(Step::Accept);
        self.0.len() - 1
    }

    fn alternatives(&mut self, items: &[Node]) -> Option<()> {
        let (last, others) = items.split_last()?;
        let mut exits = Vec::new();
        for item in others {
            let fork = self.reserve();
            self.add(item)?;
            exits.push(self.reserve());
            self.0[fork] = Step::Fork(fork + 1, self.0.len());
        }
        self.add(last)?;
        exits.into_iter().for_each(|exit| self.0[exit] = Step::Jump(self.0.len()));
        Some(())
    }

    /// Without a number, the rounds have no limit.
    fn optional_rounds(&mut self, inner: &Node, rounds: Option<usize>, greedy: bool) -> Option<()> {
        if let (Node::Set(set), true) = (inner, greedy) {
            self.0.push(Step::Run(Set::new(set), rounds.unwrap_or(usize::MAX)));
            return Some(());
        }
        let mut forks = Vec::new();
        for _ in 0..rounds.unwrap_or(1) {
            forks.push(self.reserve());
            self.add(inner)?;
        }
        if rounds.is_none() {
            self.0.push(Step::Jump(forks[0]));
        }
        let end = self.0.len();
        for fork in forks {
            self.0[fork] = if greedy { Step::Fork(fork + 1, end) } else { Step::Fork(end, fork + 1) };
        }
        Some(())
    }

    fn inner(&mut self, kind: Inner, node: &Node) -> Option<()> {
        let start = self.reserve();
        self.add(node)?;
        self.0.push(Step::Accept);
        self.0[start] = Step::Inner(kind, self.0.len());
        Some(())
    }
}
