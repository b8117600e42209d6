//! Subtitles and meeting transcripts.

mod formats;
mod time;

use firesteel_plugin::arrow_array::ArrayRef;
use firesteel_plugin::arrow_array::builder::{Float64Builder, Int64Builder, StringBuilder};
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};

use self::formats::Cue;
use crate::lines::normalise;
use crate::options;
use crate::results::{self, Elements};

pub const FUNCTIONS: &[Function] = &[Function::new(
    "parse_transcript",
    "The cues of an 'srt', 'webvtt' or 'generic' transcript, or NULL if it is malformed.",
    &[Parameter::column("text", "STRING"), Parameter::constant("format", "STRING")],
    bind,
)];

type Parser = fn(&str) -> Option<Vec<Cue<'_>>>;

const FORMATS: [(&str, Parser); 3] =
    [("srt", formats::srt), ("webvtt", formats::webvtt), ("generic", formats::generic)];

fn bind(call: &Call) -> Result<Bound> {
    let (format, parse) = options::choice(call, "format", &FORMATS)?;
    results::lists("text", move |text, columns: &mut Cues| {
        let text = normalise(text);
        let Some(cues) = parse(&text) else { return Ok(false) };
        for cue in cues {
            columns.index.append_option(cue.index);
            columns.speaker.append_option(cue.speaker);
            columns.start_time.append_value(cue.start);
            columns.end_time.append_option(cue.end);
            columns.duration.append_option(cue.end.map(|end| end - cue.start));
            columns.content.append_value(cue.content);
            columns.format.append_value(format);
        }
        Ok(true)
    })
}

#[derive(Default)]
struct Cues {
    index: Int64Builder,
    speaker: StringBuilder,
    start_time: Float64Builder,
    end_time: Float64Builder,
    duration: Float64Builder,
    content: StringBuilder,
    format: StringBuilder,
}

impl Elements for Cues {
    fn count(&self) -> usize {
        self.content.count()
    }

    fn finish(mut self) -> Result<ArrayRef> {
        results::structs([
            ("index", &mut self.index),
            ("speaker", &mut self.speaker),
            ("start_time", &mut self.start_time),
            ("end_time", &mut self.end_time),
            ("duration", &mut self.duration),
            ("content", &mut self.content),
            ("format", &mut self.format),
        ])
    }
}

#[cfg(test)]
mod tests;
