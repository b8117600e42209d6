//! Which members of its input a filter can see. Most filters read a few fields of a wide object, and
//! building the others would be most of their work.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern, Term};
use jaq_core::path::Part;

use crate::json::read::Wanted;

/// Longer paths take the whole of what they reach, which keeps [`Wanted`] shallow.
const MAX_KEYS: usize = 16;

/// Adds what `term` reads. A form that is not known here reads everything.
pub fn add(term: &Term<&str>, wanted: &mut Wanted) {
    match term {
        Term::Num(_) | Term::Var(_) | Term::Arr(None) => {}
        Term::Str(None, _) if key(term).is_some() => {}
        Term::Arr(Some(inner)) | Term::Neg(inner) | Term::BinOp(inner, BinaryOp::Pipe(None), _) => add(inner, wanted),
        Term::BinOp(
            left,
            BinaryOp::Pipe(Some(Pattern::Var(_)))
            | BinaryOp::Comma
            | BinaryOp::Alt
            | BinaryOp::Or
            | BinaryOp::And
            | BinaryOp::Math(_)
            | BinaryOp::Cmp(_),
            right,
        ) => [left, right].into_iter().for_each(|side| add(side, wanted)),
        Term::Obj(entries) => entries.iter().for_each(|(name, member)| match member {
            Some(member) => [name, member].into_iter().for_each(|part| add(part, wanted)),
            None => wanted.add(key(name)),
        }),
        Term::Path(start, path) if matches!(**start, Term::Id) => {
            let keys =
                path.0.iter().map_while(|(part, _)| if let Part::Index(index) = part { key(index) } else { None });
            wanted.add(keys.take(MAX_KEYS));
            for (part, _) in &path.0 {
                match part {
                    Part::Index(index) => add(index, wanted),
                    Part::Range(from, to) => from.iter().chain(to).for_each(|bound| add(bound, wanted)),
                }
            }
        }
        _ => *wanted = Wanted::All,
    }
}

fn key<'a>(term: &Term<&'a str>) -> Option<&'a str> {
    let Term::Str(None, parts) = term else { return None };
    if let [StrPart::Str(name)] = parts[..] { Some(name) } else { None }
}
