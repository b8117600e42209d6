//! Compiled forms of an argument that is mostly constant, such as a pattern or a format.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::kernel::{Otherwise, RowResult};

/// The most distinct values that are compiled. Rows with further values are left to Spark, since compiling costs more
/// than Spark needs for a row.
const CAPACITY: usize = 64;

pub struct Memo<T>(Mutex<MemoEntries<T>>);

pub struct MemoEntries<T> {
    positions: hashbrown::HashMap<Vec<u8>, usize>,
    entries: Vec<(Vec<u8>, Option<T>)>,
    latest: usize,
}

impl<T> Memo<T> {
    pub fn new() -> Self {
        Self(Mutex::new(MemoEntries { positions: Default::default(), entries: Vec::new(), latest: 0 }))
    }

    pub fn lock(&self) -> MutexGuard<'_, MemoEntries<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> MemoEntries<T> {
    /// `compile` gives `None` for a source that only Spark understands.
    #[inline]
    pub fn get(&mut self, source: &[u8], compile: impl FnOnce(&[u8]) -> Option<T>) -> RowResult<&mut T> {
        if self.entries.get(self.latest).is_none_or(|entry| entry.0 != source) {
            self.latest = match self.positions.get(source) {
                Some(position) => *position,
                None if self.entries.len() == CAPACITY => return Err(Otherwise::Ask),
                None => {
                    self.positions.insert(source.to_vec(), self.entries.len());
                    self.entries.push((source.to_vec(), compile(source)));
                    self.entries.len() - 1
                }
            };
        }
        self.entries[self.latest].1.as_mut().ok_or(Otherwise::Ask)
    }
}
