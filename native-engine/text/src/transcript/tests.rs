use super::*;

/// A sample of each format, in the order of `FORMATS`, and its cues.
const SAMPLES: [(&str, &[&str]); 3] = [
    (
        "7\n00:00:01,000 --> 00:00:02.500\n<i>Hi</i>\n42\n\n100:00:03,250 --> 0:00:04,000\n9\n0:00:05,000 --> 0:00:06,000\n né\n",
        &["Some(7) None 1 Some(2.5) <i>Hi</i>\n42", "None None 360003.25 Some(4.0) ", "Some(9) None 5 Some(6.0)  né"],
    ),
    (
        "WEBVTT x\nKind: captions\n\nSTYLE\n::cue {}\n\nNOTE a\nb\n\nid\n00:01.000 --> 1:00:02.500 line:0\n\
         <v.loud Ann B>a &amp; <b>é</b>\n<v Bob>1 < 2\n\n00:03.000 --> 00:04.000\n00:05.000 --> 00:06.000\nz\n",
        &[
            "Some(1) Some(\"Ann B\") 1 Some(3602.5) a &amp; é 1 < 2",
            "Some(2) None 3 Some(4.0) ",
            "Some(3) None 5 Some(6.0) z",
        ],
    ),
    (
        "Ann (PM) (5)\nwe met (3 of us)\nné\n\n(1:02.25)\n\nBob (1:00:00)",
        &[
            "Some(1) Some(\"Ann (PM)\") 5 Some(62.25) we met (3 of us)\nné",
            "Some(2) None 62.25 Some(3600.0) ",
            "Some(3) Some(\"Bob\") 3600 None ",
        ],
    ),
];

fn read(parse: Parser, text: &str) -> Option<Vec<String>> {
    let line = |cue: &Cue| format!("{:?} {:?} {} {:?} {}", cue.index, cue.speaker, cue.start, cue.end, cue.content);
    Some(parse(&normalise(text))?.iter().map(line).collect())
}

#[test]
fn saved_forms_read_as_the_clean_one() {
    for ((_, parse), (clean, expected)) in FORMATS.into_iter().zip(SAMPLES) {
        let padded = format!("\n \n{}\n\n\t\n", clean.replace("\n\n", "\n\n \n\n"));
        for text in [clean, clean.trim_end(), &padded] {
            for (mark, ending) in [("", "\n"), ("\u{feff}", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
                let saved = format!("{mark}{}", text.replace('\n', ending));
                assert_eq!(read(parse, &saved).unwrap(), expected, "{saved:?}");
            }
        }
    }
}

#[test]
fn malformed_texts_are_refused() {
    let malformed: [&[&str]; 3] = [
        &[
            "1",
            "1\n00:00:01,000 -->",
            "00:01,000 --> 00:02,000",
            "0:00:01,000 --> 0:00:+2,000",
            "0:00:01,000 --> 0:00:02,000\n\nx",
        ],
        &["", "WEBVTTx", "WEBVTT\n\n00:01,000 --> 00:02,000", "WEBVTT\n\nid", "WEBVTT\n\n00:01.000 --> 00:02.000x"],
        &["hi\nAnn (1)", "Ann (1.)", "Ann (1:2:3:4)", "Ann (1e3)", "Ann (-1)", "Ann ()"],
    ];
    for ((format, parse), texts) in FORMATS.into_iter().zip(malformed) {
        texts.iter().for_each(|text| assert_eq!(read(parse, text), None, "{format} {text:?}"));
        assert_eq!(read(parse, if format == "webvtt" { "WEBVTT" } else { " \n" }), Some(Vec::new()));
    }
}

#[test]
fn damaged_texts_never_panic_or_depend_on_line_endings() {
    let parts = [
        "\n",
        "\n\n",
        "-->",
        ":",
        ".",
        ",",
        "<",
        ">",
        "<v ",
        "(",
        ")",
        "0",
        "99999999999999999999",
        "é",
        "🦀",
        " ",
        "",
    ];
    let mut random = fastrand::Rng::with_seed(13);
    for ((_, parse), (clean, _)) in FORMATS.into_iter().zip(SAMPLES) {
        let mut accepted = 0;
        for _ in 0..10_000 {
            let mut text = clean.to_owned();
            for _ in 0..random.usize(1..4) {
                let start = text.floor_char_boundary(random.usize(..=text.len()));
                let end = text.floor_char_boundary(start + [0, 1, 2, 500][random.usize(..4)]);
                text.replace_range(start..end, parts[random.usize(..parts.len())]);
            }
            let cues = parse(&text);
            assert!(cues.iter().flatten().all(|cue| cue.start.is_finite() && cue.content == cue.content.trim_end()));
            assert_eq!(read(parse, &text), read(parse, &format!("\u{feff}{}", text.replace('\n', "\r\n"))), "{text:?}");
            accepted += usize::from(cues.is_some());
        }
        assert!((1_000..9_900).contains(&accepted), "{accepted}");
    }
}
