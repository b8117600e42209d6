//! Spark SQL functions for documents, chat logs and JSON. `docs/text.md` is their reference.

#![cfg_attr(test, allow(clippy::unwrap_used))]

mod chunking;
mod fuzzy;
mod jinja;
mod jq;
mod json;
mod limits;
mod lines;
mod markdown;
mod options;
mod regexp;
mod results;
mod tokens;
mod transcript;

firesteel_plugin::plugin!(
    chunking::FUNCTIONS,
    fuzzy::FUNCTIONS,
    jinja::FUNCTIONS,
    jq::FUNCTIONS,
    json::FUNCTIONS,
    markdown::FUNCTIONS,
    regexp::FUNCTIONS,
    tokens::FUNCTIONS,
    transcript::FUNCTIONS,
);
