//! A document as JSON, written while the parser's events are read.

use std::fmt::Write;
use std::iter::Peekable;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Tag};

use super::events::{Located, events, is_inline, language_and_info, literal_text};
use crate::json::write::{sequence, string};

pub fn to_json(source: &str) -> String {
    let out = String::with_capacity(3 * source.len() + 64);
    let mut writer = Writer { source, events: events(source).peekable(), out, quotes: 0 };
    writer.document();
    writer.out
}

/// Each method that reads the contents of a container also takes the event that ends it.
struct Writer<'a, I: Iterator<Item = Located<'a>>> {
    source: &'a str,
    events: Peekable<I>,
    out: String,
    /// How many block quotes are open.
    quotes: usize,
}

/// What has been seen of whether a list is loose.
#[derive(Default)]
struct Spacing {
    /// The parser marks paragraphs only in loose lists, so any text in an item settles it.
    loose: Option<bool>,
    blank_line: bool,
}

impl<'a, I: Iterator<Item = Located<'a>>> Writer<'a, I> {
    fn document(&mut self) {
        self.out.push_str(r#"{"type":"document","children":["#);
        let mut open = Vec::new();
        while let Some((event, _)) = self.events.peek() {
            if let Event::Start(Tag::Heading { level, .. }) = *event {
                while open.pop_if(|enclosing| *enclosing >= level).is_some() {
                    self.out.push_str("]}");
                }
                open.push(level);
                self.events.next();
                self.heading(level as usize);
            } else {
                self.block();
            }
        }
        (0..=open.len()).for_each(|_| self.out.push_str("]}"));
    }

    /// Leaves its children open.
    fn heading(&mut self, level: usize) {
        self.open("heading");
        let _ = write!(self.out, r#","level":{level}"#);
        self.content();
        self.out.push_str(r#","children":["#);
    }

    fn block(&mut self) {
        if self.at_inline() {
            return self.bare_paragraph();
        }
        let Some((event, range)) = self.events.next() else { return };
        match event {
            Event::Start(Tag::Paragraph) => {
                self.open("paragraph");
                self.content();
            }
            Event::Start(Tag::Heading { level, .. }) => {
                self.heading(level as usize);
                self.out.push(']');
            }
            Event::Start(Tag::BlockQuote(_)) => {
                self.open("blockquote");
                self.out.push_str(r#","children":["#);
                self.quotes += 1;
                while !self.ends() {
                    self.block();
                }
                self.quotes -= 1;
                self.out.push(']');
            }
            Event::Start(Tag::List(start)) => self.list(start),
            Event::Start(Tag::Table(alignments)) => self.table(&alignments),
            Event::Start(tag @ Tag::CodeBlock(_)) => self.code_block(&tag, range.start),
            Event::Start(_) => {
                self.open("html_block");
                let text = literal_text(&mut self.events);
                self.member("text", &text);
            }
            _ => self.open("thematic_break"),
        }
        self.out.push('}');
    }

    /// A paragraph of the inline nodes that come next, such as the text of a tight item.
    fn bare_paragraph(&mut self) {
        self.open("paragraph");
        self.out.push_str(r#","content":"#);
        self.inlines();
        self.out.push('}');
    }

    fn code_block(&mut self, tag: &Tag, start: usize) {
        self.open("code_block");
        let (language, info) = language_and_info(tag);
        self.optional_member("info", info.unwrap_or_default());
        self.optional_member("language", language.unwrap_or_default());
        let text = literal_text(&mut self.events);
        self.member("text", &text);
        if let Tag::CodeBlock(CodeBlockKind::Fenced(_)) = tag {
            let fence = self.source[start..].trim_start();
            let mark = if fence.starts_with('~') { '~' } else { '`' };
            let length = fence.len() - fence.trim_start_matches(mark).len();
            let _ = write!(self.out, r#","fenced":true,"fence_char":"{mark}","fence_length":{length}"#);
        } else {
            self.out.push_str(r#","fenced":false"#);
        }
    }

    fn list(&mut self, start: Option<u64>) {
        self.open("list");
        let _ = match start {
            Some(start) => write!(self.out, r#","ordered":true,"start":{start},"tight":"#),
            None => write!(self.out, r#","ordered":false,"tight":"#),
        };
        let (tight_at, mut spacing) = (self.out.len(), Spacing::default());
        self.out.push_str(r#","items":["#);
        while !self.ends() {
            self.note_gap(&mut spacing);
            self.events.next();
            self.item(&mut spacing);
        }
        self.out.push(']');
        self.out.insert_str(tight_at, if spacing.loose.unwrap_or(spacing.blank_line) { "false" } else { "true" });
    }

    fn item(&mut self, spacing: &mut Spacing) {
        self.separate();
        self.out.push('{');
        // In a loose list, the task's box is inside the first paragraph.
        let in_paragraph = self.events.next_if(|(event, _)| *event == Event::Start(Tag::Paragraph)).is_some();
        if let Some((Event::TaskListMarker(checked), _)) =
            self.events.next_if(|(event, _)| matches!(event, Event::TaskListMarker(_)))
        {
            let _ = write!(self.out, r#""checked":{checked},"#);
        }
        self.out.push_str(r#""children":["#);
        if in_paragraph {
            spacing.loose = Some(true);
            self.bare_paragraph();
            self.events.next();
        }
        while !self.ends() {
            if self.at_inline() {
                spacing.loose.get_or_insert(false);
            } else if let Some((Event::Start(Tag::Paragraph), _)) = self.events.peek() {
                spacing.loose = Some(true);
            }
            self.note_gap(spacing);
            self.block();
        }
        self.out.push_str("]}");
    }

    /// Notes a blank line between the next item or block and the one before it.
    fn note_gap(&mut self, spacing: &mut Spacing) {
        let Some((_, range)) = self.events.peek() else { return };
        if spacing.loose.is_none() && !self.out.ends_with('[') {
            let start = self.source.len() - self.source[range.start..].trim_start().len();
            let line = self.source[..start].rsplit('\n').nth(1).unwrap_or("-");
            let marks = line.bytes().filter(|byte| !byte.is_ascii_whitespace());
            spacing.blank_line |= marks.enumerate().all(|(index, mark)| mark == b'>' && index < self.quotes);
        }
    }

    fn table(&mut self, alignments: &[Alignment]) {
        self.open("table");
        self.out.push_str(r#","alignments":"#);
        sequence(&mut self.out, ['[', ']'], alignments, |out, alignment| {
            out.push_str(match alignment {
                Alignment::None => "null",
                Alignment::Left => r#""left""#,
                Alignment::Center => r#""center""#,
                Alignment::Right => r#""right""#,
            })
        });
        self.out.push_str(r#","header":"#);
        self.row();
        self.out.push_str(r#","rows":["#);
        while !self.ends() {
            self.separate();
            self.row();
        }
        self.out.push(']');
    }

    fn row(&mut self) {
        self.events.next();
        self.out.push('[');
        while !self.ends() {
            self.events.next();
            self.separate();
            self.inlines();
            self.events.next();
        }
        self.out.push(']');
    }

    fn content(&mut self) {
        self.out.push_str(r#","content":"#);
        self.inlines();
        self.events.next();
    }

    /// Writes an array of all the inline nodes that come next.
    fn inlines(&mut self) {
        self.out.push('[');
        let mut pending = String::new();
        while let Some((event, _)) = self.events.next_if(|(event, _)| is_inline_event(event)) {
            match event {
                Event::Text(text) => pending.push_str(&text),
                Event::SoftBreak => pending.push('\n'),
                Event::TaskListMarker(_) => {}
                other => {
                    self.flush(&mut pending);
                    self.inline(other);
                }
            }
        }
        self.flush(&mut pending);
        self.out.push(']');
    }

    fn flush(&mut self, pending: &mut String) {
        if !pending.is_empty() {
            self.open("text");
            self.member("text", pending);
            self.out.push('}');
            pending.clear();
        }
    }

    fn inline(&mut self, event: Event) {
        match event {
            Event::Code(text) => {
                self.open("inline_code");
                self.member("text", &text);
            }
            Event::InlineHtml(text) => {
                self.open("html_inline");
                self.member("text", &text);
            }
            Event::Start(Tag::Link { link_type, dest_url, title, .. }) => {
                self.open("link");
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                self.member("href", &format!("{scheme}{dest_url}"));
                self.optional_member("title", &title);
                self.content();
            }
            Event::Start(Tag::Image { dest_url, title, .. }) => {
                self.open("image");
                self.member("src", &dest_url);
                let alt = self.alt_text();
                self.member("alt", &alt);
                self.optional_member("title", &title);
            }
            Event::Start(tag) => {
                self.open(match tag {
                    Tag::Strong => "strong",
                    Tag::Emphasis => "emphasis",
                    _ => "strikethrough",
                });
                self.content();
            }
            _ => self.open("hardbreak"),
        }
        self.out.push('}');
    }

    fn alt_text(&mut self) -> String {
        let (mut alt, mut depth) = (String::new(), 1);
        while depth > 0 {
            match self.events.next() {
                Some((Event::Start(_), _)) => depth += 1,
                Some((Event::End(_), _)) | None => depth -= 1,
                Some((Event::Text(text) | Event::Code(text) | Event::InlineHtml(text), _)) => alt.push_str(&text),
                Some(_) => alt.push('\n'),
            }
        }
        alt
    }

    fn at_inline(&mut self) -> bool {
        self.events.peek().is_some_and(|(event, _)| is_inline_event(event))
    }

    /// Takes the end of the open container, if that comes next.
    fn ends(&mut self) -> bool {
        self.events.peek().is_none() || self.events.next_if(|(event, _)| matches!(event, Event::End(_))).is_some()
    }

    fn separate(&mut self) {
        if !self.out.ends_with('[') {
            self.out.push(',');
        }
    }

    fn open(&mut self, kind: &str) {
        self.separate();
        self.out.extend([r#"{"type":""#, kind, "\""]);
    }

    fn member(&mut self, key: &str, text: &str) {
        self.out.extend([",\"", key, "\":"]);
        string(&mut self.out, text);
    }

    fn optional_member(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.member(key, text);
        }
    }
}

fn is_inline_event(event: &Event) -> bool {
    match event {
        Event::Start(tag) => is_inline(tag.to_end()),
        Event::End(_) | Event::Rule => false,
        _ => true,
    }
}
