//! Time zones. Their rules are fetched from the JVM, so they are those that Spark would use.
//!
//! Instants and local times are both microseconds since 1970, the latter as if the zone were UTC.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use firesteel_jvm::{JvmCallback, Request};
use hashbrown::HashMap;

use super::options::Options;
use super::{DAY, SECOND, exact, local_time};
use crate::kernel::{Args, Otherwise, RowResult};

/// The Gregorian calendar repeats after 400 years, and so do a zone's yearly rules.
const CYCLE: i64 = 146_097 * DAY;
/// A span of the index is about half a year.
const SPAN_BITS: u32 = 44;
/// Names come from data too, where any number of them can be wrong.
const MAX_CACHED: usize = 2048;

type Cache = HashMap<Vec<u8>, Option<Arc<Zone>>>;
static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

pub struct Zone {
    transitions: Vec<i64>,
    /// The offset before each transition, and after the last.
    offsets: Vec<i64>,
    /// From here on the transitions repeat with each `CYCLE`, of which more than one is listed.
    cycle_start: i64,
    /// For each span since the first transition, how many transitions came before it.
    index: Vec<u32>,
}

/// How a local time relates to the offsets around it.
enum Reading {
    Plain(i64),
    /// The clocks skipped from the local time `start` on, before which this was the offset.
    Skipped {
        start: i64,
        before: i64,
    },
    Repeated {
        before: i64,
        after: i64,
    },
}

/// The zones that an argument names. Spark reports a wrong name.
pub fn zones<'a>(
    args: &Args<'a>,
    index: usize,
) -> Options<'a, Arc<Zone>, impl FnMut(&[u8]) -> RowResult<Arc<Zone>> + use<'a>> {
    let twin = args.twin;
    Options::new(args, index, move |name| Zone::named(name, twin, Otherwise::Ask))
}

impl Zone {
    pub fn named(name: &[u8], twin: &JvmCallback, unknown: Otherwise) -> RowResult<Arc<Self>> {
        if name == b"UTC" {
            return Ok(Arc::new(Self::new(i64::MAX, Vec::new(), vec![0])));
        }
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(zone) = cache().get(name) {
            return zone.clone().ok_or(unknown);
        }
        let rules = twin.send(Request::ZoneRules, name).or(Err(Otherwise::Ask))?;
        let zone = rules.map(|rules| exact(Self::decode(&rules)).map(Arc::new)).transpose()?;
        let mut cache = cache();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(name.to_vec(), zone.clone());
        zone.ok_or(unknown)
    }

    /// Reads 64-bit seconds: the cycle's start, the first offset, then each transition and its offset.
    fn decode(rules: &[u8]) -> Option<Self> {
        let words = rules.as_chunks().0.iter().map(|word| i64::from_be_bytes(*word).saturating_mul(SECOND));
        let words: Vec<_> = words.collect();
        let [cycle_start, offsets @ ..] = words.as_slice() else { return None };
        let every_other = |first| offsets.iter().skip(first).step_by(2).copied().collect();
        (offsets.len() % 2 == 1).then(|| Self::new(*cycle_start, every_other(1), every_other(0)))
    }

    fn new(cycle_start: i64, transitions: Vec<i64>, offsets: Vec<i64>) -> Self {
        let (first, last) = (*transitions.first().unwrap_or(&0), *transitions.last().unwrap_or(&-1));
        let earlier = |start| transitions.partition_point(|transition| *transition < start) as u32;
        let index = (first..=last).step_by(1 << SPAN_BITS).map(earlier).collect();
        Self { transitions, offsets, cycle_start, index }
    }

    /// Moves a time back by whole cycles, to where the transitions around it are listed.
    #[inline]
    fn listed(&self, time: i64) -> i64 {
        if time > self.cycle_start {
            self.cycle_start + time.abs_diff(self.cycle_start).rem_euclid(CYCLE as u64) as i64
        } else {
            time
        }
    }

    /// How many transitions have happened by an instant.
    #[inline]
    fn passed(&self, instant: i64) -> usize {
        let Some(first) = self.transitions.first().filter(|first| **first <= instant) else { return 0 };
        let span = (instant.abs_diff(*first) >> SPAN_BITS) as usize;
        let earlier = self.index.get(span).map_or(self.transitions.len(), |count| *count as usize);
        earlier + self.transitions[earlier..].iter().take_while(|transition| **transition <= instant).count()
    }

    #[inline]
    pub fn offset(&self, instant: i64) -> i64 {
        self.offsets[self.passed(self.listed(instant))]
    }

    #[inline]
    pub fn local(&self, instant: i64) -> RowResult<i64> {
        exact(instant.checked_add(self.offset(instant)))
    }

    fn read(&self, local: i64) -> Reading {
        let listed = self.listed(local);
        let mut next = self.passed(listed.saturating_sub(DAY));
        while let Some(transition) = self.transitions.get(next) {
            let (before, after) = (self.offsets[next], self.offsets[next + 1]);
            if listed < transition + before.min(after) {
                break;
            } else if listed < transition + after {
                return Reading::Skipped { start: local - (listed - (transition + before)), before };
            } else if listed < transition + before {
                return Reading::Repeated { before, after };
            }
            next += 1;
        }
        Reading::Plain(self.offsets[next])
    }

    /// A skipped time moves forward by the length of the gap, and a repeated one is the earlier.
    pub fn instant(&self, local: i64) -> RowResult<i64> {
        self.instant_keeping(local, i64::MIN)
    }

    /// As `instant`, but a repeated time keeps `offset` if it can.
    pub fn instant_keeping(&self, local: i64, offset: i64) -> RowResult<i64> {
        exact(local.checked_sub(match self.read(local) {
            Reading::Repeated { after, .. } if after == offset => after,
            Reading::Plain(before) | Reading::Skipped { before, .. } | Reading::Repeated { before, .. } => before,
        }))
    }

    /// A day whose midnight is skipped starts at the transition.
    pub fn start_of_day(&self, day: i32) -> RowResult<i64> {
        let midnight = local_time(day, 0)?;
        exact(match self.read(midnight) {
            Reading::Skipped { start, before } => start.checked_sub(before),
            Reading::Plain(before) | Reading::Repeated { before, .. } => midnight.checked_sub(before),
        })
    }
}
