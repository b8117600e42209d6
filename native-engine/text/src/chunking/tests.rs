use fastrand::Rng;

use super::*;

const UNITS: [Unit; 3] = [Unit::Character, Unit::Word, Unit::Token];

fn text(random: &mut Rng) -> String {
    let parts = [
        " ",
        " ",
        " ",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\u{3000}",
        "a",
        "Hello",
        "there",
        "don't",
        ". ",
        "! ",
        ",",
        "--",
        "---",
        "。",
        "春眠不觉晓",
        "🦀",
        "e\u{301}",
        "👩‍👩‍👧",
        "3.14",
        "<|endoftext|>",
        "\u{feff}",
        "antidisestablishment",
    ];
    (0..random.usize(..60)).map(|_| parts[random.usize(..parts.len())]).collect()
}

fn shape(random: &mut Rng) -> Shape {
    let size = random.usize(1..30);
    let overlap = if random.bool() { 0 } else { random.usize(..size) };
    Shape { size, overlap, unit: UNITS[random.usize(..3)] }
}

fn size(text: &str, unit: Unit) -> usize {
    match unit {
        Unit::Character => text.chars().count(),
        Unit::Word => text.split_whitespace().count(),
        Unit::Token => cl100k_base().count(text),
    }
}

fn recursive<'a>(text: &'a str, shape: Shape, separators: &mut [&str]) -> Vec<&'a str> {
    let mut chunks = Vec::new();
    Splitter::new(shape, separators).unwrap().split(text, |chunk| chunks.push(chunk));
    chunks
}

#[test]
fn recursive_chunks_are_trimmed_substrings_that_fit_and_cover_the_text() {
    let mut random = Rng::with_seed(1);
    for _ in 0..3000 {
        let (text, shape) = (text(&mut random), shape(&mut random));
        let (mut covered, context) = (0, format!("{shape:?} {text:?}"));
        for chunk in recursive(&text, shape, &mut []) {
            let start = chunk.as_ptr().addr() - text.as_ptr().addr();
            assert!(!chunk.is_empty() && chunk == chunk.trim() && start + chunk.len() > covered, "{context}");
            // One character can be several tokens, and is never cut.
            assert!(size(chunk, shape.unit) <= shape.size || chunk.chars().count() == 1, "{chunk:?} {context}");
            match text.get(covered..start) {
                Some(gap) => assert_eq!(gap.trim(), "", "{context}"),
                None => assert!(size(&text[start..covered], shape.unit) <= shape.overlap, "{chunk:?} {context}"),
            }
            covered = start + chunk.len();
        }
        assert_eq!(text[covered..].trim(), "", "{context}");
    }
}

#[test]
fn ascii_text_is_cut_as_the_library_cuts_it() {
    let parts =
        [" ", " ", " ", " ", ". ", ".", "a", "b", "word", "A", "Word", "1", "23", "\n", "\r\n", "\n\n", "\r", "\t"];
    let others: Vec<_> = "‘’“”«»–—…°£€•ÀÖØÞßéöøÿ".chars().collect();
    let mut random = Rng::with_seed(4);
    for _ in 0..20_000 {
        let (mut text, kinds) = (String::new(), random.usize(10..=parts.len()));
        for _ in 0..random.usize(..40) {
            match random.usize(..4) {
                0 if random.bool() => text.push(others[random.usize(..others.len())]),
                0 => text.push(random.char('!'..='~')),
                _ => text.push_str(parts[random.usize(..kinds)]),
            }
        }
        let (size, mut chunks) = (random.usize(1..30), Vec::new());
        assert!(ascii::split(&text, size, |chunk| chunks.push(chunk)));
        assert_eq!(chunks, TextSplitter::new(size).chunks(&text).collect::<Vec<_>>(), "{size} {text:?}");
    }
}

#[test]
fn no_chunk_crosses_a_separator() {
    let mut random = Rng::with_seed(2);
    for _ in 0..300 {
        let (text, shape) = (text(&mut random), shape(&mut random));
        let marked = text.replace("---", "#").replace("--", "#").replace(". ", "#");
        let expected: Vec<_> = marked.split('#').flat_map(|part| recursive(part, shape, &mut [])).collect();
        assert_eq!(recursive(&text, shape, &mut ["--", ". ", "---"]), expected, "{shape:?} {text:?}");
    }
}

#[test]
fn the_largest_boundary_that_fits_is_taken() {
    let cut = |text, size| recursive(text, Shape { size, overlap: 0, unit: Unit::Character }, &mut []);
    assert_eq!(cut("One.\n\nTwo.\nThree. Four.", 20), ["One.", "Two.\nThree. Four."]);
    assert_eq!(cut("Two.\nThree. Four.", 14), ["Two.", "Three. Four."]);
    assert_eq!(cut("Hello there. So long now.", 20), ["Hello there.", "So long now."]);
    assert_eq!(cut("春眠不觉晓。处处闻啼鸟。", 8), ["春眠不觉晓。", "处处闻啼鸟。"]);
    assert_eq!(cut("alpha betagamma", 7), ["alpha", "betagam", "ma"]);
}

#[test]
fn fixed_windows_start_at_every_step() {
    let mut random = Rng::with_seed(3);
    for _ in 0..2000 {
        let (mut text, shape) = (text(&mut random), shape(&mut random));
        if random.bool() {
            text.retain(|character| character.is_ascii());
        }
        let (units, joint): (Vec<Vec<u8>>, &[u8]) = match shape.unit {
            Unit::Character => (text.chars().map(|character| character.to_string().into()).collect(), b""),
            Unit::Word => (text.split_whitespace().map(Into::into).collect(), b" "),
            Unit::Token => {
                let tokens = cl100k_base().encode(text.as_str()).into_iter();
                (tokens.map(|token| cl100k_base().bpe.token_bytes(token).into()).collect(), b"")
            }
        };
        let (mut chunks, step) = (Vec::new(), shape.size - shape.overlap);
        shape.windows(&text, |chunk| chunks.push(chunk.to_owned()));
        assert_eq!(chunks.len(), units.len().div_ceil(step));
        for (index, chunk) in chunks.iter().enumerate() {
            let window: Vec<_> = units.iter().skip(index * step).take(shape.size).cloned().collect();
            assert_eq!(*chunk, String::from_utf8_lossy(&window.join(joint)), "{shape:?} {text:?}");
        }
    }
}

#[test]
fn the_overlap_rounds_to_even() {
    let overlap = |size, percent| Shape::new(size, percent, Unit::Word).ok().map(|shape| shape.overlap);
    assert_eq!([overlap(5, 50), overlap(7, 50), overlap(1, 50), overlap(1, 51)], [Some(2), Some(4), Some(0), None]);
}
