//! The parser's events, with a bound on their nesting.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const MAX_CONTAINERS: usize = 100;

pub type Located<'a> = (Event<'a>, Range<usize>);

/// What lies inside more than [`MAX_CONTAINERS`] containers comes as bare text.
pub fn events(source: &str) -> impl Iterator<Item = Located<'_>> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let (mut containers, mut block_ended) = (0, false);
    Parser::new_ext(source, options).into_offset_iter().filter_map(move |(event, range)| {
        containers += usize::from(matches!(&event, Event::Start(tag) if nests(tag.to_end())));
        let too_deep = containers > MAX_CONTAINERS;
        containers -= usize::from(matches!(&event, Event::End(tag) if nests(*tag)));
        if !too_deep {
            block_ended = false;
            return Some((event, range));
        }
        match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                let text = if std::mem::take(&mut block_ended) { format!("\n{text}").into() } else { text };
                Some((Event::Text(text), range))
            }
            Event::SoftBreak | Event::HardBreak => Some((Event::SoftBreak, range)),
            other => {
                block_ended |= matches!(other, Event::End(tag) if !is_inline(tag));
                None
            }
        }
    })
}

pub fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image)
}

fn nests(tag: TagEnd) -> bool {
    is_inline(tag) || matches!(tag, TagEnd::BlockQuote(_) | TagEnd::List(_))
}

/// The language of a code block, and the rest of the line after its fence.
pub fn language_and_info<'a>(tag: &'a Tag) -> (Option<&'a str>, Option<&'a str>) {
    let Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Fenced(line)) = tag else { return (None, None) };
    match line.trim().split_once(char::is_whitespace) {
        Some((language, info)) => (Some(language), Some(info.trim_start())),
        None => (Some(line.trim()).filter(|language| !language.is_empty()), None),
    }
}

/// Reads a code or HTML block up to its end, and gives its text without the last newline.
pub fn literal_text<'a>(events: &mut impl Iterator<Item = Located<'a>>) -> String {
    let mut whole = String::new();
    while let Some((Event::Text(text) | Event::Html(text), _)) = events.next() {
        whole.push_str(&text);
    }
    whole.truncate(whole.strip_suffix('\n').unwrap_or(&whole).len());
    whole
}
