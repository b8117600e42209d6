//! A compiled pattern, which picks the engine for each search.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{Hir, HirKind};

use super::backtrack::{GaveUp, Search, Way};
use super::java;
use super::program::{self, Step};
use crate::functions::string::valid;
use crate::kernel::{Otherwise, RowResult};

/// Bounds the memory of one compiled pattern, and of the automaton that searches build for it.
const SIZE_LIMIT: usize = 256 << 10;
/// How often backtracking may look at each byte before automata take over, or else Spark.
const PATIENCE_WITH_AUTOMATA: usize = 32;
const PATIENCE_ALONE: usize = 1024;
/// No search is long enough to keep a killed task alive.
const MOST_LOOKS: usize = 1 << 26;

pub struct Matcher {
    automata: Option<(Regex, Cache)>,
    /// Dropped once it has given up, if there are automata.
    steps: Option<Vec<Step>>,
    ways: Vec<Way>,
    starts_at_start: bool,
    conditions: java::Conditions,
    groups_are_exact: bool,
    /// The start and end of each group in the latest match.
    slots: Vec<Option<NonMaxUsize>>,
    /// The pattern's byte, if it is no more than that.
    byte: Option<u8>,
}

fn automata(hir: &Hir) -> Option<(Regex, Cache)> {
    let config = Regex::config().nfa_size_limit(Some(SIZE_LIMIT)).hybrid_cache_capacity(SIZE_LIMIT);
    let regex = Regex::builder().configure(config).build_from_hir(hir).ok()?;
    let cache = regex.create_cache();
    Some((regex, cache))
}

impl Matcher {
    pub fn new(pattern: &[u8]) -> Option<Self> {
        let java::Translation { tree, conditions, groups, groups_are_exact } = java::translate(valid(pattern).ok()?)?;
        let hir = tree.regular();
        let byte = match hir.as_ref().map(Hir::kind) {
            Some(HirKind::Literal(literal)) if literal.0.len() == 1 => Some(literal.0[0]),
            _ => None,
        };
        Some(Self {
            automata: hir.as_ref().and_then(automata),
            steps: program::compile(&tree),
            ways: Vec::new(),
            starts_at_start: tree.starts_at_start(),
            conditions,
            groups_are_exact,
            slots: vec![None; 2 * (groups + 1)],
            byte,
        })
    }

    /// The text, if this gives Java's answers for it.
    #[inline]
    pub fn accept<'t>(&self, text: &'t [u8]) -> RowResult<&'t str> {
        Some(valid(text)?).filter(|text| self.conditions.hold(text)).ok_or(Otherwise::Ask)
    }

    pub fn last_group(&self) -> usize {
        self.slots.len() / 2 - 1
    }

    pub fn group_index(&self, index: i32) -> RowResult<usize> {
        let known = |index: &usize| *index == 0 || self.groups_are_exact && *index <= self.last_group();
        usize::try_from(index).ok().filter(known).ok_or(Otherwise::Ask)
    }

    #[inline]
    pub fn is_found(&mut self, text: &str) -> RowResult<bool> {
        match &mut self.automata {
            Some((regex, cache)) => Ok(regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some()),
            None => Ok(self.find(text, &mut 0, 0)?.is_some()),
        }
    }

    /// The next match from `from`, which moves past it. It records the groups up to `last_group`.
    #[inline]
    pub fn find(&mut self, text: &str, from: &mut usize, last_group: usize) -> RowResult<Option<Range<usize>>> {
        let Some(rest) = text.as_bytes().get(*from..) else { return Ok(None) };
        let found = match (self.byte, &mut self.automata) {
            (Some(byte), _) => memchr::memchr(byte, rest).map(|at| *from + at..*from + at + 1),
            (_, Some((regex, cache))) if last_group == 0 => {
                regex.search_with(cache, &Input::new(text).range(*from..)).map(|found| found.range())
            }
            (_, Some(_)) => self.find_groups(text, *from),
            (_, None) => self.backtrack(text, *from, PATIENCE_ALONE).or(Err(Otherwise::Ask))?,
        };
        if let Some(found) = &found {
            let width = || text[found.end..].chars().next().map_or(1, char::len_utf8);
            *from = found.end + if found.is_empty() { width() } else { 0 };
        }
        Ok(found)
    }

    /// Automata are quicker to find where a match starts, and backtracking to find its groups.
    fn find_groups(&mut self, text: &str, mut from: usize) -> Option<Range<usize>> {
        if self.steps.is_some() && !self.starts_at_start {
            let (regex, cache) = self.automata.as_mut()?;
            from = regex.search_with(cache, &Input::new(text).range(from..))?.start();
        }
        self.backtrack(text, from, PATIENCE_WITH_AUTOMATA).unwrap_or_else(|GaveUp| {
            self.steps = None;
            let (regex, cache) = self.automata.as_mut()?;
            regex.search_slots_with(cache, &Input::new(text).range(from..), &mut self.slots)?;
            Some(self.slots[0]?.get()..self.slots[1]?.get())
        })
    }

    fn backtrack(&mut self, text: &str, from: usize, patience: usize) -> Result<Option<Range<usize>>, GaveUp> {
        let steps = self.steps.as_ref().ok_or(GaveUp)?;
        let budget = (patience * (text.len() - from + steps.len())).min(MOST_LOOKS);
        self.slots.fill(None);
        let mut search = Search { steps, text, slots: &mut self.slots, ways: &mut self.ways, budget };
        let last = if self.starts_at_start { 0 } else { text.len() };
        for start in (from..=last).filter(|start| text.is_char_boundary(*start)) {
            if let Some(end) = search.at(start)? {
                return Ok(Some(start..end));
            }
        }
        Ok(None)
    }

    /// A group of the match just found. One that took no part is empty.
    pub fn group(&self, found: &Range<usize>, index: usize) -> Range<usize> {
        match (index, self.slots[2 * index], self.slots[2 * index + 1]) {
            (0, ..) => found.clone(),
            (_, Some(start), Some(end)) => start.get()..end.get(),
            _ => 0..0,
        }
    }

    /// As Spark's `split`: at most `limit` pieces if that is positive, and empty ones are kept.
    pub fn split<'t>(
        &mut self,
        text: &'t str,
        limit: i32,
        mut piece: impl FnMut(&'t [u8]) -> RowResult<()>,
    ) -> RowResult<()> {
        let (mut from, mut start, mut count) = (0, 0, 1);
        while count != limit
            && let Some(found) = self.find(text, &mut from, 0)?
        {
            if found.end > 0 {
                piece(&text.as_bytes()[start..found.start])?;
                (start, count) = (found.end, count + 1);
            }
        }
        piece(&text.as_bytes()[start..])
    }
}
