//! One task's use of a compiled pattern. It picks the engine for each search.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::primitives::NonMaxUsize;

use super::backtrack::{Backtracker, GaveUp, Slots, StackEntry};
use super::compiled::{CompiledRegex, SIZE_LIMIT};
use crate::functions::string::valid;
use crate::kernel::{Otherwise, RowResult};

/// The backtracker's budget, in visits per byte of text. Past it the automata take over, or Spark if the pattern has
/// no automata.
const BUDGET_WITH_AUTOMATA: usize = 32;
const BUDGET_WITH_SLOW_AUTOMATA: usize = 128;
const BUDGET_WITHOUT_AUTOMATA: usize = 1024;
/// Caps the budget, so that no search runs long enough to keep a killed task alive.
const MAX_BUDGET: usize = 1 << 26;

/// Filling the lazy automaton's cache takes about as long as backtracking through this much text.
const BYTES_PER_CACHE_FILL: usize = 128 << 10;
/// One search of such a text can fill and clear the cache several times.
const LONG_TEXT: usize = 1 << 10;
/// A search of a long text counts as an overflow if it leaves the cache nearly full, and has grown it by this much.
const FAST_GROWTH: usize = SIZE_LIMIT / 8;
const NEARLY_FULL: usize = SIZE_LIMIT / 8 * 7;

/// When matches are fewer than this many bytes apart, the backtracker finds them, since each search by automata has a
/// high start-up cost.
const SHORT_GAP: usize = 12;

pub struct Matcher {
    pattern: Arc<CompiledRegex>,
    cache: Option<Cache>,
    /// The cache's size after the latest search, and the text searched since the cache was last cleared.
    cache_bytes: usize,
    bytes_since_clearing: usize,
    /// The backtracker has given up once, or has no program. It is then not tried again if the pattern has automata.
    has_given_up: bool,
    /// The number of bytes that the latest search skipped before its match.
    latest_gap: usize,
    stack: Vec<StackEntry>,
    /// The start and end of each group in the latest match.
    slots: Vec<Option<NonMaxUsize>>,
}

impl Drop for Matcher {
    fn drop(&mut self) {
        if let Some(cache) = self.cache.take() {
            self.pattern.return_cache(cache);
        }
    }
}

impl Matcher {
    pub fn new(pattern: &[u8]) -> Option<Self> {
        let pattern = CompiledRegex::of(pattern)?;
        Some(Self {
            cache: pattern.borrow_cache(),
            cache_bytes: 0,
            bytes_since_clearing: 0,
            has_given_up: pattern.program.is_none(),
            latest_gap: usize::MAX,
            stack: Vec::new(),
            slots: vec![None; 2 * (pattern.groups + 1)],
            pattern,
        })
    }

