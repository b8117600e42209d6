//! A compiled template that cannot exhaust the memory or the stack.
//!
//! MiniJinja's fuel pays for a container's slots, but not for what they share, and a container is
//! printed before its text is paid for. So `[a, a]`, repeated, prints without end, as does a namespace
//! that holds itself. Here each instruction that may make a container is followed by one that pays
//! for all that it holds. Namespaces, the only values that change, are kept out of other values.

use std::collections::BTreeMap;

use minijinja::machinery::{CodeGenerator, Instruction, Instructions, eval, make_string_output, parse};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};

/// A row's budget. An instruction costs one, and so do 64 bytes of what it makes.
const FUEL: u64 = 2_000_000;
const BYTES_PER_FUEL: usize = 64;
const VALUE_BYTES: usize = 16;

const MAX_DEPTH: usize = 100;

const NAME: &str = "template";

// Filters that no template can name.
const WEIGH: &str = "<value>";
const WEIGH_PART: &str = "<part>";

self_cell::self_cell!(
    struct Compiled {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
);

pub struct Program {
    environment: Environment<'static>,
    compiled: Compiled,
}

impl Program {
    pub fn compile(source: &str) -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment.set_fuel(Some(FUEL));
        // It prints the whole state of the engine, at no cost in fuel.
        environment.remove_global("debug");
        for (name, depth) in [(WEIGH, 0), (WEIGH_PART, 1)] {
            environment.add_filter(name, move |state: &State, value: Value| {
                if value.as_object().is_some() {
                    weigh(state, &value, depth, &mut 0)?;
                }
                Ok::<_, Error>(value)
            });
        }
        let compiled = Compiled::try_new(source.to_owned(), |source| {
            let mut generator = CodeGenerator::new(NAME, source);
            generator.compile_stmt(&parse(source, NAME, Default::default())?);
            Ok::<_, Error>(with_weighing(&generator.finish().0))
        })?;
        Ok(Self { environment, compiled })
    }

    pub fn is_global(&self, name: &str) -> bool {
        self.environment.globals().any(|(global, _)| global == name)
    }

    pub fn render(&self, context: Value, text: &mut String) -> Result<(), Error> {
        let (instructions, blocks) = (self.compiled.borrow_dependent(), BTreeMap::new());
        eval(&self.environment, instructions, context, &blocks, &mut make_string_output(text), AutoEscape::None)
            .map(drop)
    }
}

fn with_weighing<'a>(plain: &Instructions<'a>) -> Instructions<'a> {
    use Instruction::*;
    let apply = |filter| ApplyFilter(filter, Some(1), !0);
    let mut weighed = Instructions::new(NAME, plain.source());
    // Where each plain instruction, and then their end, has moved to.
    let mut places = vec![0];
    for (at, instruction) in (0..).map_while(|at| Some((at, plain.get(at)?.clone()))) {
        let steps = match instruction {
            SetAttr(_) => vec![Swap, apply(WEIGH_PART), Swap, instruction],
            BuildList(_) | BuildTuple(_) | BuildMap(_) | Add | Mul | ApplyFilter(..) | CallFunction(..)
            | CallMethod(..) | CallObject(_) => vec![instruction, apply(WEIGH)],
            _ => vec![instruction],
        };
        let line = plain.get_line(at).unwrap_or(1) as u16;
        places.extend(steps.into_iter().map(|step| weighed.add_with_line(step, line) + 1).max());
    }
    for at in &places {
        if let Some(
            Iterate(to)
            | Jump(to)
            | JumpIfFalse(to)
            | JumpIfFalseOrPop(to)
            | JumpIfTrueOrPop(to)
            | BuildMacro(_, to, _),
        ) = weighed.get_mut(*at)
        {
            *to = places[*to as usize];
        }
    }
    weighed
}

/// `unpaid` is the bytes that have not yet added up to one unit of fuel.
fn weigh(state: &State, value: &Value, depth: usize, unpaid: &mut usize) -> Result<(), Error> {
    let refuse = |problem: String| Err(Error::new(ErrorKind::InvalidOperation, problem));
    *unpaid += VALUE_BYTES + value.as_str().map_or(0, str::len);
    state.consume_fuel((*unpaid / BYTES_PER_FUEL) as u64)?;
    *unpaid %= BYTES_PER_FUEL;
    let Some(object) = value.as_object() else { return Ok(()) };
    if depth > MAX_DEPTH {
        return refuse(format!("a value is more than {MAX_DEPTH} levels deep"));
    }
    if depth > 0 && object.type_name().ends_with("::Namespace") {
        return refuse("a namespace cannot be put inside another value".to_owned());
    }
    let mut part = |part: Value| weigh(state, &part, depth + 1, unpaid);
    if value.kind() == ValueKind::Map {
        object
            .try_iter_pairs()
            .into_iter()
            .flatten()
            .try_for_each(|(key, member)| part(key).and_then(|()| part(member)))
    } else {
        object.try_iter().into_iter().flatten().try_for_each(part)
    }
}
