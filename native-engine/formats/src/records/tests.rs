use std::io::Cursor;
use std::ops::Range;

use firesteel_expressions::XorShift;

use super::lines::{LineEnding, Lines};

fn lines(text: &[u8], ending: &LineEnding, split: Range<u64>) -> Vec<Vec<u8>> {
    let input = Cursor::new(text[split.start as usize..].to_vec());
    let mut lines = Lines::new(Box::new(input), ending.clone(), split);
    let blocks = std::iter::from_fn(|| lines.next_block().unwrap());
    blocks
        .flat_map(|block| block.lines.iter().map(|line| block.bytes[line.clone()].to_vec()).collect::<Vec<_>>())
        .collect()
}

#[test]
fn each_line_belongs_to_one_split_wherever_they_are_cut() {
    let mut random = XorShift::new(1);
    for round in 0..60 {
        let longest = [3, 40, 90_000][round % 3];
        let expected: Vec<_> = (0..30).map(|_| vec![b'x'; 1 + random.next_below(longest) as usize]).collect();
        let (ending, ends): (_, &[&[u8]]) = if round % 2 == 0 {
            (LineEnding::Any, &[b"\n", b"\r", b"\r\n"])
        } else {
            (LineEnding::Separator(b"~".into()), &[b"~"])
        };
        let mut text = "\u{FEFF}".as_bytes().to_vec();
        for line in &expected {
            text.extend([line, ends[random.next_below(ends.len() as u32) as usize]].concat());
        }
        text.truncate(text.len() - usize::from(round % 5 == 0));

        let step = 1 + u64::from(random.next_below(3 * longest));
        let size = text.len() as u64;
        let splits =
            (0..size).step_by(step.max(size / 200) as usize).map(|start| start..size.min(start + step.max(size / 200)));
        assert!(splits.flat_map(|split| lines(&text, &ending, split)).eq(expected));
    }
}

#[test]
fn empty_lines_count_but_a_lone_byte_order_mark_does_not() {
    assert_eq!(lines(b"\n\r\r\na", &LineEnding::Any, 0..5), [&b""[..], b"", b"", b"a"]);
    assert!(lines("\u{FEFF}".as_bytes(), &LineEnding::Any, 0..3).is_empty());
}

#[test]
fn a_line_end_between_quotes_ends_no_record() {
    let ending = LineEnding::OutsideQuotes { quote: Some(b'"'), escape: Some(b'\\'), has_return: None };
    let text = b"a,b\r\n\"1\n\\\"\n\",2\r\nlast";
    assert_eq!(lines(text, &ending, 0..u64::MAX), [&b"a,b"[..], b"\"1\n\\\"\n\",2", b"last"]);
}
