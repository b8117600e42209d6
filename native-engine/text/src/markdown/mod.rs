//! CommonMark with GitHub's tables, task items and strikethrough, parsed by pulldown-cmark.

mod events;
mod outline;
mod tree;

use firesteel_plugin::arrow_array::ArrayRef;
use firesteel_plugin::arrow_array::builder::{Int32Builder, StringBuilder};
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};
use pulldown_cmark::{Event, Tag};

use self::outline::Outline;
use crate::lines::normalise;
use crate::options;
use crate::results::{self, Elements};

const MARKDOWN: Parameter = Parameter::column("md", "STRING");

pub const FUNCTIONS: &[Function] = &[
    Function::new("markdown_to_json", "The document's tree as JSON, nested by headings.", &[MARKDOWN], |_| {
        Ok(results::strings("md", |source| Some(tree::to_json(&normalise(source)))))
    }),
    Function::new(
        "markdown_toc",
        "A line for each top-level heading, up to a level.",
        &[MARKDOWN, Parameter::constant("max_level", "BIGINT").default("6")],
        |call| {
            let level = options::number(call, "max_level", 1..=6)?;
            Ok(results::strings("md", move |source| {
                Some(Outline::new(&normalise(source), false).table_of_contents(level))
            }))
        },
    ),
    Function::new(
        "markdown_sections",
        "The plain text under each top-level heading of one level.",
        &[MARKDOWN, Parameter::constant("level", "BIGINT")],
        sections,
    ),
    Function::new(
        "markdown_code_blocks",
        "All code blocks, or those of one language.",
        &[MARKDOWN, Parameter::constant("language", "STRING").default("NULL")],
        code_blocks,
    ),
];

fn sections(call: &Call) -> Result<Bound> {
    let level = options::number(call, "level", 1..=6)?;
    results::lists("md", move |source, sections: &mut Sections| {
        Outline::new(&normalise(source), true).sections(level, |section| {
            let mut titles = section.path.iter().rev();
            sections.heading.append_option(titles.next());
            sections.level.append_value(level as i32);
            sections.content.append_value(section.content);
            sections.parent_heading.append_option(titles.next());
            sections.full_path.append_value(section.path.join(" > "));
        });
        Ok(true)
    })
}

#[derive(Default)]
struct Sections {
    heading: StringBuilder,
    level: Int32Builder,
    content: StringBuilder,
    parent_heading: StringBuilder,
    full_path: StringBuilder,
}

impl Elements for Sections {
    fn count(&self) -> usize {
        self.heading.count()
    }

    fn finish(mut self) -> Result<ArrayRef> {
        results::structs([
            ("heading", &mut self.heading),
            ("level", &mut self.level),
            ("content", &mut self.content),
            ("parent_heading", &mut self.parent_heading),
            ("full_path", &mut self.full_path),
        ])
    }
}

fn code_blocks(call: &Call) -> Result<Bound> {
    let wanted = call.optional_string("language")?.map(str::to_owned);
    results::lists("md", move |source, blocks: &mut CodeBlocks| {
        let source = normalise(source);
        let mut events = events::events(&source);
        while let Some((event, _)) = events.next() {
            let Event::Start(tag @ Tag::CodeBlock(_)) = event else { continue };
            let (language, _) = events::language_and_info(&tag);
            if wanted.is_none() || wanted.as_deref() == language {
                blocks.language.append_option(language);
                blocks.code.append_value(events::literal_text(&mut events));
            }
        }
        Ok(true)
    })
}

#[derive(Default)]
struct CodeBlocks {
    language: StringBuilder,
    code: StringBuilder,
}

impl Elements for CodeBlocks {
    fn count(&self) -> usize {
        self.code.count()
    }

    fn finish(mut self) -> Result<ArrayRef> {
        results::structs([("language", &mut self.language), ("code", &mut self.code)])
    }
}

#[cfg(test)]
mod tests;
