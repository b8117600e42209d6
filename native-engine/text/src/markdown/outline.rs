//! Headings and sections as plain text, straight from the parser's events.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::events::{events, is_inline};

/// The plain text of a whole document, and where its top-level headings lie in that text.
pub struct Outline {
    text: String,
    headings: Vec<Heading>,
}

struct Heading {
    level: usize,
    title: Range<usize>,
}

pub struct Section<'a> {
    /// The titles of the enclosing headings, and then its own.
    pub path: &'a [&'a str],
    pub content: &'a str,
}

impl Outline {
    /// Without `bodies`, only the text of headings is gathered.
    pub fn new(source: &str, bodies: bool) -> Self {
        let mut outline = Self { text: String::with_capacity(source.len()), headings: Vec::new() };
        let (mut depth, mut images, mut title_start) = (0, 0, None);
        for (event, _) in events(source) {
            match event {
                Event::Start(tag) => {
                    images += usize::from(matches!(tag, Tag::Image { .. }));
                    if !is_inline(tag.to_end()) {
                        outline.push_space();
                    }
                    if depth == 0 && matches!(tag, Tag::Heading { .. }) {
                        title_start = Some(outline.text.len());
                    }
                    depth += 1;
                }
                Event::End(tag) => {
                    images -= usize::from(tag == TagEnd::Image);
                    depth -= 1;
                    if let (TagEnd::Heading(level), Some(start)) = (tag, title_start) {
                        outline.headings.push(Heading { level: level as usize, title: start..outline.text.len() });
                        title_start = None;
                    }
                    if !is_inline(tag) {
                        outline.push_space();
                    }
                }
                _ if images > 0 || !(bodies || title_start.is_some()) => {}
                Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                    outline.push(&text)
                }
                _ => outline.push_space(),
            }
        }
        outline
    }

    fn push_space(&mut self) {
        if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    /// Collapses runs of whitespace.
    fn push(&mut self, text: &str) {
        let printable = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
        if printable && !text.contains("  ") {
            self.text.push_str(if self.text.ends_with(' ') { text.trim_ascii_start() } else { text });
            return;
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.push_space();
            }
            self.text.push_str(word);
        }
    }

    fn title(&self, heading: &Heading) -> &str {
        self.text[heading.title.clone()].trim_ascii()
    }

    pub fn table_of_contents(&self, max_level: usize) -> String {
        let listed = self.headings.iter().filter(|heading| heading.level <= max_level);
        listed
            .map(|heading| format!("{} {}", &"######"[..heading.level], self.title(heading)))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn sections(&self, level: usize, mut emit: impl FnMut(Section)) {
        let (mut levels, mut path) = (Vec::new(), Vec::new());
        for (index, heading) in self.headings.iter().enumerate() {
            levels.retain(|open| *open < heading.level);
            path.truncate(levels.len());
            levels.push(heading.level);
            path.push(self.title(heading));
            if heading.level == level {
                let next = self.headings[index + 1..].iter().find(|next| next.level <= level);
                let end = next.map_or(self.text.len(), |next| next.title.start);
                emit(Section { path: &path, content: self.text[heading.title.end..end].trim_ascii() });
            }
        }
    }
}
