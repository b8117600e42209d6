//! A backtracking regex matcher with an explicit stack. It tries alternatives in the same order as Java.
//!
//! It finds the groups of an ordinary pattern several times faster than the automata do, and only it supports
//! look-around and back references. It gives up when its stack grows too deep or its budget is used up.

use std::ops::{Range, RangeInclusive};

use regex_automata::util::look::{Look, LookMatcher};
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir;

use super::program::{CharClass, Instruction, Subprogram, first_class};

const MAX_STACK_DEPTH: usize = 1 << 16;
/// The capacity that the stack keeps between searches.
const RETAINED_STACK_CAPACITY: usize = 1 << 10;

/// The start and end of each group.
pub type Slots = [Option<NonMaxUsize>];

pub struct GaveUp;

/// An entry of the backtracking stack, which says what to do after a failure.
pub enum StackEntry {
    Resume {
        pc: usize,
        at: usize,
    },
    /// A greedy loop gives back characters: resume before `at`, and on later failures further back, down to `floor`.
    GiveBack {
        pc: usize,
        at: usize,
        floor: usize,
    },
    /// Puts back the earlier value of a capture slot.
    RestoreSlot(usize, Option<NonMaxUsize>),
}

pub struct Backtracker<'a> {
    program: &'a [Instruction],
    text: &'a str,
    slots: &'a mut Slots,
    stack: &'a mut Vec<StackEntry>,
    /// About how many more characters may be looked at.
    budget: usize,
    /// Identifies an instruction, and a range of the text known to hold only ASCII members of that instruction's set.
    checked: (usize, Range<usize>),
}

impl<'a> Backtracker<'a> {
    pub fn new(
        program: &'a [Instruction],
        text: &'a str,
        slots: &'a mut Slots,
        stack: &'a mut Vec<StackEntry>,
        budget: usize,
    ) -> Self {
        Self { program, text, slots, stack, budget, checked: (0, 0..0) }
    }

    /// The first match that starts at one of these positions.
    pub fn first_match(&mut self, starts: RangeInclusive<usize>) -> Result<Option<Range<usize>>, GaveUp> {
        let (text, first) = (self.text, first_class(self.program));
        let may_start = |start: &usize| {
            let byte = text.as_bytes().get(*start);
            first.is_none_or(|set| byte.is_some_and(|byte| set.may_start_with(*byte))) && text.is_char_boundary(*start)
        };
        let mut tried = starts.filter(may_start).map(|start| Ok(self.run(0, start, None)?.map(|end| start..end)));
        let found = tried.find_map(Result::transpose).transpose();
        self.stack.clear();
        self.stack.shrink_to(RETAINED_STACK_CAPACITY);
        found
    }

    /// Runs the program from the instruction `pc` at the byte `at`, and returns where the match ends. If `end` is
    /// given, the match must end there.
    ///
    /// As in Java, the groups that a look-around or atomic group has captured stay set, even if matching fails later.
    fn run(&mut self, mut pc: usize, mut at: usize, end: Option<usize>) -> Result<Option<usize>, GaveUp> {
        let (outer_depth, text) = (self.stack.len(), self.text);
        loop {
            let current = &self.program[pc];
            pc += 1;
            let reached = match current {
                Instruction::One(set) => set.match_one(text, at),
                Instruction::Exactly(set, count) => {
                    self.spend(count / 16)?;
                    let ascii = self.count_ascii_members(set, pc, at, *count);
                    (ascii..*count).try_fold(at + ascii, |at, _| set.match_one(text, at))
                }
                Instruction::GreedyLoop(set, most) => {
                    let ascii = most.map_or(0, |most| self.count_ascii_members(set, pc, at, most));
                    let end = set.match_many(text, at + ascii, most.map(|most| most - ascii));
                    if end > at {
                        self.push(StackEntry::GiveBack { pc, at: end, floor: at }, end - at)?;
                    }
                    Some(end)
                }
                Instruction::Look(look) => assertion_holds(*look, text, at).then_some(at),
                Instruction::Split(first, second) => {
                    self.push(StackEntry::Resume { pc: *second, at }, 1)?;
                    pc = *first;
                    Some(at)
                }
                Instruction::Jump(target) => {
                    pc = *target;
                    Some(at)
                }
                Instruction::Save(slot) => {
                    let old = std::mem::replace(&mut self.slots[*slot], NonMaxUsize::new(at));
                    self.push(StackEntry::RestoreSlot(*slot, old), 1)?;
                    Some(at)
                }
                Instruction::BackReference { group, ignore_case } => {
                    self.match_back_reference(*group, *ignore_case, at)?
                }
                Instruction::Subprogram(kind, after) => {
                    self.run_subprogram(*kind, std::mem::replace(&mut pc, *after), at)?
                }
                Instruction::Accept if end.is_none_or(|end| end == at) => {
                    self.stack.truncate(outer_depth);
                    return Ok(Some(at));
                }
                Instruction::Accept => None,
            };
            match reached {
                Some(reached) => at = reached,
                None => match self.backtrack(outer_depth)? {
                    Some(choice_point) => (pc, at) = choice_point,
                    None => return Ok(None),
                },
            }
        }
    }

