use serde_json::{Value, json};

use super::*;

fn blocks(source: &str) -> Value {
    serde_json::from_str::<Value>(&tree::to_json(&normalise(source))).unwrap()["children"].take()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn paragraph(content: &str) -> Value {
    json!({"type": "paragraph", "content": [text(content)]})
}

fn heading(level: u8, title: &str, children: Value) -> Value {
    json!({"type": "heading", "level": level, "content": [text(title)], "children": children})
}

#[test]
fn top_level_headings_own_what_follows() {
    let quote = json!({"type": "blockquote", "children": [heading(1, "Q", json!([])), paragraph("c")]});
    let sections = json!([heading(3, "B", json!([paragraph("b\n&*")])), heading(2, "C", json!([quote]))]);
    assert_eq!(
        blocks("\u{feff}a\r\n# A\r### B\r\nb\r\n&amp;\\*\n## C\n> # Q\n> c\n\n# D"),
        json!([paragraph("a"), heading(1, "A", sections), heading(1, "D", json!([]))])
    );
}

#[test]
fn inline_nodes_and_literal_blocks() {
    let content = json!([
        {"type": "link", "href": "/u", "title": "T", "content": [{"type": "strong", "content": [text("r")]}]},
        {"type": "hardbreak"},
        {"type": "image", "src": "/u", "alt": "a b", "title": "T"},
        {"type": "html_inline", "text": "<br>"},
        {"type": "link", "href": "mailto:a@b.c", "content": [text("a@b.c")]},
        text(" "),
        {"type": "strikethrough", "content": [text("s")]},
    ]);
    assert_eq!(
        blocks(
            "[**r**][x]\\\n![a *b*][x]<br><a@b.c> ~s~\n\n[x]: /u 'T'\n\n    i\n\n ~~~~\n a\n\n ~~~~\n<div>\nh\n</div>\n"
        ),
        json!([
            {"type": "paragraph", "content": content},
            {"type": "code_block", "text": "i", "fenced": false},
            {"type": "code_block", "text": "a\n", "fenced": true, "fence_char": "~", "fence_length": 4},
            {"type": "html_block", "text": "<div>\nh\n</div>"},
        ])
    );
    assert_eq!(blocks("a|b\n-|:-:\n1\n1|2|3")[0]["rows"], json!([[[text("1")], []], [[text("1")], [text("2")]]]));
    assert_eq!(blocks("- [x] a\n\n- b")[0]["items"][0], json!({"checked": true, "children": [paragraph("a")]}));
}

#[test]
fn tightness_follows_commonmark() {
    let tight = ["- a\n- b", "- a\n  - b\n\n  - c\n- d", "- # a\n- # b", "- ```\n\n  ```\n-", "- > a\n  >\n- # b"];
    let loose = ["- a\n\n- b", "- a\n\n  b", "- # a\n\n- # b", "- # a\n\n  # b", "-\n\n-", "- # a\n\n  b"];
    for (sources, expected) in [(&tight[..], true), (&loose[..], false)] {
        for source in sources {
            assert_eq!(blocks(source)[0]["tight"], expected, "{source:?}");
        }
    }
    assert_eq!(blocks("> - # a\n>\n> - # b")[0]["children"][0]["tight"], false);
}

#[test]
fn sections_hold_plain_text_in_order() {
    let source = "x\n# A `1`\n### skipped\n## **bo**ld ![i](u)\na  b\u{a0}\nc <i>d\n### Sub\n- e\n- f\n\ng|h\n-|-\n> ## q\n## E\n# B\nz";
    let (outline, mut sections) = (Outline::new(source, true), Vec::new());
    outline.sections(2, |section| sections.push(format!("{}: {}", section.path.join(" > "), section.content)));
    assert_eq!(sections, ["A 1 > bold: a b c <i>d Sub e f g h q", "A 1 > E: "]);
    assert_eq!(Outline::new(source, false).table_of_contents(2), "# A 1\n## bold\n## E\n# B");
}

#[test]
fn deep_nesting_is_flattened() {
    let emphasis = format!("{0}deep{0}", "*".repeat(50_000));
    for source in [">".repeat(50_000) + "deep", "- ".repeat(5_000) + "deep", emphasis] {
        let json = tree::to_json(&source);
        assert!(json.contains(r#""text":"deep""#) && json.matches(r#""type""#).count() <= 103, "{json}");
    }
}

#[test]
fn any_text_gives_valid_json() {
    let parts = [
        "\n", "\n", "\n\n", " ", "  ", "    ", "\t", "# ", "## ", "- ", "1. ", "[ ] ", "[x]", "> ", "```", "~~~", "`",
        "*", "**", "~", "[", "](u)", "![", "]", "|", "-|-", "---", "===", "<div>", "<!--", "\\", "\"", "é", "word",
        "\0", "&#0;",
    ];
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..20_000 {
        let source: String = (0..random.usize(..25)).map(|_| parts[random.usize(..parts.len())]).collect();
        let json = tree::to_json(&source);
        assert!(crate::json::read::kind(&json).is_some(), "{source:?} {json}");
        Outline::new(&source, true).sections(1, |section| {
            assert_eq!(section.content, section.content.split_whitespace().collect::<Vec<_>>().join(" "), "{source:?}");
        });
    }
}
