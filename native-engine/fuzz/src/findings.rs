//! Tells a fault of ours from an input that is refused.

use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::panic;

use arrow::array::ArrayRef;

use crate::Target;

thread_local! {
    static FIRST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Notes each panic, even one that a scan catches in order to hand its file to Spark.
pub fn watch() {
    panic::set_hook(Box::new(|panic| {
        let is_ours = panic.location().is_some_and(|location| location.file().starts_with("native-engine"));
        if is_ours || !is_within_parquet_library() {
            report(panic.to_string());
        }
    }));
}

/// It is known to panic on some damaged files, and a scan expects that.
fn is_within_parquet_library() -> bool {
    let stack = Backtrace::force_capture().to_string();
    let functions = stack.lines().filter_map(|line| Some(line.split_once(": ")?.1.trim_start_matches('<')));
    let mut crates = functions.filter_map(|function| Some(function.split_once("::")?.0));
    crates.find(|name| ["parquet", "firesteel_operators", "firesteel_expressions"].contains(name)) == Some("parquet")
}

pub(crate) fn report(finding: String) {
    FIRST.with_borrow_mut(|first| *first = first.take().or(Some(finding)));
}

/// Kernels trust the arrays that they are given.
pub(crate) fn require_valid(columns: &[ArrayRef]) {
    for error in columns.iter().filter_map(|column| column.to_data().validate_full().err()) {
        report(format!("an array is not valid: {error}"));
    }
}

pub fn of(target: &Target, input: &[u8]) -> Option<String> {
    let _refused = panic::catch_unwind(|| (target.run)(input));
    FIRST.take()
}
