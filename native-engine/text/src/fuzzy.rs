//! Similarity scores from 0 to 100, over code points.

use firesteel_plugin::arrow_array::Float64Array;
use firesteel_plugin::arrow_schema::DataType;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};
use rapidfuzz::HashableChar;
use rapidfuzz::distance::{damerau_levenshtein, hamming, indel, jaro, jaro_winkler, levenshtein};

use crate::options;

const PARAMETERS: &[Parameter] = &[
    Parameter::column("a", "STRING"),
    Parameter::column("b", "STRING"),
    Parameter::constant("method", "STRING").default("'indel'"),
];

pub const FUNCTIONS: &[Function] = &[
    Function::new("fuzzy_ratio", "The similarity of two strings, from 0 to 100.", PARAMETERS, |call| {
        ratio(call, |text, _| text)
    }),
    Function::new("fuzzy_token_sort_ratio", "fuzzy_ratio after sorting each side's words.", PARAMETERS, |call| {
        ratio(call, sorted_words)
    }),
    Function::new("fuzzy_token_set_ratio", "fuzzy_ratio over each side's distinct words.", PARAMETERS, |call| {
        let method = Method::of(call)?;
        Ok(scores(move |a, b| method.token_set(a, b)))
    }),
];

#[derive(Clone, Copy, Debug)]
enum Method {
    Indel,
    Levenshtein,
    DamerauLevenshtein,
    Hamming,
    Jaro,
    JaroWinkler,
}

const METHODS: [(&str, Method); 6] = [
    ("indel", Method::Indel),
    ("levenshtein", Method::Levenshtein),
    ("damerau_levenshtein", Method::DamerauLevenshtein),
    ("hamming", Method::Hamming),
    ("jaro", Method::Jaro),
    ("jaro_winkler", Method::JaroWinkler),
];

type Scorer = Box<dyn Fn(&str) -> f64 + Send>;

impl Method {
    fn of(call: &Call) -> Result<Self> {
        Ok(options::choice(call, "method", &METHODS)?.1)
    }

    fn score(self, a: &str, b: &str) -> f64 {
        100.0
            * match (a, b) {
                ("", _) | (_, "") => f64::from(a == b),
                _ if a.is_ascii() && b.is_ascii() => self.similarity(a.bytes(), b.bytes()),
                _ => self.similarity(a.chars(), b.chars()),
            }
    }

    fn similarity<I: DoubleEndedIterator<Item: PartialEq + HashableChar + Copy> + Clone>(self, a: I, b: I) -> f64 {
        match self {
            Self::Indel => indel::normalized_similarity(a, b),
            Self::Levenshtein => levenshtein::normalized_similarity(a, b),
            Self::DamerauLevenshtein => damerau_levenshtein::normalized_similarity(a, b),
            Self::Hamming => hamming::normalized_similarity_with_args(a, b, &hamming::Args::default().pad(true)),
            Self::Jaro => jaro::normalized_similarity(a, b),
            Self::JaroWinkler => jaro_winkler::normalized_similarity(a, b),
        }
    }

    /// Scores against one string, for which the bit tables are built once.
    fn against(self, fixed: &str) -> Scorer {
        macro_rules! prepared {
            ($metric:ident) => {{
                let comparator = $metric::BatchComparator::new(fixed.chars());
                Box::new(
                    move |text| {
                        if text.is_empty() { 0.0 } else { 100.0 * comparator.normalized_similarity(text.chars()) }
                    },
                )
            }};
        }
        match self {
            Self::Indel if !fixed.is_empty() => prepared!(indel),
            Self::Levenshtein if !fixed.is_empty() => prepared!(levenshtein),
            Self::Jaro if !fixed.is_empty() => prepared!(jaro),
            Self::JaroWinkler if !fixed.is_empty() => prepared!(jaro_winkler),
            _ => {
                let fixed = fixed.to_owned();
                Box::new(move |text| self.score(&fixed, text))
            }
        }
    }

    fn token_set(self, a: &str, b: &str) -> f64 {
        let [a, b] = [a, b].map(|text| {
            let mut words: Vec<_> = text.split_whitespace().collect();
            words.sort_unstable();
            words.dedup();
            words
        });
        if a.is_empty() || b.is_empty() {
            return 0.0;
        }
        let (shared, only_a): (Vec<&str>, Vec<&str>) = a.iter().partition(|word| b.binary_search(word).is_ok());
        let only_b: Vec<_> = b.iter().copied().filter(|word| a.binary_search(word).is_err()).collect();
        if only_a.is_empty() || only_b.is_empty() {
            return 100.0;
        }
        let [a, b] = [only_a, only_b].map(|own| [shared.as_slice(), &own].concat().join(" "));
        let shared = shared.join(" ");
        self.score(&a, &b).max(self.score(&shared, &a)).max(self.score(&shared, &b))
    }
}

/// Gives the form of a text that is scored, using the string if it needs room.
type Form = for<'a> fn(&'a str, &'a mut String) -> &'a str;

fn sorted_words<'a>(text: &'a str, joined: &'a mut String) -> &'a str {
    let mut words: Vec<_> = text.split_whitespace().collect();
    words.sort_unstable();
    joined.clear();
    joined.extend(words.into_iter().flat_map(|word| [word, " "]));
    joined.trim_end()
}

fn ratio(call: &Call, form: Form) -> Result<Bound> {
    let method = Method::of(call)?;
    let (mut first, mut second) = (String::new(), String::new());
    let (fixed, varying) = match (call.optional_string("a")?, call.optional_string("b")?) {
        (Some(a), _) => (a, "b"),
        (_, Some(b)) => (b, "a"),
        _ => return Ok(scores(move |a, b| method.score(form(a, &mut first), form(b, &mut second)))),
    };
    let score = method.against(form(fixed, &mut first));
    Ok(Bound::new(DataType::Float64, move |batch| {
        Ok(batch.strings(varying)?.iter().map(|text| Some(score(form(text?, &mut second)))).collect::<Float64Array>())
    }))
}

fn scores(mut score: impl FnMut(&str, &str) -> f64 + Send + 'static) -> Bound {
    Bound::new(DataType::Float64, move |batch| {
        let pairs = batch.strings("a")?.iter().zip(batch.strings("b")?);
        Ok(pairs.map(|(a, b)| Some(score(a?, b?))).collect::<Float64Array>())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_side_changes_no_score() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let (letters, longest) = (random.usize(2..=6), if random.bool() { 8 } else { 150 });
            let mut text = || -> String {
                (0..random.usize(..longest)).map(|_| ['a', 'b', 'c', ' ', 'é', '🦀'][random.usize(..letters)]).collect()
            };
            let (a, b) = (text(), text());
            for (_, method) in METHODS {
                let scores = [method.score(&b, &a), method.against(&a)(&b), method.against(&b)(&a)];
                let expected = method.score(&a, &b);
                assert!(
                    scores.iter().all(|score| (score - expected).abs() < 1e-9),
                    "{method:?} {a:?} {b:?}: {scores:?}"
                );
            }
        }
    }

    #[test]
    fn scores_follow_their_definitions() {
        let close = |score: f64, expected: f64| (score - expected).abs() < 0.01;
        assert!(close(Method::Jaro.score("MARTHA", "MARHTA"), 94.44));
        assert!(close(Method::JaroWinkler.score("MARTHA", "MARHTA"), 96.11));
        assert!(close(Method::JaroWinkler.score("abxxxx", "abyyyy"), 55.56));
        for (_, method) in METHODS {
            assert_eq!([method.score("", ""), method.score("", "a"), method.token_set(" ", "a")], [100.0, 0.0, 0.0]);
        }
    }
}
