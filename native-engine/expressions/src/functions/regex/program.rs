//! Compiles a pattern's syntax tree into a program for the backtracker.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};

use super::tree::Node;

/// The limit on a program's length. A counted repetition is unrolled unless it repeats a single character class, so
/// it can reach this.
const MAX_INSTRUCTIONS: usize = 1000;

/// A character class, with a table that decides most characters by their first byte.
pub struct CharClass {
    /// True for a first byte if every character that starts with it is a member, and for all UTF-8 continuation
    /// bytes.
    certain_bytes: [bool; 256],
    members: ClassUnicode,
}

/// The lowest and highest code point whose UTF-8 encoding starts with `byte`.
fn code_points_starting_with(byte: u32) -> (u32, u32) {
    let (bits, continuation_bits) = match byte {
        ..0x80 => (byte, 0),
        0x80..0xE0 => (byte & 0x1F, 6),
        0xE0..0xF0 => (byte & 0x0F, 12),
        _ => (byte & 0x07, 18),
    };
    (bits << continuation_bits, (((bits + 1) << continuation_bits) - 1).min(char::MAX.into()))
}

impl CharClass {
    fn new(members: &ClassUnicode) -> Box<Self> {
        let certain_bytes = |byte: usize| {
            let (first, last) = code_points_starting_with(byte as u32);
            let covers = |range: &ClassUnicodeRange| u32::from(range.start()) <= first && last <= range.end().into();
            let is_continuation = byte & 0xC0 == 0x80;
            is_continuation || members.iter().any(covers)
        };
        Box::new(Self { certain_bytes: std::array::from_fn(certain_bytes), members: members.clone() })
    }

    /// Where the character at `at` ends, if it is a member.
    #[inline(always)]
    pub fn match_one(&self, text: &str, at: usize) -> Option<usize> {
        match *text.as_bytes().get(at)? {
            byte @ ..0x80 => self.certain_bytes[usize::from(byte)].then_some(at + 1),
            _ => self.match_non_ascii(text, at),
        }
    }

    fn match_non_ascii(&self, text: &str, at: usize) -> Option<usize> {
        let (next, ranges) = (text[at..].chars().next()?, self.members.ranges());
        let range = ranges.get(ranges.partition_point(|range| range.end() < next))?;
        (range.start() <= next).then_some(at + next.len_utf8())
    }

    #[inline(always)]
    pub fn has_ascii(&self, byte: u8) -> bool {
        byte < 0x80 && self.certain_bytes[usize::from(byte)]
    }

    /// False only for a byte with which no member starts.
    #[inline(always)]
    pub fn may_start_with(&self, byte: u8) -> bool {
        byte >= 0x80 || self.certain_bytes[usize::from(byte)]
    }

    /// Where the run of members that starts at `at` ends. It takes at most `most` characters, if that is given.
    #[inline]
    pub fn match_many(&self, text: &str, mut at: usize, most: Option<usize>) -> usize {
        for _ in 0..most.unwrap_or(usize::MAX) {
            if most.is_none() {
                at += text.as_bytes()[at..].iter().take_while(|byte| self.certain_bytes[usize::from(**byte)]).count();
            }
            let Some(next) = self.match_one(text, at) else { break };
            at = next;
        }
        at
    }
}

pub enum Instruction {
    One(Box<CharClass>),
    Exactly(Box<CharClass>, usize),
    /// Takes as many members as it can, up to the optional limit, and gives them back one by one on failure.
    GreedyLoop(Box<CharClass>, Option<usize>),
    Look(Look),
    /// Continues at the first instruction, and after a failure at the second.
    Split(usize, usize),
    Jump(usize),
    /// Stores the current position in a capture slot.
    Save(usize),
    BackReference {
        group: usize,
        ignore_case: bool,
    },
    /// The instructions that follow, up to their `Accept`, run as a search of their own. The outer search then
    /// continues at the given instruction.
    Subprogram(Subprogram, usize),
    Accept,
}

