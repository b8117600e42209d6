//! A cache of compiled patterns, which all tasks of an executor share until it is idle.
//!
//! Compiling takes many times as long as in Java, and so does building the first states of a lazy DFA. So a search's
//! [`Cache`], which holds those states, is kept too, for the next task with the same pattern.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regex_automata::meta::{Cache, Regex};
use regex_syntax::hir::{Hir, HirKind};

use super::java;
use super::program::{self, Instruction};
use crate::functions::string::valid;

/// Bounds the memory of one compiled pattern, and of the automaton that searches build for it.
pub const SIZE_LIMIT: usize = 256 << 10;
/// Bounds the memory of all cached patterns and their search caches.
const MAX_CACHED_BYTES: usize = 12 << 20;
/// The approximate size of one instruction of the backtracker, with its character class.
const INSTRUCTION_BYTES: usize = 384;

pub struct CompiledRegex {
    source: Vec<u8>,
    pub automata: Option<Regex>,
    pub program: Option<Vec<Instruction>>,
    pub is_anchored_at_start: bool,
    pub conditions: java::Conditions,
    pub groups: usize,
    pub groups_are_exact: bool,
    /// Set if the whole pattern is one literal byte, which `memchr` can find.
    pub byte: Option<u8>,
    /// The lazy automaton needs more states than its cache holds, and is then slower than backtracking.
    pub overflows_cache: AtomicBool,
}

struct PatternCache {
    /// Each pattern, with the caches that no search is using.
    patterns: BTreeMap<Vec<u8>, (Arc<CompiledRegex>, Vec<Cache>)>,
    bytes: usize,
}

const EMPTY_CACHE: PatternCache = PatternCache { patterns: BTreeMap::new(), bytes: 0 };

fn pattern_cache() -> MutexGuard<'static, PatternCache> {
    static PATTERN_CACHE: Mutex<PatternCache> = Mutex::new(EMPTY_CACHE);
    PATTERN_CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Frees the patterns that no search is using.
pub fn clear_pattern_cache() {
    *pattern_cache() = EMPTY_CACHE;
}

fn automata(hir: &Hir) -> Option<Regex> {
    let config = Regex::config().nfa_size_limit(Some(SIZE_LIMIT)).hybrid_cache_capacity(SIZE_LIMIT);
    Regex::builder().configure(config).build_from_hir(hir).ok()
}

impl CompiledRegex {
    /// Gives none for a pattern that only Java understands.
    pub fn of(source: &[u8]) -> Option<Arc<Self>> {
        if let Some((known, _)) = pattern_cache().patterns.get(source) {
            return Some(Arc::clone(known));
        }
        let compiled = Arc::new(Self::new(source)?);
        let mut pattern_cache = pattern_cache();
        if pattern_cache.bytes > MAX_CACHED_BYTES {
            *pattern_cache = EMPTY_CACHE;
        }
        pattern_cache.bytes += compiled.size();
        Some(Arc::clone(&pattern_cache.patterns.entry(source.into()).or_insert((compiled, Vec::new())).0))
    }

    fn new(source: &[u8]) -> Option<Self> {
        let java::ParsedRegex { tree, conditions, groups, groups_are_exact } = java::parse(valid(source).ok()?)?;
        let hir = tree.to_hir();
        let byte = match hir.as_ref().map(Hir::kind) {
            Some(HirKind::Literal(literal)) if literal.0.len() == 1 => Some(literal.0[0]),
            _ => None,
        };
        Some(Self {
            source: source.into(),
            automata: hir.as_ref().and_then(automata),
            program: program::compile(&tree),
            is_anchored_at_start: tree.is_anchored_at_start(),
            conditions,
            groups,
            groups_are_exact,
            byte,
            overflows_cache: false.into(),
        })
    }

    fn size(&self) -> usize {
        let instructions = self.program.as_ref().map_or(0, Vec::len);
        2 * self.source.len() + INSTRUCTION_BYTES * instructions + self.automata.as_ref().map_or(0, Regex::memory_usage)
    }

    /// Gives none if there are no automata.
    pub fn borrow_cache(self: &Arc<Self>) -> Option<Cache> {
        let regex = self.automata.as_ref()?;
        let mut pattern_cache = pattern_cache();
        let idle = self.idle_caches(&mut pattern_cache).and_then(Vec::pop);
        pattern_cache.bytes -= idle.as_ref().map_or(0, Cache::memory_usage);
        drop(pattern_cache);
        Some(idle.unwrap_or_else(|| regex.create_cache()))
    }

    pub fn return_cache(self: &Arc<Self>, cache: Cache) {
        let mut pattern_cache = pattern_cache();
        let bytes = pattern_cache.bytes + cache.memory_usage();
        if let Some(idle) = self.idle_caches(&mut pattern_cache).filter(|_| bytes <= MAX_CACHED_BYTES) {
            idle.push(cache);
            pattern_cache.bytes = bytes;
        }
    }

    /// The idle caches of this pattern. A cache works only with the automata that it was made for, so this gives
    /// `None` if the pattern has since been evicted or compiled again.
    fn idle_caches<'k>(self: &Arc<Self>, pattern_cache: &'k mut PatternCache) -> Option<&'k mut Vec<Cache>> {
        let (known, idle) = pattern_cache.patterns.get_mut(&self.source)?;
        Arc::ptr_eq(known, self).then_some(idle)
    }
}

#[cfg(test)]
mod tests {
    use regex_automata::Input;

    use super::*;

    #[test]
    fn a_pattern_is_compiled_once_and_its_automaton_keeps_what_it_has_learnt() {
        let (first, second) =
            (CompiledRegex::of(b"k[a-e]+pt\\d").unwrap(), CompiledRegex::of(b"k[a-e]+pt\\d").unwrap());
        assert!(Arc::ptr_eq(&first, &second));
        let mut cache = first.borrow_cache().unwrap();
        let unused = cache.memory_usage();
        assert!(first.automata.as_ref().unwrap().search_with(&mut cache, &Input::new("is kept1")).is_some());
        first.return_cache(cache);
        assert!(second.borrow_cache().unwrap().memory_usage() > unused);
    }
}
