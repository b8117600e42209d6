//! Constant arguments that have few valid values.

use std::ops::RangeInclusive;

use firesteel_plugin::{Call, Result};

/// The entry that the argument names, in any case.
pub fn choice<T: Copy>(call: &Call, name: &str, choices: &[(&'static str, T)]) -> Result<(&'static str, T)> {
    let given = call.string(name)?;
    let unknown = || {
        let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!("`{name}` must be one of {}, but is '{given}'", words.join(", "))
    };
    Ok(*choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(given)).ok_or_else(unknown)?)
}

pub const POSITIVE: RangeInclusive<usize> = 1..=i32::MAX as usize;

pub fn number(call: &Call, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
    let given = call.long(name)?;
    let outside = || format!("`{name}` must be from {} to {}, but is {given}", range.start(), range.end());
    Ok(usize::try_from(given).ok().filter(|number| range.contains(number)).ok_or_else(outside)?)
}