/// The class that the first character must belong to, if the first instruction other than a `Save` requires one.
#[inline]
pub fn first_class(program: &[Instruction]) -> Option<&CharClass> {
    match program.iter().find(|instruction| !matches!(instruction, Instruction::Save(_)))? {
        Instruction::One(set) | Instruction::Exactly(set, _) => Some(set),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub enum Subprogram {
    Atomic,
    LookAhead { negated: bool },
    LookBehind { negated: bool, lengths: (usize, usize) },
}

pub fn compile(pattern: &Node) -> Option<Vec<Instruction>> {
    let mut program = Program(Vec::new());
    program.add(pattern)?;
    program.0.push(Instruction::Accept);
    Some(program.0)
}

struct Program(Vec<Instruction>);

impl Program {
    fn add(&mut self, node: &Node) -> Option<()> {
        match node {
            _ if self.0.len() > MAX_INSTRUCTIONS => return None,
            Node::Set(set) => self.0.push(Instruction::One(CharClass::new(set))),
            Node::Look(look) => self.0.push(Instruction::Look(*look)),
            Node::Sequence(items) => items.iter().try_for_each(|item| self.add(item))?,
            Node::Alternatives(items) => self.alternatives(items)?,
            Node::Group(index, inner) => {
                self.0.push(Instruction::Save(2 * index));
                self.add(inner)?;
                self.0.push(Instruction::Save(2 * index + 1));
            }
            Node::Repeat { min, max, greedy, inner } => {
                match &**inner {
                    Node::Set(set) if *min > 1 => self.0.push(Instruction::Exactly(CharClass::new(set), *min as usize)),
                    _ => (0..*min).try_for_each(|_| self.add(inner))?,
                }
                self.optional_rounds(inner, max.map(|max| (max - min) as usize), *greedy)?;
            }
            Node::Atomic(inner) => self.subprogram(Subprogram::Atomic, inner)?,
            Node::LookAhead { negated, inner } => {
                self.subprogram(Subprogram::LookAhead { negated: *negated }, inner)?
            }
            Node::LookBehind { negated, inner } => {
                self.subprogram(Subprogram::LookBehind { negated: *negated, lengths: inner.lengths()? }, inner)?;
            }
            Node::BackReference { group, ignore_case } => {
                self.0.push(Instruction::BackReference { group: *group, ignore_case: *ignore_case });
            }
        }
        Some(())
    }

    /// Adds a placeholder for an instruction whose target is not known yet, and returns its index.
    fn reserve(&mut self) -> usize {
        self.0.push(Instruction::Accept);
        self.0.len() - 1
    }

    fn alternatives(&mut self, items: &[Node]) -> Option<()> {
        let (last, others) = items.split_last()?;
        let mut exits = Vec::new();
        for item in others {
            let fork = self.reserve();
            self.add(item)?;
            exits.push(self.reserve());
            self.0[fork] = Instruction::Split(fork + 1, self.0.len());
        }
        self.add(last)?;
        exits.into_iter().for_each(|exit| self.0[exit] = Instruction::Jump(self.0.len()));
        Some(())
    }

    /// Compiles the repetitions beyond the minimum. If `rounds` is `None`, they have no limit.
    fn optional_rounds(&mut self, inner: &Node, rounds: Option<usize>, greedy: bool) -> Option<()> {
        if rounds == Some(0) {
            return Some(());
        } else if let (Node::Set(set), true) = (inner, greedy) {
            self.0.push(Instruction::GreedyLoop(CharClass::new(set), rounds));
            return Some(());
        }
        let mut forks = Vec::new();
        for _ in 0..rounds.unwrap_or(1) {
            forks.push(self.reserve());
            self.add(inner)?;
        }
        if rounds.is_none() {
            self.0.push(Instruction::Jump(forks[0]));
        }
        let end = self.0.len();
        for fork in forks {
            self.0[fork] = if greedy { Instruction::Split(fork + 1, end) } else { Instruction::Split(end, fork + 1) };
        }
        Some(())
    }

    fn subprogram(&mut self, kind: Subprogram, node: &Node) -> Option<()> {
        let start = self.reserve();
        self.add(node)?;
        self.0.push(Instruction::Accept);
        self.0[start] = Instruction::Subprogram(kind, self.0.len());
        Some(())
    }
}
