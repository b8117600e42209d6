//! From a filter's text to a program, or to a message that says what is wrong with it.

use jaq_core::compile::Undefined;
use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern, Term};
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::path::Part;
use jaq_core::{Compiler, Filter};

use super::builtins::{self, Data, FORBIDDEN};
use super::demand;
use super::value::excerpt;
use crate::json::read::Wanted;
use crate::limits;

/// jaq's parser recurses, at worst once for each byte.
const MAX_BYTES: usize = 64 << 10;

/// Patterns stay nested in a compiled filter, which is dropped on the task's own stack.
const MAX_PATTERN_DEPTH: usize = 128;

type Checked = Result<(), String>;

pub struct Program {
    pub filter: Filter<Data>,
    pub wanted: Wanted,
}

pub fn compile(code: &str) -> Result<Program, String> {
    if code.len() > MAX_BYTES {
        return Err(format!("it is longer than {MAX_BYTES} bytes"));
    }
    limits::on_large_stack(|| {
        let arena = Arena::default();
        let definitions: Vec<_> = builtins::definitions().collect();
        let modules = Loader::new(definitions).load(&arena, File { code, path: () });
        let modules =
            modules.map_err(|errors| errors.first().map(|error| syntax(code, &error.1)).unwrap_or_default())?;
        let term = load::parse(code, |parser| parser.term()).ok_or(NO_MODULES)?;
        Scope::default().term(&term)?;
        let mut wanted = Wanted::Members(Vec::new());
        demand::add(&term, &mut wanted);
        let natives: Vec<_> = builtins::natives().collect();
        Compiler::default()
            .with_funs(natives)
            .compile(modules)
            .map(|filter| Program { filter, wanted })
            .map_err(|errors| errors.iter().flat_map(|(_, errors)| errors).next().map(undefined).unwrap_or_default())
    })
}

const NO_MODULES: &str = "modules cannot be imported";

fn syntax(code: &str, error: &load::Error<&str>) -> String {
    let expected = match error {
        load::Error::Io(_) => None,
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), found)),
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), found)),
    };
    match expected {
        None => NO_MODULES.to_owned(),
        Some((expected, &"")) => format!("expected {expected} at the end"),
        Some((expected, found)) => {
            format!("expected {expected} at `{}`", excerpt(&code[load::span(code, found).start..]))
        }
    }
}

fn undefined((name, kind): &(&str, Undefined)) -> String {
    match kind {
        _ if FORBIDDEN.contains(name) => format!("`{name}` is not available, as a filter sees only its input"),
        Undefined::Filter(arity) => format!("the filter `{name}/{arity}` is not defined"),
        _ => format!("the {} `{name}` is not defined", kind.as_str()),
    }
}

/// Looks for recursion.
#[derive(Default)]
struct Scope<'a> {
    functions: Vec<Defined<'a>>,
}

struct Defined<'a> {
    name: &'a str,
    arity: usize,
    /// The term at hand is part of this function's body.
    encloses: bool,
}

impl<'a> Scope<'a> {
    fn term(&mut self, term: &Term<&'a str>) -> Checked {
        match term {
            Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => Ok(()),
            Term::Neg(inner) | Term::Label(_, inner) => self.term(inner),
            Term::Arr(inner) => self.terms(inner.as_deref()),
            Term::Obj(entries) => self.terms(entries.iter().flat_map(|(key, member)| member.iter().chain([key]))),
            Term::TryCatch(body, handler) => self.terms(handler.as_deref().into_iter().chain([&**body])),
            Term::IfThenElse(branches, otherwise) => {
                self.terms(branches.iter().flat_map(|(when, then)| [when, then]).chain(otherwise.as_deref()))
            }
            Term::Str(format, parts) => {
                format.iter().try_for_each(|format| self.call(format, 0))?;
                self.terms(
                    parts.iter().filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None }),
                )
            }
            Term::BinOp(left, operator, right) => {
                if let BinaryOp::Pipe(Some(pattern)) = operator {
                    self.pattern(pattern, 0)?;
                }
                self.terms([&**left, right])
            }
            Term::Fold(_, source, pattern, steps) => {
                self.pattern(pattern, 0)?;
                self.terms(steps.iter().chain([&**source]))
            }
            Term::Path(start, path) => {
                self.term(start)?;
                path.0.iter().try_for_each(|(part, _)| match part {
                    Part::Index(index) => self.term(index),
                    Part::Range(from, to) => self.terms(from.iter().chain(to)),
                })
            }
            Term::Call(name, arguments) => {
                self.call(name, arguments.len())?;
                self.terms(arguments)
            }
            Term::Def(definitions, rest) => {
                let outside = self.functions.len();
                for definition in definitions {
                    let own = self.functions.len();
                    let parameter = |name: &&'a str| Defined { name, arity: 0, encloses: false };
                    self.functions.push(Defined {
                        name: definition.name,
                        arity: definition.args.len(),
                        encloses: true,
                    });
                    self.functions.extend(definition.args.iter().map(parameter));
                    self.term(&definition.body)?;
                    self.functions.truncate(own + 1);
                    self.functions[own].encloses = false;
                }
                self.term(rest)?;
                self.functions.truncate(outside);
                Ok(())
            }
        }
    }

    fn terms<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term<&'a str>>) -> Checked
    where
        'a: 't,
    {
        terms.into_iter().try_for_each(|term| self.term(term))
    }

    fn pattern(&mut self, pattern: &Pattern<&'a str>, depth: usize) -> Checked {
        match pattern {
            _ if depth > MAX_PATTERN_DEPTH => Err(format!("a pattern is more than {MAX_PATTERN_DEPTH} levels deep")),
            Pattern::Var(_) => Ok(()),
            Pattern::Arr(elements) => elements.iter().try_for_each(|element| self.pattern(element, depth + 1)),
            Pattern::Obj(entries) => entries
                .iter()
                .try_for_each(|(key, member)| self.term(key).and_then(|()| self.pattern(member, depth + 1))),
        }
    }

    fn call(&self, name: &str, arity: usize) -> Checked {
        match self.functions.iter().rfind(|function| function.name == name && function.arity == arity) {
            Some(function) if function.encloses => {
                Err(format!("`{name}` is recursive; use `..`, `recurse`, `walk` or `reduce` instead"))
            }
            _ => Ok(()),
        }
    }
}
