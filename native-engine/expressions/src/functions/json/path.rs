//! `get_json_object`, for paths of names, indexes and at most one `[*]`.

use datafusion_common::Result;

use super::tape::{Kind, Tape};
use crate::functions::string::memo::Memo;
use crate::functions::string::valid;
use crate::kernel::{Kernel, Otherwise, Signature, kernel};

/// Paths are followed by recursion.
const MAX_STEPS: usize = 64;

#[derive(PartialEq)]
pub enum Step {
    Name(Vec<u8>),
    Index(usize),
    Each,
}

pub fn parse(path: &[u8]) -> Option<Vec<Step>> {
    let mut rest = valid(path).ok()?.strip_prefix('$')?;
    // Spark's parser skips white space before a name.
    let name = |name: &str| {
        let plain = name.starts_with(|first: char| first != '*' && first > ' ');
        plain.then(|| Step::Name(name.into()))
    };
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = if let Some(rest) = rest.strip_prefix('.') {
            let (text, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (name(text)?, after)
        } else if let Some(rest) = rest.strip_prefix("['") {
            let (text, after) = rest.split_once("']").filter(|(text, _)| !text.contains(['\'', '?']))?;
            (name(text)?, after)
        } else {
            match rest.strip_prefix('[')?.split_once(']')? {
                ("*", after) if !steps.contains(&Step::Each) => (Step::Each, after),
                (index, after) if !index.starts_with('+') => (Step::Index(index.parse::<u32>().ok()? as usize), after),
                _ => return None,
            }
        };
        steps.push(step);
        rest = after;
    }
    (steps.len() <= MAX_STEPS).then_some(steps)
}

/// Adds the tokens that `steps` lead to. Of members with one name, the first that is not null and
/// leads somewhere counts.
fn follow(tape: &Tape, at: usize, steps: &[Step], scratch: &mut Vec<u8>, found: &mut Vec<usize>) {
    let before = found.len();
    match (tape.tokens[at].kind, steps) {
        (_, []) => found.push(at),
        (Kind::Object, [Step::Name(name), rest @ ..]) => {
            for key in tape.keys(at) {
                if tape.unescaped(key, scratch) == name && tape.tokens[key + 1].kind != Kind::Null {
                    follow(tape, key + 1, rest, scratch, found);
                    if found.len() > before {
                        break;
                    }
                }
            }
        }
        (Kind::Array, [Step::Index(index), rest @ ..]) => {
            tape.children(at).nth(*index).into_iter().for_each(|child| follow(tape, child, rest, scratch, found));
        }
        (Kind::Array, [Step::Each, rest @ ..]) => {
            tape.children(at).for_each(|child| follow(tape, child, rest, scratch, found));
        }
        _ => {}
    }
}

pub fn get_json_object(_: &Signature) -> Result<Kernel> {
    let paths = Memo::new();
    kernel(move |args| {
        let (document, path, mut paths) = (args.strings(0), args.strings(1), paths.lock());
        let (mut tape, mut scratch, mut found) = (Tape::default(), Vec::new(), Vec::new());
        args.each_string(|row, out| {
            let steps = paths.get(path(row), parse)?;
            tape.read_alone(document(row))?;
            found.clear();
            follow(&tape, 0, steps, &mut scratch, &mut found);
            let each = steps.iter().position(|step| *step == Step::Each);
            // A single match goes without brackets, unless an index comes just before the `[*]`.
            let after_index = each.is_some_and(|each| matches!(steps[..each], [.., Step::Index(_)]));
            match found.as_slice() {
                [] => Err(Otherwise::Null),
                [only] if each.is_none() => tape.push_text(*only, &mut scratch, out),
                _ if after_index => Err(Otherwise::Ask),
                [only] => tape.copy(*only, out),
                all => {
                    for (position, token) in all.iter().enumerate() {
                        out.push(if position == 0 { b'[' } else { b',' });
                        tape.copy(*token, out)?;
                    }
                    out.push(b']');
                    Ok(())
                }
            }
        })
    })
}