    /// Counts the ASCII members of `set` from `at` on, up to `most`. Attempts from neighbouring starts scan the same
    /// text, so the range that was checked last is cached.
    #[inline]
    fn count_ascii_members(&mut self, set: &CharClass, pc: usize, at: usize, most: usize) -> usize {
        let (checked_by, checked) = &mut self.checked;
        if *checked_by != pc || !checked.contains(&at) {
            (*checked_by, *checked) = (pc, at..at);
        }
        let unchecked = self.text.as_bytes().get(checked.end..self.text.len().min(at + most)).unwrap_or_default();
        checked.end += unchecked.iter().take_while(|byte| set.has_ascii(**byte)).count();
        most.min(checked.end - at)
    }

    /// The last of `positions` at which the instruction `pc` may match, judging by one byte. If there is none, it is
    /// the first position.
    #[inline]
    fn last_viable_position(&self, pc: usize, positions: Range<usize>) -> usize {
        let Some(set) = first_class(&self.program[pc..]) else { return positions.end - 1 };
        let bytes = &self.text.as_bytes()[positions.clone()];
        positions.start + bytes.iter().rposition(|byte| set.may_start_with(*byte)).unwrap_or(0)
    }

    #[inline]
    fn spend(&mut self, cost: usize) -> Result<(), GaveUp> {
        self.budget = self.budget.checked_sub(cost).ok_or(GaveUp)?;
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, entry: StackEntry, cost: usize) -> Result<(), GaveUp> {
        self.stack.push(entry);
        if self.stack.len() > MAX_STACK_DEPTH { Err(GaveUp) } else { self.spend(cost) }
    }

    /// Pops the stack to the latest choice point above `outer_depth`, and returns the instruction and position at
    /// which to resume.
    #[inline]
    fn backtrack(&mut self, outer_depth: usize) -> Result<Option<(usize, usize)>, GaveUp> {
        self.spend(1)?;
        while self.stack.len() > outer_depth
            && let Some(entry) = self.stack.pop()
        {
            match entry {
                StackEntry::RestoreSlot(slot, old) => self.slots[slot] = old,
                StackEntry::Resume { pc, at } => return Ok(Some((pc, at))),
                StackEntry::GiveBack { pc, at, floor } => {
                    let at = self.text.floor_char_boundary(self.last_viable_position(pc, floor..at));
                    if at > floor {
                        self.stack.push(StackEntry::GiveBack { pc, at, floor });
                    }
                    return Ok(Some((pc, at)));
                }
            }
        }
        Ok(None)
    }

    fn match_back_reference(&mut self, group: usize, ignore_case: bool, at: usize) -> Result<Option<usize>, GaveUp> {
        let Some((start, end)) = self.slots[2 * group].zip(self.slots[2 * group + 1]) else { return Ok(None) };
        let bytes = self.text.as_bytes();
        let wanted = &bytes[start.get()..end.get()];
        self.spend(wanted.len() / 16)?;
        let is_same = |here: &&[u8]| if ignore_case { here.eq_ignore_ascii_case(wanted) } else { *here == wanted };
        Ok(bytes.get(at..at + wanted.len()).filter(is_same).map(|here| at + here.len()))
    }

    fn run_subprogram(&mut self, kind: Subprogram, pc: usize, at: usize) -> Result<Option<usize>, GaveUp> {
        match kind {
            Subprogram::Atomic => self.run(pc, at, None),
            Subprogram::LookAhead { negated } => Ok((self.run(pc, at, None)?.is_some() != negated).then_some(at)),
            Subprogram::LookBehind { negated, lengths: (least, most) } => {
                let earlier = self.text[..at].char_indices().rev().map(|(start, _)| start);
                for start in std::iter::once(at).chain(earlier).take(most + 1).skip(least) {
                    if self.run(pc, start, Some(at))?.is_some() {
                        return Ok((!negated).then_some(at));
                    }
                }
                Ok(negated.then_some(at))
            }
        }
    }
}

#[inline]
fn assertion_holds(look: hir::Look, text: &str, at: usize) -> bool {
    // The two crates number their assertions alike.
    Look::from_repr(look.as_repr()).is_some_and(|look| LookMatcher::new().matches(look, text.as_bytes(), at))
}
