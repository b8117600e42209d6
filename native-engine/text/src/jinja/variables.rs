//! The names that a template reads from its context.

use std::collections::BTreeMap;

use minijinja::Environment;
use minijinja::machinery::{Token, tokenize};

/// Each name, and whether it is certain that the template does not define it.
pub fn variables(source: &str) -> BTreeMap<String, bool> {
    let environment = Environment::empty();
    let undeclared =
        |source| environment.template_from_str(source).map(|template| template.undeclared_variables(false));
    let probe = with_values_first(source);
    let possible = undeclared(&probe).into_iter().flatten().map(|name| (name, false));
    possible.chain(undeclared(source).into_iter().flatten().map(|name| (name, true))).collect()
}

/// MiniJinja overlooks the second `a` of `set a = a | trim`. In this form of the template, the value
/// of each `set` and `with` also stands before its tag.
fn with_values_first(source: &str) -> String {
    let mut tokens = tokenize(source, false, Default::default()).map_while(Result::ok);
    let (mut probe, mut copied) = (String::new(), 0);
    while let Some((_, tag)) = tokens.find(|(token, _)| matches!(token, Token::BlockStart)) {
        let opening = match tokens.next() {
            Some((Token::Ident("set"), _)) => "{{ (",
            Some((Token::Ident("with"), _)) => "{{ ''.call(_=",
            _ => continue,
        };
        let after_target = tokens.find(|(token, _)| matches!(token, Token::Assign | Token::Pipe | Token::BlockEnd));
        if let Some((Token::Assign, sign)) = after_target
            && let Some((_, end)) = tokens.find(|(token, _)| matches!(token, Token::BlockEnd))
        {
            let value = &source[sign.end_offset as usize..end.start_offset as usize];
            probe.extend([&source[copied..tag.start_offset as usize], opening, value, ") }}"]);
            copied = tag.start_offset as usize;
        }
    }
    probe + &source[copied..]
}
