//! The syntax tree of a pattern, from which both the automata and the backtracker's program are built.

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind, Look, Repetition};

#[derive(Clone)]
pub enum Node {
    Set(ClassUnicode),
    Look(Look),
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    Group(usize, Box<Node>),
    Repeat {
        min: u32,
        max: Option<u32>,
        greedy: bool,
        inner: Box<Node>,
    },
    /// An atomic group, `(?>...)`. Once it has matched, its other alternatives are never tried.
    Atomic(Box<Node>),
    LookAhead {
        negated: bool,
        inner: Box<Node>,
    },
    LookBehind {
        negated: bool,
        inner: Box<Node>,
    },
    BackReference {
        group: usize,
        ignore_case: bool,
    },
}

impl Node {
    pub fn can_be_empty(&self) -> bool {
        match self {
            Self::Set(_) => false,
            Self::Look(_) | Self::LookAhead { .. } | Self::LookBehind { .. } | Self::BackReference { .. } => true,
            Self::Sequence(items) => items.iter().all(Self::can_be_empty),
            Self::Alternatives(items) => items.iter().any(Self::can_be_empty),
            Self::Repeat { min, inner, .. } => *min == 0 || inner.can_be_empty(),
            Self::Group(_, inner) | Self::Atomic(inner) => inner.can_be_empty(),
        }
    }

    /// The minimum and maximum number of characters in a match, for look-behind. It is `None` unless Java is sure to
    /// compute the same bounds.
    pub fn lengths(&self) -> Option<(usize, usize)> {
        match self {
            Self::Set(_) => Some((1, 1)),
            Self::Look(_) | Self::LookAhead { .. } | Self::LookBehind { .. } => Some((0, 0)),
            Self::BackReference { .. } => None,
            Self::Sequence(items) => items.iter().try_fold((0, 0), |(least, most), item| {
                item.lengths().map(|(item_least, item_most)| (least + item_least, most + item_most))
            }),
            Self::Alternatives(items) => items.iter().try_fold((usize::MAX, 0), |(least, most), item| {
                item.lengths().map(|(item_least, item_most)| (least.min(item_least), most.max(item_most)))
            }),
            Self::Repeat { min, max, inner, .. } => match **inner {
                Self::Set(_) => Some((*min as usize, (*max)? as usize)),
                _ => None,
            },
            Self::Group(_, inner) | Self::Atomic(inner) => inner.lengths(),
        }
    }

    pub fn is_anchored_at_start(&self) -> bool {
        match self {
            Self::Look(look) => *look == Look::Start,
            Self::Sequence(items) => items.first().is_some_and(Self::is_anchored_at_start),
            Self::Alternatives(items) => items.iter().all(Self::is_anchored_at_start),
            Self::Group(_, inner) | Self::Atomic(inner) => inner.is_anchored_at_start(),
            _ => false,
        }
    }

    /// The form for automata, unless the pattern needs backtracking.
    pub fn to_hir(&self) -> Option<Hir> {
        let all = |items: &[Self]| items.iter().map(Self::to_hir).collect::<Option<Vec<_>>>();
        Some(match self {
            Self::Set(set) => Hir::class(Class::Unicode(set.clone())),
            Self::Look(look) => Hir::look(*look),
            Self::Sequence(items) => Hir::concat(all(items)?),
            Self::Alternatives(items) => unfactored_alternation(all(items)?),
            Self::Group(index, inner) => Hir::capture(regex_syntax::hir::Capture {
                index: *index as u32,
                name: None,
                sub: Box::new(inner.to_hir()?),
            }),
            Self::Repeat { min, max, greedy, inner } => {
                Hir::repetition(Repetition { min: *min, max: *max, greedy: *greedy, sub: Box::new(inner.to_hir()?) })
            }
            Self::Atomic(_) | Self::LookAhead { .. } | Self::LookBehind { .. } | Self::BackReference { .. } => {
                return None;
            }
        })
    }
}

/// `Hir::alternation` would factor out a common prefix, which changes the preferred match if the
/// prefix can match in several ways. An alternative that never matches prevents that.
fn unfactored_alternation(mut alternatives: Vec<Hir>) -> Hir {
    let start = |hir: &Hir| if let HirKind::Concat(items) = hir.kind() { items.first().cloned() } else { None };
    if alternatives.len() > 1 && start(&alternatives[0]).is_some_and(|first| start(&alternatives[1]) == Some(first)) {
        alternatives.push(Hir::concat(vec![Hir::look(Look::End), Hir::literal(*b"."), Hir::look(Look::Start)]));
    }
    Hir::alternation(alternatives)
}