    /// Returns the text as a `str` if matching it gives Java's results. Otherwise the row is left to Spark.
    #[inline]
    pub fn check_text<'t>(&self, text: &'t [u8]) -> RowResult<&'t str> {
        Some(valid(text)?).filter(|text| self.pattern.conditions.hold(text)).ok_or(Otherwise::Ask)
    }

    pub fn last_group(&self) -> usize {
        self.pattern.groups
    }

    pub fn group_index(&self, index: i32) -> RowResult<usize> {
        let known = |index: &usize| *index == 0 || self.pattern.groups_are_exact && *index <= self.last_group();
        usize::try_from(index).ok().filter(known).ok_or(Otherwise::Ask)
    }

    #[inline]
    pub fn is_match(&mut self, text: &str) -> RowResult<bool> {
        if self.cache.is_none() || self.prefers_backtracking() {
            return Ok(self.find(text, &mut 0, 0)?.is_some());
        }
        let input = Input::new(text).earliest(true);
        Ok(self.run_automata(&input, |regex, cache, _| regex.search_half_with(cache, &input)).is_some())
    }

    /// Finds the next match at or after `from`, and moves `from` past it. The groups up to `last_group` are recorded.
    #[inline]
    pub fn find(&mut self, text: &str, from: &mut usize, last_group: usize) -> RowResult<Option<Range<usize>>> {
        let Some(rest) = text.as_bytes().get(*from..) else { return Ok(None) };
        let found = match self.pattern.byte {
            Some(byte) => memchr::memchr(byte, rest).map(|at| *from + at..*from + at + 1),
            None if self.cache.is_none() => {
                self.backtrack(text, *from, BUDGET_WITHOUT_AUTOMATA).or(Err(Otherwise::Ask))?
            }
            None if self.prefers_backtracking() => self.find_groups(text, *from, BUDGET_WITH_SLOW_AUTOMATA),
            None if *from > 0 && self.latest_gap < SHORT_GAP && !self.has_given_up => {
                self.find_groups(text, *from, BUDGET_WITH_AUTOMATA)
            }
            None if last_group == 0 => self.find_by_automata(text, *from),
            None if self.has_given_up || self.pattern.is_anchored_at_start => {
                self.find_groups(text, *from, BUDGET_WITH_AUTOMATA)
            }
            // Automata are quicker to find where a match starts, and backtracking to find its groups.
            None => self
                .find_by_automata(text, *from)
                .and_then(|found| self.find_groups(text, found.start, BUDGET_WITH_AUTOMATA)),
        };
        if let Some(found) = &found {
            self.latest_gap = found.start - *from;
            let width = || text[found.end..].chars().next().map_or(1, char::len_utf8);
            *from = found.end + if found.is_empty() { width() } else { 0 };
        }
        Ok(found)
    }

    #[inline]
    fn prefers_backtracking(&self) -> bool {
        !self.has_given_up && self.pattern.overflows_cache.load(Relaxed)
    }

    #[inline]
    fn find_by_automata(&mut self, text: &str, from: usize) -> Option<Range<usize>> {
        let input = Input::new(text).range(from..);
        self.run_automata(&input, |regex, cache, _| regex.search_with(cache, &input)).map(|found| found.range())
    }

    fn find_groups(&mut self, text: &str, from: usize, budget_per_byte: usize) -> Option<Range<usize>> {
        if !self.has_given_up {
            match self.backtrack(text, from, budget_per_byte) {
                Ok(found) => return found,
                Err(GaveUp) => self.has_given_up = true,
            }
        }
        let input = Input::new(text).range(from..);
        self.run_automata(&input, |regex, cache, slots| regex.search_slots_with(cache, &input, slots))?;
        Some(self.slots[0]?.get()..self.slots[1]?.get())
    }

    /// Runs a search with the automata, and notes whether the lazy DFA's cache overflows. The library does not report
    /// that, so it is inferred from the cache's size. The cache shrinks only when it is cleared, and stays full once
    /// the library has given up on it.
    #[inline]
    fn run_automata<T>(
        &mut self,
        input: &Input,
        search: impl FnOnce(&Regex, &mut Cache, &mut Slots) -> Option<T>,
    ) -> Option<T> {
        let (regex, cache) = self.pattern.automata.as_ref().zip(self.cache.as_mut())?;
        let found = search(regex, cache, &mut self.slots);
        let before = std::mem::replace(&mut self.cache_bytes, cache.memory_usage());
        let length = input.get_span().len();
        self.bytes_since_clearing += length;
        let was_cleared = self.cache_bytes < before;
        let overflows = if was_cleared {
            std::mem::take(&mut self.bytes_since_clearing) < BYTES_PER_CACHE_FILL
        } else {
            length >= LONG_TEXT && self.cache_bytes > NEARLY_FULL && self.cache_bytes > before + FAST_GROWTH
        };
        if overflows {
            self.pattern.overflows_cache.store(true, Relaxed);
        }
        found
    }

    fn backtrack(&mut self, text: &str, from: usize, budget_per_byte: usize) -> Result<Option<Range<usize>>, GaveUp> {
        let program = self.pattern.program.as_ref().ok_or(GaveUp)?;
        let budget = (budget_per_byte * (text.len() - from + program.len())).min(MAX_BUDGET);
        self.slots.fill(None);
        let last = if self.pattern.is_anchored_at_start { 0 } else { text.len() };
        Backtracker::new(program, text, &mut self.slots, &mut self.stack, budget).first_match(from..=last)
    }

    /// The range of a group in the latest match. A group that did not take part in the match is empty.
    pub fn group(&self, found: &Range<usize>, index: usize) -> Range<usize> {
        match (index, self.slots[2 * index], self.slots[2 * index + 1]) {
            (0, ..) => found.clone(),
            (_, Some(start), Some(end)) => start.get()..end.get(),
            _ => 0..0,
        }
    }

    /// As Spark's `split`: at most `limit` parts if that is positive, and empty ones are kept.
    pub fn split<'t>(
        &mut self,
        text: &'t str,
        limit: i32,
        mut emit_part: impl FnMut(&'t [u8]) -> RowResult<()>,
    ) -> RowResult<()> {
        let (mut from, mut start, mut count) = (0, 0, 1);
        while count != limit
            && let Some(found) = self.find(text, &mut from, 0)?
        {
            if found.end > 0 {
                emit_part(&text.as_bytes()[start..found.start])?;
                (start, count) = (found.end, count + 1);
            }
        }
        emit_part(&text.as_bytes()[start..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::XorShift;

    #[test]
    fn a_gap_that_overflows_the_automaton_is_searched_by_backtracking_with_the_same_matches() {
        let mut random = XorShift::new(1);
        let patterns = [("[AG].{24}TTT", 300), ("[AC].{0,40}TTTTT.{3}", 300), ("(G).{20,22}(AAA)", 5000)];
        for (pattern, length) in patterns {
            let (mut matcher, mut reference) = (Matcher::new(pattern.as_bytes()), Matcher::new(pattern.as_bytes()));
            let (matcher, reference) = (matcher.as_mut().unwrap(), reference.as_mut().unwrap());
            reference.has_given_up = true;
            for _ in 0..200 {
                let letters = ["A", "C", "G", "T", "A", "C", "G", "T", "A", "C", "G", "é"];
                let text: String = (0..length).map(|_| letters[random.next_below(12) as usize]).collect();
                let all = |matcher: &mut Matcher| {
                    let mut from = 0;
                    std::iter::from_fn(|| matcher.find(&text, &mut from, 0).unwrap()).collect::<Vec<_>>()
                };
                assert_eq!(all(matcher), all(reference));
            }
            assert!(matcher.prefers_backtracking(), "{pattern}");
        }
    }
}
