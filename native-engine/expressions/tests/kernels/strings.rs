use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;

use crate::calls::{any_text, as_texts, compute, draw, flags, map, numbers, texts, zip_with};

fn short_texts(seed: i64) -> Vec<Option<String>> {
    draw(seed, |random| any_text(random).chars().take(2).collect())
}

#[test]
fn lengths_count_characters_or_bytes() {
    let values = draw(1, any_text);
    let lengths = |name| compute(name, SparkType::Int, &[texts(&values)]);
    assert_eq!(&lengths("length"), &i32::collect(map(&values, |text| text.chars().count() as i32)));
    assert_eq!(&lengths("octet_length"), &i32::collect(map(&values, |text| text.len() as i32)));
}

#[test]
fn reversing_and_trimming_keep_characters_whole() {
    let values = draw(2, any_text);
    let changed = |name| as_texts(&compute(name, SparkType::String, &[texts(&values)]));
    assert_eq!(changed("reverse_string"), map(&values, |text| text.chars().rev().collect()));
    assert_eq!(changed("trim"), map(&values, |text| text.trim_matches(' ').into()));
    assert_eq!(changed("trim_left"), map(&values, |text| text.trim_start_matches(' ').into()));
}

#[test]
fn searches_agree_with_the_standard_library() {
    let (values, parts) = (draw(3, any_text), short_texts(4));
    let found = |name| compute(name, SparkType::Boolean, &[texts(&values), texts(&parts)]);
    let expected =
        |oracle: fn(&str, &str) -> bool| flags(zip_with(&values, &parts, |a, b| Some(oracle(a, b))).into_iter());
    assert_eq!(&found("contains"), &expected(|text, part| text.contains(part)));
    assert_eq!(&found("starts_with"), &expected(|text, part| text.starts_with(part)));
    assert_eq!(&found("ends_with"), &expected(|text, part| text.ends_with(part)));
    assert_eq!(&found("less"), &expected(|text, part| text < part));
}

#[test]
fn a_substring_counts_from_either_end() {
    let values = draw(5, any_text);
    let starts = draw(6, |random| random.next_below(21) as i32 - 10);
    let lengths = vec![Some(4); values.len()];
    let arguments = [texts(&values), numbers(SparkType::Int, &starts), numbers(SparkType::Int, &lengths)];
    let expected = zip_with(&values, &starts, |text, start| {
        let first = if *start < 0 { text.chars().count() as i32 + start } else { (start - 1).max(0) };
        Some((0..).zip(text.chars()).filter(|(place, _)| (first..first + 4).contains(place)).map(|(_, c)| c).collect())
    });
    assert_eq!(as_texts(&compute("substring", SparkType::String, &arguments)), expected);
}

#[test]
fn levenshtein_agrees_with_the_full_table() {
    fn distance(from: &str, to: &str) -> i32 {
        let mut row: Vec<i32> = (0..=to.chars().count() as i32).collect();
        for old in from.chars() {
            let mut next = vec![row[0] + 1];
            for (place, new) in to.chars().enumerate() {
                next.push((row[place] + i32::from(old != new)).min(row[place + 1] + 1).min(next[place] + 1));
            }
            row = next;
        }
        row[row.len() - 1]
    }
    let (left, right) = (draw(7, any_text), draw(8, any_text));
    let expected = zip_with(&left, &right, |from, to| Some(distance(from, to)));
    assert_eq!(&compute("levenshtein", SparkType::Int, &[texts(&left), texts(&right)]), &i32::collect(expected));
}

#[test]
fn bytes_come_back_from_hexadecimal() {
    let values = draw(9, any_text);
    let digits = compute("hex_of_bytes", SparkType::String, &[texts(&values)]);
    assert_eq!(as_texts(&digits), map(&values, |text| text.bytes().map(|byte| format!("{byte:02X}")).collect()));
    assert_eq!(as_texts(&compute("unhex", SparkType::Binary, &[(SparkType::String, digits)])), values);
}

#[test]
fn digests_match_their_specifications() {
    let abc = [texts(&[Some("abc".into())])];
    let digest = |name| as_texts(&compute(name, SparkType::String, &abc)).remove(0).unwrap();
    assert_eq!(digest("md5"), "900150983cd24fb0d6963f7d28e17f72");
    assert_eq!(digest("sha1"), "a9993e364706816aba3e25717850c26c9cd0d89d");
}
